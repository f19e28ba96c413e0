title: Gemini
urls: [https://generativelanguage.googleapis.com]
headers: [X-Goog-Api-Key]
also_sent_as: [key]
prefix: AIza
env: [GEMINI_API_KEY, GOOGLE_GENERATIVE_AI_API_KEY]
model: true
import:
  stems: [GEMINI, GOOGLE_GEMINI]
  server: given
classes_of: openai
