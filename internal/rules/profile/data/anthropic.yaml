title: Anthropic
urls: [https://api.anthropic.com]
headers: [X-Api-Key]
prefix: sk-ant-
env: [ANTHROPIC_API_KEY]
model: true
import:
  stems: [ANTHROPIC]
  server: given
classes_of: openai
