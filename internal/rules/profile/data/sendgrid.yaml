title: SendGrid
urls: [https://api.sendgrid.com]
prefix: SG.
env: [SENDGRID_API_KEY]
import:
  stems: [SENDGRID]

actions:
  send_mail:
    class: high_impact
    impact: Mail cannot be called back.
    match:
      POST /v3/mail/send: Send mail[ as {from.email}]

  mint_credentials:
    class: prohibited
    impact: It makes a key or token that works without Yett.
    match:
      POST /v3/api_keys: Make an API key
