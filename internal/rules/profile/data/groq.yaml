title: Groq
urls: [https://api.groq.com]
prefix: gsk_
env: [GROQ_API_KEY]
model: true
import:
  stems: [GROQ]
  server: given
classes_of: openai
