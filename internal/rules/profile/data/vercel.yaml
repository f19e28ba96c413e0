title: Vercel
urls: [https://api.vercel.com]
env: [VERCEL_TOKEN]

actions:
  read_secrets:
    class: high_impact
    reads: true
    impact: The answer may hold a secret that Yett cannot mask.
    match:
      GET /{version}/(projects/{project}/env|env|edge-config/{id}/tokens|edge-config/{id}/token)/...: Read environment variables or tokens

  mint_credentials:
    class: prohibited
    impact: It makes a key or token that works without Yett.
    match:
      POST /{version}/(user/tokens|edge-config/{id}/token): Make a Vercel token
