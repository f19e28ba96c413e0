title: Mistral
urls: [https://api.mistral.ai]
env: [MISTRAL_API_KEY]
model: true
import:
  stems: [MISTRAL]
  server: given
classes_of: openai
