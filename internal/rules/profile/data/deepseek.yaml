title: DeepSeek
urls: [https://api.deepseek.com]
prefix: sk-
env: [DEEPSEEK_API_KEY]
model: true
import:
  stems: [DEEPSEEK]
  server: given
classes_of: openai
