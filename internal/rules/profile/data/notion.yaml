title: Notion
urls: [https://api.notion.com]
prefix: ntn_
env: [NOTION_TOKEN, NOTION_API_KEY]
import:
  stems: [NOTION]
session: read and search pages and databases

actions:
  read:
    class: routine
    match:
      GET /v1/: Read from Notion
      POST /v1/(search|databases/{id}/query|data_sources/{id}/query): Search Notion

  add_content:
    class: bounded
    scope: content
    similar: adding pages, blocks and comments
    match:
      POST /v1/(pages|comments): Add a page or comment
      PATCH /v1/blocks/{id}/children: Add to the page or block {id}

  mint_credentials:
    class: prohibited
    impact: It makes a key or token that works without Yett.
    match:
      POST /v1/oauth/token: Make a Notion token
