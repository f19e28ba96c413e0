package profile

import (
	"strconv"
	"strings"
	"testing"
)

func graphQL(query, variables string) string {
	return "POST gh/graphql\nContent-Type: application/json\n\n" + graphQLBody(query, variables)
}

func graphQLBody(query, variables string) string {
	return `{"query": ` + strconv.Quote(query) + `, "variables": ` + variables + `}`
}

const issueList = `
fragment issue on Issue { id number title url state updatedAt author { login } labels(first: 100) { nodes { id name description color } totalCount } }
query IssueList($owner: String!, $repo: String!, $limit: Int, $after: String, $states: [IssueState!] = OPEN, $assignee: String) {
  repository(owner: $owner, name: $repo) {
    id hasIssuesEnabled
    issues(first: $limit, after: $after, orderBy: {field: CREATED_AT, direction: DESC}, states: $states, filterBy: {assignee: $assignee}) {
      totalCount nodes { ...issue } pageInfo { hasNextPage endCursor }
    }
  }
}`

func TestGraphQL(t *testing.T) {
	m := memory{}
	m.answer(t, graphQL(issueList, `{"owner": "acme", "repo": "app"}`), `{"data": {"repository": {"id": "R_1", "issues": {"nodes": [{"id": "I_1", "number": 7}]}}}}`)
	m.answer(t, graphQL(`{r: repository(owner: "acme", name: "other") {pullRequest(number: 1) {id}}}`, `{}`), `{"data": {"r": {"pullRequest": {"id": "PR_9"}}}}`)
	m.answer(t, graphQL(`mutation {createPullRequest(input: {repositoryId: "R_1"}) {pullRequest {id number}}}`, `{}`),
		`{"data": {"createPullRequest": {"pullRequest": {"id": "PR_1", "number": 42}}}}`)
	const comment, merge = `addComment(input: {subjectId: "I_1"}) {x}`, `mergePullRequest(input: {pullRequestId: "PR_1"}) {x}`
	const byVariable = `mutation($input: I) {addComment(input: $input) {x}}`
	const post = "POST gh/graphql\nContent-Type: application/json\n\n"
	m.check(t, []example{
		{graphQL(issueList, `{}`), Routine, "", ""},
		{graphQL(`{search(query: "mutation {deleteRef}") {x}} # mutation`, `null`), Routine, "", ""},
		{graphQL(byVariable, `{"input": {"subjectId": "I_1"}}`), Bounded, "Comment on acme/app#7", app},
		{graphQL(byVariable, `{"input": {"subjectId": "I_unseen"}}`), Bounded, "Comment on I_unseen", ""},
		{graphQL(byVariable, `{"input": {"subjectId": "PR_9", "SubjectID": "I_1"}}`), Bounded, "", ""},
		{graphQL(`mutation($i: I = {subjectId: "PR_9"}) {addComment(input: $i) {x}}`, `{"I": {"subjectId": "I_1"}}`), Bounded, "", ""},
		{graphQL(`mutation {`+merge+`}`, `{}`), HighImpact, "Merge pull request 42 into acme/app", ""},
		{graphQL(`mutation {addComment: `+merge+`}`, `{}`), HighImpact, "", ""},
		{graphQL(`mutation {`+comment+` ...a} fragment a on Mutation {...a ... {`+merge+`}}`, `{}`), HighImpact,
			"Merge pull request 42 into acme/app; and also: Comment on acme/app#7", ""},
		{graphQL(`mutation {a: `+comment+` b: `+comment+`}`, `{}`), Bounded, "", app},
		{graphQL(`mutation {a: `+comment+` b: addComment(input: {subjectId: "PR_9"}) {x}}`, `{}`), Bounded, "", ""},
		{graphQL(`query A {viewer {login}} mutation B {`+merge+`}`, `{}`), HighImpact, "", ""},
		{post + `{"query": "query A {a} mutation B {deleteRef {x}}", "operationName": "A"}`, Routine, "", ""},
		{post + `{"query": "query A {a} mutation B {deleteRef {x}}", "operationName": "A", "operationName": "B"}`, HighImpact, "", ""},
		{post + "[" + graphQLBody(`{a}`, `{}`) + "," + graphQLBody(`{b}`, `{}`) + "]", Routine, "", ""},
		{post + "[" + graphQLBody(`{a}`, `{}`) + "," + graphQLBody(`mutation {`+merge+`}`, `{}`) + "]", HighImpact, "", ""},
		{graphQL(`mutation($e: E) {addPullRequestReview(input: {pullRequestId: "PR_1", event: $e}) {x}}`, `{"e": "APPROVE"}`), HighImpact, "Approve pull request 42 of acme/app", ""},
		{graphQL(`mutation($e: E) {addPullRequestReview(input: {pullRequestId: "PR_1", event: $e}) {x}}`, `"{\"e\": \"APPROVE\"}"`), HighImpact, "", ""},
		{graphQL(`mutation {somethingNew {x}}`, `{}`), HighImpact, "Run the mutation somethingNew", ""},
		{graphQL(`{repository(owner: "a", name: "b") {...t}} fragment t on Repository {x: tempCloneToken}`, `{}`), HighImpact, "", ""},
		{graphQL(`subscription {a}`, `{}`), HighImpact, "", ""},
		{graphQL(`{a`, `{}`), HighImpact, "", ""},
		{graphQL(strings.Repeat("{a", 100_000), `{}`), HighImpact, "", ""},
		{post + `{"query": "{a}", "query": "mutation {deleteRef {x}}"}`, HighImpact, "", ""},
		{post + `{"query": "{a}", "extensions": {"persistedQuery": {"sha256Hash": "1"}}}`, HighImpact, "", ""},
		{"POST gh/graphql?query=mutation{deleteRef{x}}\n\n" + graphQLBody(`{a}`, `{}`), HighImpact, "", ""},
	})
}

func TestAnAgentCannotTeachAFalseFact(t *testing.T) {
	for query, answer := range map[string]string{
		`{repository(owner: "acme", name: "app") {id: description}}`:                                                 `{"repository": {"id": "X"}}`,
		`{repository(owner: "acme", name: "app") {issue: parent {id}}}`:                                              `{"repository": {"issue": {"id": "X"}}}`,
		`{repository(owner: "acme", name: "app") {defaultBranchRef: ref(qualifiedName: "x") {name}}}`:                `{"repository": {"defaultBranchRef": {"name": "X"}}}`,
		`{repository(owner: "acme", name: "app") {defaultBranchRef {name: prefix}}}`:                                 `{"repository": {"defaultBranchRef": {"name": "X"}}}`,
		`{repository(owner: "acme", name: "app") {issue {... on A {id} ... on B {id: title}}}}`:                      `{"repository": {"issue": {"id": "X"}}}`,
		`{repository: node(id: "X") {id}}`:                                                                           `{"repository": {"id": "X"}}`,
		`{r: repository(owner: "acme", name: "app") @skip(if: true) {id} r: repository(owner: "a", name: "b") {id}}`: `{"r": {"id": "X"}}`,
	} {
		m := memory{}
		if m.answer(t, graphQL(query, `{}`), `{"data": `+answer+`}`); len(m) > 0 {
			t.Errorf("%s taught %v", query, m)
		}
	}
	m := memory{}
	m.answer(t, "GET gh/repos/acme/app/contents/x.json", `{"default_branch": "x", "node_id": "X"}`)
	m.answer(t, uploadPack, "000dpackfile\n0052"+oid+" HEAD symref-target:refs/heads/x\n")
	if len(m) > 0 {
		t.Errorf("a file's content taught %v", m)
	}
}
