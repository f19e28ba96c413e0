title: Cloudflare
urls: [https://api.cloudflare.com/client/v4]
root: /client/v4
env: [CLOUDFLARE_API_TOKEN, CF_API_TOKEN]
import:
  stems: [CLOUDFLARE]
slashes_in_ids: true
session: read zones, DNS records, Workers and analytics
graphql:
  paths: [/client/v4/graphql]

actions:
  read:
    class: routine
    match:
      GET /(zones|accounts|user|memberships|radar|ips)/...: Read from Cloudflare
      GET /pages/assets/...: Read from Cloudflare
      POST /pages/assets/check-missing: Ask which files Cloudflare lacks
      POST /accounts/{account}/ai/run/{model...}: Call the model {model}
      graphql query: Read analytics

  read_secrets:
    class: high_impact
    reads: true
    impact: The answer may hold a secret that Yett cannot mask.
    match:
      GET /accounts/{account}/(cfd_tunnel|warp_connector)/{id}/token: Read the token of the tunnel {id}
      GET /accounts/{account}/(challenges/widgets/{id}|stream/live_inputs/{id}|images/v1/keys|access/identity_providers/...): Read a secret key
      GET /(accounts|zones)/{id}/logpush/...: Read log jobs, with their destinations' keys

  # The upload token is narrow: it stores files, which nothing serves until a deployment names them.
  upload_assets:
    class: bounded
    scope: assets
    similar: uploading files for a deployment (which has its own card)
    match:
      GET /accounts/{account}/pages/projects/{project}/upload-token: Get a token to upload files for {project}
      POST /accounts/{account}/workers/scripts/{script}/assets-upload-session: Get a token to upload files for {script}
      POST /(pages/assets/upload|pages/assets/upsert-hashes|accounts/{account}/workers/assets/upload): Upload files for a deployment

  purge_cache:
    class: bounded
    scope: the zone {zone}
    similar: purging named files from the cache of {scope}
    match:
      POST /zones/{zone}/purge_cache only files: Purge files from the cache of the zone {zone}

  deploy:
    class: high_impact
    impact: It changes what visitors get, at once.
    match:
      (POST|PUT|PATCH) /accounts/{account}/workers/scripts/{script}/...: Deploy or change the Worker {script}
      (POST|PATCH) /accounts/{account}/pages/projects/{project}/...: Deploy or change the site {project}
      (POST|PUT|PATCH) /zones/{zone}/dns_records/...: Set the[ {type}] DNS record[ {name}][ to {content}] in the zone {zone}
      (POST|PUT|PATCH) /zones/{zone}/...: Change the zone {zone}
      POST /accounts/{account}/d1/database/{database}/(query|raw): Run SQL in the database {database}

  delete:
    class: high_impact
    impact: It may not be possible to undo this.
    match:
      DELETE /zones/{zone}: Delete the zone {zone}
      DELETE /(zones|accounts)/{id}/{what...}: Delete {what} on Cloudflare

  mint_credentials:
    class: prohibited
    impact: It makes a key or token that works without Yett.
    match:
      POST /(user|accounts/{account})/tokens: Make an API token
      PUT /(user|accounts/{account})/tokens/{id}/value: Make an API token
      POST /(accounts|zones)/{id}/access/service_tokens/...: Make an Access service token
      POST /accounts/{account}/r2/temp-access-credentials: Make keys for R2
