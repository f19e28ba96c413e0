title: Netlify
urls: [https://api.netlify.com]
env: [NETLIFY_AUTH_TOKEN]

actions:
  read_secrets:
    class: high_impact
    reads: true
    impact: The answer may hold a secret that Yett cannot mask.
    match:
      GET /api/v1/(accounts|sites)/{id}/(env|build_hooks)/...: Read environment variables or build hooks

  mint_credentials:
    class: prohibited
    impact: It makes a key or token that works without Yett.
    match:
      POST /api/v1/(oauth/tickets/{id}/exchange|sites/{id}/build_hooks): Make a Netlify token or build hook
