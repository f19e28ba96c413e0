title: Sentry
urls: [https://sentry.io/api, https://us.sentry.io/api, https://de.sentry.io/api]
root: /api/0
env: [SENTRY_AUTH_TOKEN]
self_hosted:
  roots: [/api/0]
import:
  stems: [SENTRY]
  server: api_path
session: read issues, events, releases and projects
scope: "{org}"
similar: changes like this in {scope} (triaging and commenting on issues, and recording releases)

actions:
  read:
    class: routine
    match:
      GET /: Read from Sentry

  read_secrets:
    class: high_impact
    reads: true
    impact: The answer may hold a secret that Yett cannot mask.
    match:
      GET /projects/{org}/{project}/(keys|hooks|symbol-sources|releases/token)/...: Read the keys of {org}/{project}
      GET /(api-tokens|api-applications|sentry-apps|organizations/{org}/sentry-apps|organizations/{org}/project-keys|organizations/{org}/api-keys)/...: Read Sentry's keys

  triage:
    class: bounded
    match:
      PUT /organizations/{org}/issues/{id}/{$} only status,statusDetails,substatus,assignedTo,hasSeen,isBookmarked,isSubscribed,priority: Set issue {id} of {org} to {status} || Triage issue {id} of {org}
      POST /organizations/{org}/issues/{id}/(comments|notes)/{$}: Comment on issue {id} of {org}

  record_releases:
    class: bounded
    match:
      POST /(organizations/{org}|projects/{org}/{project})/releases/{$}: Record the release {version} in {org}
      (POST|PUT) /(organizations/{org}|projects/{org}/{project})/releases/{release}/({$}|deploys/{$}|files/{$}|assemble/{$}): Add to the release {release} of {org}
      POST /organizations/{org}/(chunk-upload|artifactbundle/assemble)/{$}: Upload source maps to {org}

  delete:
    class: high_impact
    impact: It may not be possible to undo this.
    match:
      DELETE /{what...}: Delete {what} on Sentry

  mint_credentials:
    class: prohibited
    impact: It makes a key or token that works without Yett.
    match:
      POST /(api-tokens|api-applications|sentry-apps|organizations/{org}/org-auth-tokens|organizations/{org}/api-keys|projects/{org}/{project}/keys)/...: Make a Sentry token or key
