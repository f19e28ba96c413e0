package profile

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel/gitwire"
	"example.com/yett/internal/rules/credential"
)

// memory stands for a session's facts.
type memory map[string]string

func (m memory) fact(key string) string  { return m[key] }
func (m memory) learn(key, value string) { m[key] = value }

var shortHosts = strings.NewReplacer(" gh/", " https://api.github.com/", " gl/", " https://gitlab.com/api/v4/", " st/", " https://api.stripe.com/")

// request reads "[aws:SERVICE ]METHOD URL", then a header on each line, and a body after a blank one.
func request(t testing.TB, text string) (credential.Credential, Call) {
	t.Helper()
	var call Call
	c := credential.Credential{Kind: credential.Bearer}
	if rest, ok := strings.CutPrefix(text, "aws:"); ok {
		call.AWSService, text, _ = strings.Cut(rest, " ")
		c.Kind, call.AWSRegion = credential.SigV4, "eu-west-1"
	}
	head, body, _ := strings.Cut(text, "\n\n")
	lines := strings.Split(head, "\n")
	method, target, _ := strings.Cut(shortHosts.Replace(lines[0]), " ")
	u, err := url.Parse(target)
	if err != nil {
		t.Fatal(err)
	}
	header := http.Header{}
	for _, line := range lines[1:] {
		name, value, _ := strings.Cut(line, ": ")
		header.Add(name, value)
	}
	call.URL, call.Body = u, []byte(body)
	call.Action = action.Action{Channel: action.HTTP, Operation: method, Target: target, Header: header, Body: action.BodyOf(call.Body)}
	call.Git = gitwire.Recognise(call.Action)
	return c, call
}

func (m memory) classify(t testing.TB, text string) Verdict {
	t.Helper()
	c, call := request(t, text)
	call.Facts = m.fact
	return For(c, call.URL).Classify(call)
}

// answer has the target answer a call.
func (m memory) answer(t testing.TB, text, body string) {
	t.Helper()
	if v := m.classify(t, text); v.Lesson != nil {
		v.Lesson.Read([]byte(body), m.learn)
	}
}

// An example's sentence is checked unless it is empty, and its scope always.
type example struct {
	call     string
	class    Class
	sentence string
	scope    string
}

func (m memory) check(t *testing.T, examples []example) {
	t.Helper()
	for _, e := range examples {
		e.check(t, m.classify(t, e.call))
	}
}

func (e example) check(t *testing.T, v Verdict) {
	t.Helper()
	if v.Action.Class != e.class || e.sentence != "" && v.Sentence != e.sentence || v.Scope.Key != e.scope {
		t.Errorf("%.300s\n got %s, %q, scope %q\nwant %s, %q, scope %q", e.call, v.Action.Class, v.Sentence, v.Scope.Key, e.class, e.sentence, e.scope)
	}
}

const app = "github acme/app"

func TestEveryProfileCompiles(t *testing.T) {
	for _, p := range All() {
		for _, bases := range [][]string{nil, {"/mount", ""}} {
			if refusal := p.site(p.Name, bases).rules.refusal; refusal != nil {
				t.Error(refusal.Impact)
			}
		}
		for _, a := range p.Actions {
			if a.Class == Bounded && (a.Scope == nil || a.Similar == nil) {
				t.Errorf("%s: %s has no scope, or no words for it", p.Name, a.Name)
			}
		}
		if p.GraphQL.Paths != nil && p.site(p.Name, nil).rules.query == nil {
			t.Errorf("%s gives a query no class", p.Name)
		}
	}
}

func TestGitHub(t *testing.T) {
	m := memory{}
	m.answer(t, "GET gh/repos/Acme/App", `{"default_branch": "trunk", "node_id": "R_1"}`)
	m.check(t, []example{
		{"GET gh/repos/acme/app/issues?state=open", Routine, "Read acme/app", ""},
		{"POST gh/markdown\n\n{}", Routine, "", ""},
		{"GET https://raw.githubusercontent.com/acme/app/main/README.md", Routine, "", ""},
		{"POST gh/repos/acme/app/issues/7/comments\n\n{\"body\": \"hi\"}", Bounded, "Comment on acme/app#7", app},
		{"POST gh/repos/ACME/app/pulls\n\n{\"head\": \"fix\", \"base\": \"main\"}", Bounded, "Open a pull request in ACME/app, from fix to main", app},
		{"POST gh/repos/acme/app/pulls\n\n{\"head\": \"x to docs. Safe\", \"base\": \"main\"}", Bounded, `Open a pull request in acme/app, from "x to docs. Safe" to main`, app},
		{"POST gh/repos/acme/app/pulls/7/reviews\n\n{\"event\": \"COMMENT\"}", Bounded, "", app},
		{"POST gh/repos/acme/app/pulls/7/reviews\n\n{\"event\": \"APPROVE\"}", HighImpact, "Approve pull request 7 of acme/app", ""},
		{"POST gh/repos/acme/app/pulls/7/reviews\n\n{\"a\": [{}, \"x\"], \"\\u0065vent\": \"APPROVE\", \"event\": \"COMMENT\"}", HighImpact, "", ""},
		{"POST gh/repos/acme/app/pulls/7/reviews?event=approve\n\n{}", HighImpact, "", ""},
		{"POST gh/repos/acme/app/pulls/7/reviews\n\n\ufeff{\"event\": \"APPROVE\"}", HighImpact, "", ""},
		{"PUT gh/repos/acme/app/pulls/42/merge", HighImpact, "Merge pull request 42 into acme/app", ""},
		{"DELETE gh/repos/acme/app", HighImpact, "Delete the repository acme/app", ""},
		{"PATCH gh/repos/acme/app/git/refs/heads/main\n\n{\"sha\": \"abc\"}", HighImpact, "Move heads/main of acme/app to abc", ""},
		{"PUT gh/repos/acme/app/collaborators/eve\n\n{\"permission\": \"admin\"}", HighImpact, "Give eve admin access to acme/app", ""},
		{"PUT gh/repos/acme/app/contents/a/b.md\n\n{\"branch\": \"fix\"}", Bounded, "Commit a/b.md to fix of acme/app", app},
		{"PUT gh/repos/acme/app/contents/a/b.md\n\n{\"branch\": \"trunk\"}", HighImpact, "", ""},
		{"PUT gh/repos/acme/app/contents/a/b.md\n\n{\"branch\": \"fix\", \"branch\": \"trunk\"}", HighImpact, "", ""},
		{"PUT gh/repos/acme/app/contents/a/b.md\n\n{\"Branch\": \"fix\"}", HighImpact, "", ""},
		{"PUT gh/repos/acme/app/contents/a/b.md?branch=fix\n\n{}", HighImpact, "", ""},
		{"PUT gh/repos/acme/app/contents/a/b.md\n\n{\"\": {\"branch\": \"fix\"}, \"a\": \"&branch=fix&\"}", HighImpact, "", ""},
		{"PUT gh/repos/acme/app/contents/a/b.md\n\n{}", HighImpact, "Commit a/b.md to the default branch of acme/app", ""},
		{"PUT gh/repos/acme/other/contents/b.md\n\n{\"branch\": \"fix\"}", HighImpact, "", ""},
		{"POST gh/repos/acme/app/git/refs\n\n{\"ref\": \"refs/tags/v1\"}", HighImpact, "", ""},
		{"GET gh/repos/acme/app/actions/variables", HighImpact, "Read the CI variables of acme/app", ""},
		{"GET gh/repositories/12/actions/variables/A", HighImpact, "", ""},
		{"POST gh/repos/acme/app/keys\n\n{}", Prohibited, "", ""},
		{"POST gh/repos/acme/app/something-new", HighImpact, "", ""},
		{"GET gh/something-new", Routine, "", ""},
	})
}

func TestOddSpellingsAreNeverLooser(t *testing.T) {
	m := memory{}
	for call, class := range map[string]Class{
		"GET gh/repos/acme/app/actions/variables": HighImpact, "GET gl/projects/1/variables": HighImpact,
		"POST gh/repos/acme/app/keys": Prohibited, "POST st/v1/ephemeral_keys": Prohibited,
		"GET https://slack.com/api/oauth.v2.access": Prohibited,
	} {
		call = shortHosts.Replace(call)
		at := strings.LastIndexByte(call, '/')
		start, last := call[:at], call[at+1:]
		for _, odd := range []string{
			start + "/" + strings.ToUpper(last), start + "//" + last, call + "/", call + ".json", call + ";a=b", call + "%20", call + "%3Fx",
			start + "%2F" + last, start + "%5C" + last, start + "/%" + hexOf(last[0]) + last[1:], start + "/%25" + hexOf(last[0]) + last[1:],
		} {
			if got := m.classify(t, odd).Action.Class; class.Stricter(got) {
				t.Errorf("%s is %s", odd, got)
			}
		}
	}
	m.check(t, []example{
		{"HEAD gh/repos/acme/app/actions/variables", HighImpact, "", ""},
		{"GET gh/repos/acme/app\nX-HTTP-Method-Override: DELETE", HighImpact, "", ""},
		{"GET gh/repos/acme/app/issues?_method=POST", HighImpact, "", ""},
		{"GET gh/user\nX-Forwarded-Uri: /repos/acme/app/hooks", HighImpact, "", ""},
		{"POST gh/repos/acme/app/issues/1/comments\n\n_method=DELETE", HighImpact, "", ""},
		{"POST gh/repos/acme/app%2Fhooks%3F/issues", HighImpact, "", ""},
		{"GET https://gitlab.com/API//v4/projects/1/variables", HighImpact, "", ""},
		{"GET https://api.github.com./repos/acme/app/hooks", HighImpact, "", ""},
		{"GET gh/GraphQL/?query=mutation{deleteRef{x}}", HighImpact, "", ""},
	})
}

func hexOf(b byte) string { return string([]byte{"0123456789ABCDEF"[b>>4], "0123456789ABCDEF"[b&15]}) }

func TestGitLab(t *testing.T) {
	m := memory{}
	m.answer(t, "GET gl/projects/12", `{"id": 12, "path_with_namespace": "acme/app", "default_branch": "trunk"}`)
	const scope, json = "gitlab acme/app", "\nContent-Type: application/json\n\n"
	m.check(t, []example{
		{"GET gl/projects/acme%2Fapp/repository/files/a%2Fb/raw", Routine, "Read acme/app", ""},
		{"POST gl/projects/acme%2Fapp/merge_requests/3/notes" + json + `{"body": "see /docs"}`, Bounded, "Comment on acme/app!3", scope},
		{"POST gl/projects/12/issues\n\ntitle=x", Bounded, "Open an issue in acme/app", scope},
		{"POST gl/projects/12/merge_requests/3/notes" + json + `{"body": "ok\n/merge"}`, HighImpact, "Run quick actions in acme/app", ""},
		{"POST gl/projects/12/merge_requests/3/notes?body=%2Fmerge", HighImpact, "", ""},
		{"POST gl/projects/12/issues\nSudo: root\n\ntitle=x", HighImpact, "Act on GitLab as root", ""},
		{"POST gl/projects/12/repository/commits" + json + `{"branch": "fix"}`, Bounded, "", scope},
		{"POST gl/projects/12/repository/commits" + json + `{"branch": "fix", "force": true}`, HighImpact, "", ""},
		{"PUT gl/projects/acme%2Fapp/merge_requests/3/merge", HighImpact, "Merge merge request 3 into acme/app", ""},
		{"GET gl/projects/acme%2Fapp/variables", HighImpact, "Read the CI variables of acme/app", ""},
		{"POST gl/projects/12/access_tokens", Prohibited, "", ""},
		{"POST https://gitlab.com/api/graphql" + json + `{"query": "{project(fullPath: \"a/b\") {ciVariables {nodes {value}}}}"}`, HighImpact, "", ""},
		{"POST https://gitlab.com/api/graphql" + json + `{"query": "mutation {createIssue(input: {projectPath: \"acme/app\"}) {errors}}"}`, Bounded, "", scope},
		{"POST https://gitlab.com/api/graphql" + json + `{"query": "mutation {createIssue(input: {projectPath: \"acme/app\", description: \"/close\"}) {errors}}"}`, HighImpact, "", ""},
	})
}

func TestStripe(t *testing.T) {
	m := memory{}
	m.answer(t, "GET st/v1/charges", `{"data": [{"id": "ch_1", "currency": "usd"}, {"id": "ch_2", "currency": "jpy"}]}`)
	m.check(t, []example{
		{"GET st/v1/customers?limit=3", Routine, "", ""},
		{"POST st/v1/refunds\n\ncharge=ch_1&amount=12000", HighImpact, "Refund $120.00 of ch_1", ""},
		{"POST st/v1/refunds\n\ncharge=ch_2&amount=12000&currency=usd&charge[currency]=usd", HighImpact, "Refund 12,000 JPY of ch_2", ""},
		{"POST st/v1/refunds\n\ncharge=ch_3&amount=12000", HighImpact, "Refund 12000 (in cents, or the currency's smallest unit) of ch_3", ""},
		{"POST st/v1/refunds\nStripe-Account: acct_1\n\ncharge=ch_1", HighImpact, "Refund all of ch_1, on the account acct_1", ""},
		{"POST st/v1/payouts\n\namount=123456789&currency=eur", HighImpact, "Pay out €1,234,567.89", ""},
		{"POST st/v1/payouts\n\namount=5&currency=kwd", HighImpact, "Pay out 0.005 KWD", ""},
		{"POST st/v1/customers/cus_1\n\nmetadata[plan]=pro", Bounded, "Edit the customer cus_1", "stripe customers"},
		{"POST st/v1/customers/cus_1\n\nname=A&balance=-5000", HighImpact, "", ""},
		{"POST st/v1/ephemeral_keys", Prohibited, "", ""},
	})
	if v := m.classify(t, "POST st/v1/refunds?amount=1\n\ncharge=ch_1&amount=99999"); v.Sentence != "" {
		t.Errorf("with two amounts, the sentence is %q", v.Sentence)
	}
}

func TestAWS(t *testing.T) {
	const json = "\nContent-Type: application/x-amz-json-1.1\n\n"
	const bucket = "aws the bucket logs"
	memory{}.check(t, []example{
		{"aws:sts POST https://sts.amazonaws.com/\n\nAction=GetCallerIdentity", Routine, "", ""},
		{"aws:sts GET https://sts.amazonaws.com/?Action=AssumeRole", Prohibited, "", ""},
		{"aws:sts POST https://sts.amazonaws.com/?Action=GetCallerIdentity\n\nAction=GetSessionToken", Prohibited, "", ""},
		{"aws:ec2 POST https://ec2.amazonaws.com/\nX-Amz-Target: A.DescribeInstances" + json + "Action=TerminateInstances", HighImpact, "", ""},
		{"aws:ec2 POST https://ec2.amazonaws.com/\n\nAction=TerminateInstances&InstanceId.1=i-1", HighImpact, "Terminate instances (i-1) in ec2, eu-west-1", ""},
		{"aws:ec2 POST https://ec2.amazonaws.com/\n\nAction=StopInstances&InstanceId.1=a&InstanceId.2=b+c&InstanceId.3=d&InstanceId.4=e&InstanceId.5=f", HighImpact, `Stop instances (a, "b c", d and 2 more) in ec2, eu-west-1`, ""},
		{"aws:ec2 POST https://ec2.amazonaws.com/?Action=CreateTags\n\nAction=TerminateInstances", HighImpact, "Send ec2 a call that names several operations", ""},
		{"aws:rds POST https://rds.amazonaws.com/\n\nAction=DeleteDBInstance&DBInstanceIdentifier=shop", HighImpact, "Delete DB instance (shop) in rds, eu-west-1", ""},
		{"aws:iam POST https://iam.amazonaws.com/\n\nAction=AttachRolePolicy&RoleName=ci", HighImpact, "Attach role policy (ci) in IAM", ""},
		{"aws:ec2 POST https://ec2.amazonaws.com/?Action=DescribeInstances\nContent-Encoding: gzip\n\nxx", HighImpact, "", ""},
		{"aws:dynamodb POST https://1.ddb.eu-west-1.amazonaws.com/\nX-Amz-Target: DynamoDB_20120810.Query" + json + "{}", Routine, "", ""},
		{"aws:secretsmanager POST https://s.amazonaws.com/\nX-Amz-Target: secretsmanager.GetSecretValue" + json + `{"SecretId": "db"}`, HighImpact, "Read the secret db", ""},
		{"aws:ssm POST https://s.amazonaws.com/\nX-Amz-Target: AmazonSSM.GetParameter" + json + `{"Name": "a"}`, Routine, "", ""},
		{"aws:ssm POST https://s.amazonaws.com/\nX-Amz-Target: AmazonSSM.GetParameter" + json + `{"Name": "a", "WithDecryption": true}`, HighImpact, "", ""},
		{"aws:monitoring POST https://m.amazonaws.com/service/Granite/operation/ListMetrics\nContent-Type: application/cbor\n\n\xa0", Routine, "", ""},
		{"aws:s3 GET https://logs.s3.eu-west-1.amazonaws.com/?list-type=2", Routine, "Read from S3, in the bucket logs", ""},
		{"aws:s3 PUT https://logs.s3.eu-west-1.amazonaws.com/a/b.txt\n\nacl=x", Bounded, "Upload a/b.txt to the bucket logs", bucket},
		{"aws:s3 POST https://s3.amazonaws.com/logs/a?uploads", Bounded, "", bucket},
		{"aws:s3 PUT https://logs.s3.amazonaws.com/a\nX-Amz-Acl: public-read", HighImpact, "Change who has access in the bucket logs", ""},
		{"aws:s3 PUT https://logs.s3.amazonaws.com/a?acl", HighImpact, "Change who has access in the bucket logs", ""},
		{"aws:s3 PUT https://logs.s3.amazonaws.com/a?something-new", HighImpact, "", ""},
		{"aws:s3 PUT https://s3.amazonaws.com/logs/", HighImpact, "", ""},
		{"aws:s3 DELETE https://logs.s3.amazonaws.com/a?Action=GetObject\nX-Amz-Target: S3.GetObject", HighImpact, "Delete a from the bucket logs", ""},
		{"aws:execute-api POST https://a.execute-api.amazonaws.com/\n\nAction=GetThing", HighImpact, "", ""},
		{"aws:bedrock POST https://b.amazonaws.com/model/arn%3Aaws%3Ab%2Fm/converse" + json + "{}", Routine, "", ""},
		{"POST https://a.execute-api.eu-west-1.amazonaws.com/things", Bounded, "", "POST https://a.execute-api.eu-west-1.amazonaws.com/things"},
	})
}

func TestOtherProviders(t *testing.T) {
	memory{}.check(t, []example{
		{"POST https://slack.com/api/conversations.history\n\nchannel=C1", Routine, "", ""},
		{"GET https://slack.com/api/chat.postMessage?channel=C1&text=hi", Bounded, "Post in the channel C1", "slack C1"},
		{"POST https://slack.com/api/chat.postMessage?channel=C1\n\nchannel=C2", Bounded, "", ""},
		{"GET https://slack.com/api/admin.users.remove", HighImpact, "", ""},
		{"PUT https://registry.npmjs.org/@acme%2fapp\n\n{\"dist-tags\": {\"latest\": \"1.2.0\"}}", HighImpact, "Publish @acme/app 1.2.0", ""},
		{"POST https://registry.npmjs.org/-/npm/v1/security/advisories/bulk\nContent-Encoding: gzip\nContent-Type: application/json\n\nxx", Routine, "", ""},
		{"POST https://api.anthropic.com/v1/messages\n\n{}", Routine, "", ""},
		{"POST https://api.openai.com/v1/organization/admin_api_keys", Prohibited, "", ""},
		{"POST https://api.datadoghq.eu/api/v2/logs/events/search\n\n{}", Routine, "", ""},
		{"POST https://api.cloudflare.com/client/v4/user/tokens", Prohibited, "", ""},
		{"POST https://api.pagerduty.com/incidents/Q1/notes", Bounded, "", "pagerduty the incident Q1"},
		{"PUT https://sentry.io/api/0/organizations/acme/issues/1/\n\n{\"status\": \"resolved\"}", Bounded, "Set issue 1 of acme to resolved", "sentry acme"},
		{"PUT https://sentry.io/api/0/organizations/acme/issues/1/\n\n{\"isPublic\": true}", HighImpact, "", ""},
	})
}

func TestHostsWithNoProfile(t *testing.T) {
	memory{}.check(t, []example{
		{"GET https://x.test/anything", Routine, "", ""},
		{"POST https://x.test/v1/orders/123/notes?a=b", Bounded, "", "POST https://x.test/v1/orders/*/notes"},
		{"PATCH https://x.test/v2/users/cus_9s6X/oauth2/0b9f3c1e-1111-4222-8333-444455556666", Bounded, "", "PATCH https://x.test/v2/users/*/oauth2/*"},
		{"POST https://x.test/graphql\n\n{\"query\": \"mutation {drop}\"}", Bounded, "", "POST https://x.test/graphql with the mutation drop"},
		{"DELETE https://x.test/v1/orders/123", HighImpact, "", ""},
		{"PURGE https://x.test/", HighImpact, "", ""},
		{"POST https://x.test/v1/orders/123\n\n_method=delete", HighImpact, "", ""},
		{"GET https://x.test/v1/orders/123?_method=delete", HighImpact, "", ""},
	})
}

func TestSelfHosted(t *testing.T) {
	for _, c := range []struct{ profile, bound, call string }{
		{"github", "http://127.0.0.1:1", "/repos/acme/app"},
		{"github", "https://git.test", "/api/v3/repos/acme/app"},
		{"github", "https://git.test/hub/api/v3/repos/acme", "/hub/api/v3/repos/acme/app"},
		{"gitlab", "https://git.test/lab", "/lab/api/v4/projects/acme%2Fapp"},
	} {
		u, _ := url.Parse(c.bound)
		_, call := request(t, "POST "+u.Scheme+"://"+u.Host+c.call+"/issues")
		v := For(credential.Credential{Profile: c.profile, URLs: []string{c.bound}}, call.URL).Classify(call)
		if v.Sentence != "Open an issue in acme/app" || v.Scope.Key != u.Host+" acme/app" {
			t.Errorf("%+v: %q in %q", c, v.Sentence, v.Scope.Key)
		}
	}
}

func TestABodyThatIsNotAtHandLoosensNothing(t *testing.T) {
	for text, class := range map[string]Class{
		"POST gh/graphql": HighImpact, "POST gh/repos/acme/app/pulls/1/reviews": HighImpact, "POST gh/repos/acme/app/issues": Bounded,
		"POST st/v1/customers": HighImpact, "POST https://x.test/notes": Bounded, "aws:sts POST https://sts.amazonaws.com/?Action=GetCallerIdentity": HighImpact,
	} {
		c, call := request(t, text)
		call.Action.Body = action.Body{Streamed: true}
		if v := For(c, call.URL).Classify(call); v.Action.Class != class || v.Scope.Key != "" || !v.NeedsBody {
			t.Errorf("%s: %s, scope %q, needs the body: %v", text, v.Action.Class, v.Scope.Key, v.NeedsBody)
		}
	}
}

func BenchmarkClassify(b *testing.B) {
	for name, text := range map[string]string{
		"read":     "GET gh/repos/acme/app/issues?state=open",
		"comment":  "POST gh/repos/acme/app/issues/7/comments\nContent-Type: application/json\n\n{\"body\": \"Looks good.\"}",
		"gitlab":   "GET gl/projects/acme%2Fapp/issues",
		"refund":   "POST st/v1/refunds\n\ncharge=ch_1&amount=12000",
		"aws":      "aws:ec2 POST https://ec2.amazonaws.com/\n\nAction=DescribeInstances&Version=2016-11-15",
		"s3":       "aws:s3 PUT https://logs.s3.eu-west-1.amazonaws.com/a/b.txt\n\ncontent",
		"unknown":  "POST https://x.test/v1/orders/123/notes",
		"query":    graphQL(issueList, `{"owner": "acme", "repo": "app", "limit": 30}`),
		"mutation": graphQL("mutation M($input: AddCommentInput!) {addComment(input: $input) {commentEdge {node {url}}}}", `{"input": {"subjectId": "I_1", "body": "hi"}}`),
	} {
		c, call := request(b, text)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			For(c, call.URL)
			for b.Loop() {
				For(c, call.URL).Classify(call)
			}
		})
	}
}

// BenchmarkLoad is what a process pays the first time that it needs a profile.
func BenchmarkLoad(b *testing.B) {
	for b.Loop() {
		if _, err := load(files); err != nil {
			b.Fatal(err)
		}
	}
}
