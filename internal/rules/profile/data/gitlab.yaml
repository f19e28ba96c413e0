title: GitLab
urls: [https://gitlab.com]
root: /api/v4
kind: github # A bearer on the API, and a password for git.
also_sent_as: [Private-Token]
prefix: glpat-
env: [GITLAB_TOKEN, GITLAB_ACCESS_TOKEN, GITLAB_PRIVATE_TOKEN, GITLAB_PERSONAL_ACCESS_TOKEN, GL_TOKEN]
self_hosted:
  roots: [/api/v4]
import:
  stems: [GITLAB, GL, CI_SERVER]
  companions: [CI_API_V4_URL]
  server: root
git: true
slashes_in_ids: true
session: clone and read projects, issues, merge requests, pipelines and the like
scope: "{project.path_with_namespace|project}"
similar: changes like this in {scope} (issues, comments, merge requests and pushes to work branches)

graphql:
  paths: [/api/graphql]
  entry: project
  scope: "{fullPath}"
  inside: [issue, issues, mergeRequest, mergeRequests, nodes, edges, node]
  keep: [iid]
  ids: [noteableId]
  named_by: projectPath

learn:
  - from: ["GET /projects/{project}"]
    id: id
    scope: path_with_namespace
    keep: [path_with_namespace]
    default_branch: default_branch

actions:
  read:
    class: routine
    match:
      GET /projects/{project}/...: Read {scope}
      GET /groups/{group}/...: Read the group {group}
      GET /(projects|groups|namespaces|users|user|issues|merge_requests|todos|events|snippets|search|topics|templates|runners|version|metadata)/...: Read from GitLab
      POST /markdown: Render Markdown
      graphql query: Read from GitLab

  read_secrets:
    class: high_impact
    reads: true
    impact: The answer may hold a secret that Yett cannot mask.
    match:
      GET /(projects|groups)/{name}/variables/...: Read the CI variables of {name}
      GET /projects/{name}/(pipelines/{id}/variables|pipeline_schedules/{id}/...): Read a pipeline's variables in {name}
      GET /admin/ci/variables/...: Read the instance's CI variables
      GET /projects/{name}/(triggers|secure_files|terraform/state|error_tracking/client_keys)/...: Read the tokens, secure files or Terraform state of {name}
      GET /(projects|groups)/{name}/(hooks|integrations|services|clusters)/...: Read the webhooks or integrations of {name}
      GET /(projects|groups)/{name}/(export|export_relations)/download: Download an export of {name}
      GET /(hooks|application/settings|admin/clusters)/...: Read the instance's settings
      graphql field (ciVariables|ciConfigVariables|inheritedCiVariables|manualVariables|variables|*Token|token|pipelineTriggers|webhook*): Read CI variables or tokens from GitLab

  comment:
    class: bounded
    match:
      POST /projects/{project}/issues/{iid}/(notes|discussions|discussions/{id}/notes): Comment on {scope}#{iid}
      POST /projects/{project}/merge_requests/{iid}/(notes|discussions|discussions/{id}/notes): Comment on {scope}!{iid}
      PUT /projects/{project}/(issues|merge_requests)/{iid}/(notes/{note}|discussions/{id}|discussions/{id}/notes/{note}): Edit a comment in {scope}
      POST /projects/{project}/(issues|merge_requests)/{iid}/(award_emoji|notes/{note}/award_emoji): Add a reaction in {scope}
      POST /projects/{project}/repository/commits/{sha}/comments: Comment on commit {sha} of {scope}
      graphql mutation createNote: Comment[ in {scope}]

  edit_issues:
    class: bounded
    match:
      POST /projects/{project}/issues: Open an issue in {scope}
      PUT /projects/{project}/issues/{iid}: "Edit {scope}#{iid}[: {state_event}]"
      POST /projects/{project}/issues/{iid}/(links|time_estimate|add_spent_time): Edit {scope}#{iid}
      POST /projects/{project}/(labels|milestones): Add a label or milestone to {scope}
      PUT /projects/{project}/(labels|milestones)/{name}: Edit the label or milestone {name} of {scope}
      graphql mutation createIssue: Open an issue[ in {scope}]
      graphql mutation (updateIssue|issueSetAssignees|issueSetDueDate): Edit {scope}#{iid} || Edit an issue

  edit_merge_requests:
    class: bounded
    match:
      POST /projects/{project}/merge_requests: Open a merge request in {scope}[, from {source_branch} to {target_branch}]
      PUT /projects/{project}/merge_requests/{iid}: "Edit {scope}!{iid}[: {state_event}]"
      graphql mutation mergeRequestCreate: Open a merge request[ in {scope}][, from {sourceBranch} to {targetBranch}]
      graphql mutation (mergeRequestUpdate|mergeRequestSetLabels|mergeRequestSetAssignees|mergeRequestSetReviewers|mergeRequestSetDraft): Edit {scope}!{iid} || Edit a merge request

  # GitLab runs a line such as /merge or /approve in a comment or a description.
  quick_actions:
    class: high_impact
    impact: GitLab runs a line that starts with a slash as a command, such as /merge or /approve.
    match:
      any if body,description,note~(?m)^\s*/\w: Run quick actions[ in {scope}]

  impersonate:
    class: high_impact
    impact: The call is made in someone else's name.
    match:
      any if header:sudo,sudo: Act on GitLab as {header:sudo|sudo}

  push_branch:
    class: bounded
    match:
      POST /projects/{project}/repository/branches: Create the branch {branch} in {scope}
      (POST|PUT) /projects/{project}/repository/files/{path}: Commit {path} to {branch} of {scope}
      POST /projects/{project}/repository/commits: Commit to {branch} of {scope}

  push_protected:
    class: high_impact
    impact: Others may build on it, or deploy it, at once.
    match:
      (POST|PUT) /projects/{project}/repository/files/{path} unless-work-branch branch: Commit {path} to {branch} of {scope}
      POST /projects/{project}/repository/(branches|commits) unless-work-branch branch: Change the branch {branch} of {scope}
      POST /projects/{project}/repository/commits if force~(?i)^[^f0]: Overwrite the branch {branch} of {scope}
      POST /projects/{project}/repository/commits/{sha}/(cherry_pick|revert): Apply or revert commit {sha} on {branch} of {scope}
      POST /projects/{project}/repository/tags: Create the tag {tag_name} in {scope}
      PUT /projects/{project}/merge_requests/{iid}/rebase: Rebase {scope}!{iid}
      graphql mutation (commitCreate|createBranch|tagCreate): Change a branch or tag[ of {scope}]

  approve:
    class: high_impact
    impact: An approval or a passed check may let a merge request merge, or a deployment run.
    match:
      POST /projects/{project}/merge_requests/{iid}/approve: Approve {scope}!{iid}
      POST /projects/{project}/deployments/{id}/approval: Decide on deployment {id} of {scope}
      POST /projects/{project}/statuses/{sha}: Report a check's result in {scope}

  merge:
    class: high_impact
    impact: Others may build on it, or deploy it, at once.
    match:
      PUT /projects/{project}/merge_requests/{iid}/merge: Merge merge request {iid} into {scope}
      POST /projects/{project}/merge_trains/merge_requests/{iid}: Put {scope}!{iid} on the merge train
      graphql mutation mergeRequestAccept: Merge merge request {iid} into {scope} || Merge a merge request

  run_pipelines:
    class: high_impact
    impact: A pipeline runs with the project's secrets, and may deploy.
    match:
      POST /projects/{project}/(pipeline|trigger/pipeline|merge_requests/{iid}/pipelines): Run a pipeline of {scope}[ on {ref}]
      POST /projects/{project}/(pipelines|jobs|pipeline_schedules)/{id}/(retry|play): Run {id} of {scope}
      POST /projects/{project}/(pipelines|jobs)/{id}/cancel: Cancel {id} of {scope}
      POST /projects/{project}/(deployments|environments/{id}/stop): Change a deployment of {scope}
      graphql mutation (pipeline*|job*): "Change a pipeline: {mutation}"

  publish:
    class: high_impact
    impact: What is published may be copied at once.
    match:
      (POST|PUT) /projects/{project}/releases/...: Create or change the release[ {tag_name}] of {scope}
      (POST|PUT) /projects/{project}/packages/: Publish a package in {scope}
      POST /(snippets|projects/{project}/snippets): Publish a snippet
      POST /(projects|groups): Create the project or group {path|name}
      POST /projects/{project}/fork: Fork {scope}

  manage_access:
    class: high_impact
    impact: It changes who can read or change what.
    match:
      (POST|PUT) /(projects|groups)/{name}/(members|invitations|share|access_requests)/...: Give[ user {user_id|username|email}] access to {name}
      (POST|PUT) /(projects|groups)/{name}/transfer: Transfer {name}
      (POST|PUT|PATCH) /projects/{project}/(protected_branches|protected_tags|protected_environments|approval_rules|approvals|push_rule)/...: Change the protection of {scope}
      (POST|PUT) /(projects|groups)/{name}/(hooks|integrations|remote_mirrors)/...: Change where {name} sends its data

  change_settings:
    class: high_impact
    match:
      PUT /(projects|groups)/{name}: Change the settings of {name}[, with visibility {visibility}]
      (POST|PUT) /(projects|groups)/{name}/variables/...: Set the CI variable[ {key}] of {name}
      POST /projects/{project}/(archive|unarchive): Archive or unarchive {scope}

  delete:
    class: high_impact
    impact: It may not be possible to undo this.
    match:
      DELETE /projects/{project}: Delete the project {scope}
      DELETE /projects/{project}/{what...}: Delete {what} of {scope}
      DELETE /groups/{group}: Delete the group {group}, with all its projects
      DELETE /{what...}: Delete {what} on GitLab
      graphql mutation (*Delete*|*Destroy*): "Delete[ in {scope}]: {mutation}"

  mint_credentials:
    class: prohibited
    impact: It makes a key or token that works without Yett.
    match:
      POST /(projects|groups)/{name}/(access_tokens|deploy_tokens|deploy_keys|triggers)/...: Make a token or key for {name}
      POST /projects/{name}/cluster_agents/{id}/tokens: Make an agent's token for {name}
      POST /projects/{name}/error_tracking/client_keys: Make a key that reports errors to {name}
      POST /(user|users/{user}|groups/{name}/service_accounts/{user}|projects/{name}/service_accounts/{user})/(personal_access_tokens|impersonation_tokens|keys)/...: Make a token or key for a user
      POST /personal_access_tokens/{id}/rotate: Make a personal access token
      POST /groups/{name}/manage/(personal_access_tokens|resource_access_tokens)/{id}/rotate: Make a token for a member of {name}
      POST /(runners|user/runners|runners/reset_registration_token|runners/reset_authentication_token|runners/{id}/reset_authentication_token): Make a runner's token
      POST /runner_controllers/{id}/tokens/...: Make a runner controller's token
      POST /(projects|groups)/{name}/runners/reset_registration_token: Make a runner's token
      POST /(applications|applications/{id}/renew-secret|deploy_keys): Make an application's secret or a deploy key
      graphql mutation (*TokenCreate|*TokenRotate|*TokenReset|*ResetToken|runnerCreate|pipelineTriggerCreate): "Make a token: {mutation}"
