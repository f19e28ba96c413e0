title: DigitalOcean
urls: [https://api.digitalocean.com]
prefix: dop_v1_
env: [DIGITALOCEAN_TOKEN, DIGITALOCEAN_ACCESS_TOKEN]
import:
  stems: [DIGITALOCEAN]

actions:
  read_secrets:
    class: high_impact
    reads: true
    impact: The answer may hold a secret that Yett cannot mask.
    match:
      GET /v2/databases/...: Read databases, with their passwords

  mint_credentials:
    class: prohibited
    impact: It makes a key or token that works without Yett.
    match:
      GET /v2/(kubernetes/clusters/{id}/kubeconfig|kubernetes/clusters/{id}/credentials|registry/docker-credentials): Get a cluster's or registry's credentials
      POST /v2/spaces/keys: Make a key for Spaces
