title: OpenAI
urls: [https://api.openai.com]
prefix: sk-
env: [OPENAI_API_KEY]
model: true
import:
  stems: [OPENAI]
  server: given
session: call models, which costs money, and read their files and results

# The other model providers share these classes, so the paths are those of them all.
actions:
  call_models:
    class: routine
    match:
      (GET|POST) /: Call a model

  train:
    class: high_impact
    impact: Training can cost a great deal.
    match:
      POST /(v1|v1beta|openai|openai/v1)/(fine_tuning|tunedModels)/...: Train a model, or share one

  manage_access:
    class: high_impact
    impact: It changes who can use the account, or what they may spend.
    match:
      POST /(v1|api/v1)/(organization|organizations|credits)/...: Change the account's members, projects or limits

  delete:
    class: high_impact
    impact: It cannot be undone.
    match:
      DELETE /{what...}: Delete {what}

  mint_credentials:
    class: prohibited
    impact: It makes a key or token that works without Yett.
    match:
      POST /v1/organization/(admin_api_keys|projects/{project}/service_accounts): Make an API key
      POST /v1/(realtime/client_secrets|realtime/sessions|realtime/transcription_sessions|chatkit/sessions): Make a short-lived key
      POST /(api/v1/keys|api/v1/auth/keys/...|v1alpha/auth_tokens|v1beta/auth_tokens): Make an API key
