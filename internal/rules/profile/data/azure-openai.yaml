title: Azure OpenAI
also_on: ["https://*.openai.azure.com"]
headers: [Api-Key]
env: [AZURE_OPENAI_API_KEY]
model: true
import:
  stems: [AZURE_OPENAI]
  server: origin
classes_of: openai
