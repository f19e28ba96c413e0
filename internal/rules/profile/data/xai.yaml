title: xAI
urls: [https://api.x.ai]
prefix: xai-
env: [XAI_API_KEY]
model: true
import:
  stems: [XAI]
  server: given
classes_of: openai
