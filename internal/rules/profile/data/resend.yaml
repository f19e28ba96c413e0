title: Resend
urls: [https://api.resend.com]
prefix: re_
env: [RESEND_API_KEY]
import:
  stems: [RESEND]

actions:
  send_mail:
    class: high_impact
    impact: Mail cannot be called back.
    match:
      POST /(emails|emails/batch|broadcasts/{id}/send): Send mail

  mint_credentials:
    class: prohibited
    impact: It makes a key or token that works without Yett.
    match:
      POST /api-keys: Make an API key
