title: GitHub
urls:
  - https://api.github.com
  - https://github.com
  - https://uploads.github.com
  - https://raw.githubusercontent.com
kind: github
prefix: ghp_
env: [GH_TOKEN, GITHUB_TOKEN, GITHUB_PAT, GITHUB_PERSONAL_ACCESS_TOKEN]
self_hosted:
  roots: [/api/v3, /api/uploads]
  env: [GH_ENTERPRISE_TOKEN, GITHUB_ENTERPRISE_TOKEN]
import:
  stems: [GH, GITHUB]
git: true
slashes_in_ids: true
session: clone and read repositories, issues, pull requests and the like
scope: "{owner}/{repo}"
similar: changes like this in {scope} (issues, comments, pull requests and pushes to work branches)

graphql:
  paths: [/graphql, /api/graphql]
  entry: repository
  scope: "{owner}/{name}"
  default_branch: defaultBranchRef
  inside: [issue, issues, pullRequest, pullRequests, issueOrPullRequest, discussion, discussions, comment, comments,
    commentEdge, reviews, reviewThreads, pullRequestReview, thread, labels, label, nodes, edges, node]
  keep: [number, baseRefName]
  ids: [id, repositoryId, subjectId, issueId, pullRequestId, labelableId, assignableId, lockableId, discussionId, commentId,
    threadId, pullRequestReviewId, pullRequestReviewThreadId, pullRequestReviewCommentId, inReplyTo, replyToId]

learn:
  - from: ["GET /repos/{owner}/{repo}"]
    id: node_id
    default_branch: default_branch
  - from: ["(GET|POST) /repos/{owner}/{repo}/(pulls|issues)", "GET /repos/{owner}/{repo}/(pulls|issues)/{number}"]
    id: node_id
    keep: [number]

actions:
  read:
    class: routine
    match:
      GET /repos/{owner}/{repo}/...: Read {owner}/{repo}
      GET /(orgs|organizations|enterprises|teams|users)/{name}/...: Read about {name}
      GET /search/...: Search GitHub
      GET /(user|gists|notifications|issues|repositories|installation|app|apps|agents|networks)/...: Read from GitHub
      GET /(advisories|assignments|classrooms|codes_of_conduct|gitignore|licenses|marketplace_listing)/...: Read from GitHub
      GET /({$}|emojis|events|feeds|meta|octocat|rate_limit|versions|zen): Read from GitHub
      POST /(markdown|markdown/raw): Render Markdown
      POST /repos/{owner}/{repo}/releases/generate-notes: Draft release notes for {owner}/{repo}, and save nothing
      POST /(orgs|users)/{name}/attestations/bulk-list: List the attestations of {name}
      graphql query: Read from GitHub

  read_secrets:
    class: high_impact
    reads: true
    impact: The answer may hold a secret that Yett cannot mask.
    match:
      GET /(repos/{owner}/{repo}|repositories/{id})/(actions|agents|environments/{environment})/variables/...: Read the CI variables of {owner}/{repo} || Read a repository's CI variables
      GET /(repos/{owner}/{repo}|repositories/{id})/(actions|agents)/organization-variables: Read an organization's CI variables
      GET /(orgs|organizations)/{org}/(actions|agents)/variables/...: Read the CI variables of {org}
      GET /(repos/{owner}/{repo}|repositories/{id})/hooks/...: Read the webhooks of {owner}/{repo} || Read a repository's webhooks
      GET /(orgs|organizations)/{org}/hooks/...: Read the webhooks of {org}
      GET /app/hook/...: Read the app's webhook
      GET /(repos/{owner}/{repo}|repositories/{id}|orgs/{org}|organizations/{org}|enterprises/{org})/secret-scanning/alerts/...: Read the leaked secrets that GitHub found[ in {owner}/{repo}][ in {org}]
      GET /(orgs/{org}|organizations/{org}|user)/migrations/{id}/archive: Download the migration archive {id}
      graphql field (tempCloneToken|verificationToken): Read a token from GitHub

  comment:
    class: bounded
    match:
      POST /repos/{owner}/{repo}/(issues|pulls)/{number}/comments: Comment on {owner}/{repo}#{number}
      POST /repos/{owner}/{repo}/pulls/{number}/comments/{id}/replies: Reply to a comment on {owner}/{repo}#{number}
      POST /repos/{owner}/{repo}/commits/{sha}/comments: Comment on commit {sha} of {owner}/{repo}
      PATCH /repos/{owner}/{repo}/(issues/comments|pulls/comments|comments)/{id}: Edit comment {id} in {owner}/{repo}
      POST /repos/{owner}/{repo}/(issues|issues/comments|pulls/comments|comments|releases)/{id}/reactions: Add a reaction in {owner}/{repo}
      POST /repos/{owner}/{repo}/pulls/{number}/(reviews|reviews/{id}/events): Review pull request {number} of {owner}/{repo}
      PUT /repos/{owner}/{repo}/pulls/{number}/reviews/{id}: Edit a review of pull request {number} of {owner}/{repo}
      graphql mutation (addComment|addDiscussionComment): Comment on {scope}#{target.number} || Comment in {scope} || Comment on {subjectId|discussionId}
      graphql mutation (updateIssueComment|updateDiscussionComment|updatePullRequestReviewComment): Edit a comment[ in {scope}]
      graphql mutation (addPullRequestReview|submitPullRequestReview|updatePullRequestReview): Review pull request {target.number} of {scope} || Review a pull request[ of {scope}]
      graphql mutation (addPullRequestReviewComment|addPullRequestReviewThread|addPullRequestReviewThreadReply): Add a review comment[ in {scope}]
      graphql mutation (resolveReviewThread|unresolveReviewThread): Resolve or reopen a review thread[ in {scope}]
      graphql mutation addReaction: Add a reaction[ in {scope}]

  edit_issues:
    class: bounded
    match:
      POST /repos/{owner}/{repo}/issues: Open an issue in {owner}/{repo}
      PATCH /repos/{owner}/{repo}/issues/{number}: Set {owner}/{repo}#{number} to {state} || Edit {owner}/{repo}#{number}
      (POST|PUT) /repos/{owner}/{repo}/issues/{number}/(labels|issue-field-values): Label {owner}/{repo}#{number}
      POST /repos/{owner}/{repo}/issues/{number}/assignees: Assign {owner}/{repo}#{number}
      POST /repos/{owner}/{repo}/issues/{number}/(sub_issues|relates_to|dependencies/blocked_by): Link an issue to {owner}/{repo}#{number}
      POST /repos/{owner}/{repo}/(labels|milestones): Add a label or milestone to {owner}/{repo}
      PATCH /repos/{owner}/{repo}/(labels|milestones)/{name}: Edit the label or milestone {name} of {owner}/{repo}
      graphql mutation createIssue: Open an issue[ in {scope}]
      graphql mutation createDiscussion: Start a discussion[ in {scope}]
      graphql mutation (updateIssue|updateIssueIssueType|updateDiscussion): Edit {scope}#{target.number} || Edit an issue or discussion[ in {scope}]
      graphql mutation (closeIssue|closeDiscussion): Close {scope}#{target.number} || Close an issue or discussion[ in {scope}]
      graphql mutation (reopenIssue|reopenDiscussion): Reopen {scope}#{target.number} || Reopen an issue or discussion[ in {scope}]
      graphql mutation (addLabelsToLabelable|removeLabelsFromLabelable): Change the labels of {scope}#{target.number} || Change labels[ in {scope}]
      graphql mutation (addAssigneesToAssignable|removeAssigneesFromAssignable|replaceActorsForAssignable): Change who is assigned to {scope}#{target.number} || Change who is assigned[ in {scope}]
      graphql mutation (addSubIssue|addBlockedBy|addRelatesTo): Link two issues[ in {scope}]
      graphql mutation (createLabel|updateLabel): Add or edit a label[ in {scope}]

  edit_pull_requests:
    class: bounded
    match:
      POST /repos/{owner}/{repo}/pulls: Open a pull request in {owner}/{repo}[, from {head} to {base}]
      PATCH /repos/{owner}/{repo}/pulls/{number}: Set pull request {number} of {owner}/{repo} to {state} || Edit pull request {number} of {owner}/{repo}
      POST /repos/{owner}/{repo}/pulls/{number}/(requested_reviewers|requested_reviewers/rerequest): Ask for a review of pull request {number} of {owner}/{repo}
      graphql mutation createPullRequest: Open a pull request[ in {scope}][, from {headRefName} to {baseRefName}]
      graphql mutation (updatePullRequest|markPullRequestReadyForReview|convertPullRequestToDraft): Edit pull request {target.number} of {scope} || Edit a pull request
      graphql mutation closePullRequest: Close pull request {target.number} of {scope} || Close a pull request
      graphql mutation reopenPullRequest: Reopen pull request {target.number} of {scope} || Reopen a pull request
      graphql mutation (requestReviews|requestReviewsByLogin|rerequestReviews): Ask for a review[ of pull request {target.number} of {scope}]

  push_branch:
    class: bounded
    match:
      POST /repos/{owner}/{repo}/git/(blobs|trees|commits): Store a git object in {owner}/{repo}, and move no branch
      POST /repos/{owner}/{repo}/git/refs: Create {ref} in {owner}/{repo}
      PUT /repos/{owner}/{repo}/contents/{path...}: Commit {path} to {branch} of {owner}/{repo}
      graphql mutation createRef: Create {name}[ in {scope}]

  push_protected:
    class: high_impact
    impact: Others may build on it, or deploy it, at once.
    match:
      POST /repos/{owner}/{repo}/git/refs unless-work-branch ref: Create {ref} in {owner}/{repo}
      PUT /repos/{owner}/{repo}/contents/{path...} unless-work-branch branch: Commit {path} to {branch} of {owner}/{repo} || Commit {path} to the default branch of {owner}/{repo}
      (PATCH|POST) /repos/{owner}/{repo}/git/refs/{ref...}: Move {ref} of {owner}/{repo}[ to {sha}]
      POST /repos/{owner}/{repo}/git/tags: Store the tag {tag} in {owner}/{repo}
      POST /repos/{owner}/{repo}/branches/{branch}/rename: Rename the branch {branch} of {owner}/{repo}[ to {new_name}]
      PUT /repos/{owner}/{repo}/pulls/{number}/update-branch: Update the branch of pull request {number} of {owner}/{repo}
      graphql mutation createRef unless-work-branch name: Create {name}[ in {scope}]
      graphql mutation (updateRef|updateRefs|updatePullRequestBranch): Move a branch or tag[ of {scope}]
      graphql mutation createCommitOnBranch: Commit to {branch.branchName} of {branch.repositoryNameWithOwner} || Commit to a branch

  approve:
    class: high_impact
    impact: An approval or a passed check may let a pull request merge, or a deployment run.
    match:
      POST /repos/{owner}/{repo}/pulls/{number}/(reviews|reviews/{id}/events) if event~(?i)approve: Approve pull request {number} of {owner}/{repo}
      PUT /repos/{owner}/{repo}/pulls/{number}/reviews/{id}/dismissals: Dismiss a review of pull request {number} of {owner}/{repo}
      POST /repos/{owner}/{repo}/actions/runs/{run}/(approve|pending_deployments|deployment_protection_rule): Decide on workflow run {run} of {owner}/{repo}
      (POST|PATCH) /repos/{owner}/{repo}/(statuses|check-runs|check-suites)/...: Report a check's result in {owner}/{repo}
      graphql mutation (addPullRequestReview|submitPullRequestReview) if event~(?i)approve: Approve pull request {target.number} of {scope} || Approve a pull request
      graphql mutation dismissPullRequestReview: Dismiss a review[ in {scope}]
      graphql mutation (approveDeployments|rejectDeployments): Decide on a deployment
      graphql mutation (*CheckRun|*CheckSuite): Report a check's result[ in {scope}]

  merge:
    class: high_impact
    impact: Others may build on it, or deploy it, at once.
    match:
      PUT /repos/{owner}/{repo}/pulls/{number}/(merge|merge-async): Merge pull request {number} into {owner}/{repo}
      POST /repos/{owner}/{repo}/merges: Merge {head} into {base} of {owner}/{repo}
      POST /repos/{owner}/{repo}/merge-upstream: Merge upstream changes into {branch} of {owner}/{repo}
      graphql mutation mergePullRequest: Merge pull request {target.number} into {scope} || Merge a pull request into {scope} || Merge the pull request {pullRequestId}
      graphql mutation (enablePullRequestAutoMerge|enqueuePullRequest): Merge pull request {target.number} into {scope} once its checks pass || Merge the pull request {pullRequestId} once its checks pass
      graphql mutation mergeBranch: Merge {head} into {base}[ of {scope}]

  run_workflows:
    class: high_impact
    impact: A workflow runs with the repository's secrets, and may deploy.
    match:
      POST /repos/{owner}/{repo}/actions/workflows/{workflow}/dispatches: Run the workflow {workflow} of {owner}/{repo}[ on {ref}]
      POST /repos/{owner}/{repo}/actions/(runs|jobs)/{id}/(rerun|rerun-failed-jobs): Run {id} of {owner}/{repo} again
      POST /repos/{owner}/{repo}/actions/runs/{id}/(cancel|force-cancel): Cancel workflow run {id} of {owner}/{repo}
      POST /repos/{owner}/{repo}/dispatches: Send the event {event_type} to the workflows of {owner}/{repo}
      POST /repos/{owner}/{repo}/deployments/...: Deploy[ {ref} of] {owner}/{repo}[ to {environment}]
      graphql mutation (createDeployment|createDeploymentStatus): Deploy[ {scope}]

  publish:
    class: high_impact
    impact: What is published may be copied at once.
    match:
      POST /repos/{owner}/{repo}/releases: Create the release[ {tag_name}] of {owner}/{repo}
      (POST|PATCH) /repos/{owner}/{repo}/releases/: Change a release of {owner}/{repo}
      (POST|PUT) /repos/{owner}/{repo}/pages/...: Publish the site of {owner}/{repo}
      (POST|PATCH) /repos/{owner}/{repo}/security-advisories/...: Change a security advisory of {owner}/{repo}
      (POST|PATCH) /gists/...: Publish or change a gist
      POST /(user|orgs/{org})/repos: Create the repository [{org}/]{name}
      POST /repos/{owner}/{repo}/(forks|generate): Copy {owner}/{repo} to a new repository
      graphql mutation (createRepository|cloneTemplateRepository): Create the repository {name}

  manage_access:
    class: high_impact
    impact: It changes who can read or change what.
    match:
      PUT /repos/{owner}/{repo}/collaborators/{user}: Give {user}[ {permission}] access to {owner}/{repo}
      POST /repos/{owner}/{repo}/transfer: Transfer {owner}/{repo}[ to {new_owner}]
      (POST|PUT|PATCH) /repos/{owner}/{repo}/(branches/{branch}/protection|rulesets)/...: Change the branch protection of {owner}/{repo}
      (POST|PATCH) /repos/{owner}/{repo}/hooks/...: Change the webhooks of {owner}/{repo}
      PUT /orgs/{org}/(memberships|outside_collaborators)/{user}: Change the role of {user} in {org}
      POST /orgs/{org}/invitations: Invite[ {email}] to {org}
      (POST|PUT|PATCH) /orgs/{org}/(teams|organization-roles|security-managers|personal-access-tokens|personal-access-token-requests)/...: Change who has access in {org}
      (POST|PATCH) /orgs/{org}/hooks/...: Change the webhooks of {org}
      (POST|PUT|PATCH) /orgs/{org}/rulesets/...: Change the branch protection of {org}
      (PUT|PATCH) /teams/{team}/...: Change the team {team}
      graphql mutation (*BranchProtectionRule|*RepositoryRuleset): Change branch protection[ in {scope}]
      graphql mutation (*Enterprise*|*IpAllowList*|*MigratorRole|*Collaborator*|updateTeamsRepository): "Change who has access: {mutation}"

  change_settings:
    class: high_impact
    match:
      PATCH /repos/{owner}/{repo}: Change the settings of {owner}/{repo}[, with default branch {default_branch}][, with visibility {visibility}][, with private {private}]
      (POST|PUT|PATCH) /repos/{owner}/{repo}/(actions|agents|codespaces|dependabot|environments)/: Change the CI settings, secrets or environments of {owner}/{repo}
      (POST|PUT|PATCH) /repos/{owner}/{repo}/(code-scanning|secret-scanning)/: Change the security alerts or scanning of {owner}/{repo}
      (POST|PUT|PATCH) /(orgs|organizations|enterprises)/{org}/...: Change the organization {org}
      (POST|PUT|PATCH) /user/...: Change your GitHub account
      graphql mutation (updateRepository*|archiveRepository|unarchiveRepository|updateTopics|*Environment): Change the settings of {scope} || Change a repository's settings
      graphql mutation *Project*: "Change a project: {mutation}"
      graphql mutation *Sponsor*: "Change a sponsorship, which may cost money: {mutation}"

  delete:
    class: high_impact
    impact: It may not be possible to undo this.
    match:
      DELETE /repos/{owner}/{repo}: Delete the repository {owner}/{repo}
      DELETE /repos/{owner}/{repo}/git/refs/{ref...}: Delete {ref} of {owner}/{repo}
      DELETE /repos/{owner}/{repo}/{what...}: Delete {what} of {owner}/{repo}
      DELETE /orgs/{org}: Delete the organization {org}
      DELETE /{what...}: Delete {what} on GitHub
      graphql mutation delete*: "Delete[ in {scope}]: {mutation}"

  mint_credentials:
    class: prohibited
    impact: It makes a key or token that works without Yett.
    match:
      POST /app/installations/{id}/access_tokens: Make an installation token
      POST /app-manifests/{code}/conversions: Make an app's private key
      PATCH /applications/{id}/token: Make an OAuth token
      POST /(applications/{id}/token/scoped|login/oauth/access_token|authorizations|admin/users/{user}/authorizations): Make an OAuth token
      POST /(repos/{owner}/{repo}|repositories/{id}|orgs/{org}|organizations/{org}|enterprises/{org})/actions/runners/(registration-token|remove-token|generate-jitconfig): Make a runner's token
      POST /(repos/{owner}/{repo}|repositories/{id})/keys: Add a deploy key[ to {owner}/{repo}]
      POST /user/keys: Add an SSH key to your account
      graphql mutation regenerateEnterpriseIdentityProviderRecoveryCodes: Make recovery codes
