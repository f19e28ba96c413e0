title: OpenRouter
urls: [https://openrouter.ai/api]
prefix: sk-or-
env: [OPENROUTER_API_KEY]
model: true
import:
  stems: [OPENROUTER]
  server: given
classes_of: openai
