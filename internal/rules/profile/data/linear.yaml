title: Linear
urls: [https://api.linear.app]
prefix: lin_api_
env: [LINEAR_API_KEY]
import:
  stems: [LINEAR]
headers: [Authorization]
session: read issues, projects and teams
graphql:
  paths: [/graphql]

actions:
  read:
    class: routine
    match:
      graphql query: Read from Linear

  read_secrets:
    class: high_impact
    reads: true
    impact: The answer may hold a secret that Yett cannot mask.
    match:
      graphql field (*secret|*Token): Read a secret from Linear

  edit_issues:
    class: bounded
    scope: issues
    similar: opening, editing and commenting on issues
    match:
      graphql mutation issueCreate: Open an issue
      graphql mutation issueUpdate: Edit the issue {id}
      graphql mutation commentCreate: Comment[ on the issue {issueId}]

  delete:
    class: high_impact
    match:
      graphql mutation issueUpdate if trashed: Move the issue {id} to the trash
      graphql mutation (*Delete|*Archive): "Delete or archive: {mutation}"

  mint_credentials:
    class: prohibited
    impact: It makes a key or token that works without Yett.
    match:
      graphql mutation apiKeyCreate: Make an API key
