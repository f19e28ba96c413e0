title: Heroku
urls: [https://api.heroku.com]
env: [HEROKU_API_KEY]
import:
  stems: [HEROKU]

actions:
  read_secrets:
    class: high_impact
    reads: true
    impact: The answer may hold a secret that Yett cannot mask.
    match:
      GET /(apps/{app}|apps/{app}/releases/{id}|pipelines/{id}/stage/{stage})/config-vars: Read the config variables[ of {app}]
      GET /(oauth|addons/{id}/config)/...: Read tokens or an add-on's credentials

  mint_credentials:
    class: prohibited
    impact: It makes a key or token that works without Yett.
    match:
      POST /oauth/...: Make a Heroku token
