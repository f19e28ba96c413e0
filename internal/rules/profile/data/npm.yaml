title: npm
urls: [https://registry.npmjs.org]
prefix: npm_
env: [NPM_TOKEN, NODE_AUTH_TOKEN]
npmrc: true
import:
  stems: [NPM, NPM_CONFIG]
  shared: true
slashes_in_ids: true
session: install and read packages

actions:
  read:
    class: routine
    match:
      GET /: Read from the npm registry
      POST /-/npm/v1/security/(advisories/bulk|audits|audits/quick): Check packages for advisories

  read_secrets:
    class: high_impact
    reads: true
    impact: The answer may hold a secret that Yett cannot mask.
    match:
      GET /-/npm/v1/(tokens|hooks)/...: Read tokens or webhooks
      GET /-/v1/done: Collect the token of a sign-in

  publish:
    class: high_impact
    impact: Anyone may install it at once, and a version's number can never be used again.
    match:
      PUT /({package}|{org}/{package}): Publish [{org}/]{package} {dist-tags.latest} || Publish or change [{org}/]{package}
      (PUT|POST) /-/package/{package}/dist-tags/{tag}: Move the tag {tag} of {package}

  manage_access:
    class: high_impact
    impact: It changes who can install or publish.
    match:
      POST /-/package/{package}/access: Change who has access to {package}
      (PUT|POST) /-/(org|team)/{what...}: Change the members or packages of {what}
      PUT /{package}/-rev/{revision}: Change the owners or versions of {package}

  delete:
    class: high_impact
    impact: It cannot be undone.
    match:
      DELETE /{package}/...: Unpublish or remove from {package}

  mint_credentials:
    class: prohibited
    impact: It makes a key or token that works without Yett.
    match:
      POST /-/(npm/v1/tokens|v1/login|npm/v1/oidc/token/exchange/...): Make an npm token
      PUT /-/user/...: Make an npm token
