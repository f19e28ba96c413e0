package httpcall

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/channel/grpcwire"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/match"
	"example.com/yett/internal/rules/service"
)

// planOf plans "METHOD URL", then a header on each line, and a body after a blank one.
func planOf(b channel.Bound, text string) (channel.Plan, error) {
	head, body, _ := strings.Cut(text, "\n\n")
	lines := strings.Split(head, "\n")
	method, target, _ := strings.Cut(lines[0], " ")
	a := action.Action{Channel: action.HTTP, Operation: method, Target: target, Header: http.Header{}, Body: action.BodyOf([]byte(body))}
	for _, line := range lines[1:] {
		name, value, _ := strings.Cut(line, ": ")
		a.Header.Add(name, value)
	}
	planner := new(Client).Bind(channel.Config{Credentials: map[string]channel.Bound{b.Credential.Name: b}})
	return planner.Plan(channel.Request{Action: a, Body: []byte(body), FromTool: true, Fact: func(string) string { return "" }})
}

func TestKubernetesPatterns(t *testing.T) {
	match.Register(kubeSyntax)
	b := channel.Bound{
		Credential: credential.Credential{Name: "prod", Kind: credential.Bearer, Profile: "kubernetes", URLs: []string{"https://k.test"}},
		Rules: &service.Service{Profile: "kubernetes", Actions: []service.Action{
			{Name: "staging", Rule: action.Session, Match: []string{"k8s * * staging", "k8s list secrets dev"}},
			{Name: "never", Rule: action.Prohibited, Match: []string{"k8s get secrets prod", "k8s delete deployments.apps", "k8s create pods/exec prod"}},
		}},
	}
	const in, socket = " https://k.test/api/v1/namespaces/", "\nConnection: Upgrade\nUpgrade: websocket"
	for call, want := range map[string]action.Rule{
		"DELETE" + in + "staging/pods/web":                               action.Session,
		"DELETE" + in + "staging/pods/web\nImpersonate-User: root":       action.PerCall,
		"POST" + in + "staging/serviceaccounts/default/token":            action.Prohibited,
		"DELETE" + in + "prod/pods/web":                                  action.PerCall,
		"GET" + in + "prod/pods":                                         action.Session,
		"GET" + in + "dev/secrets":                                       action.Session,
		"GET" + in + "dev/secrets/db":                                    action.PerCall,
		"GET" + in + "prod/secrets?watch=1":                              action.Prohibited,
		"GET https://k.test/api/v1/secrets":                              action.Prohibited,
		"DELETE https://k.test/apis/apps/v1/namespaces/a/deployments":    action.Prohibited,
		"GET" + in + "prod/pods/web/exec?command=ls" + socket:            action.Prohibited,
		"GET" + in + "dev/pods/web/exec?command=ls&stdout=true" + socket: action.PerCall,
	} {
		if p, err := planOf(b, call); err != nil || p.Terms.Rule != want {
			t.Errorf("%s: got %s, %v", call, p.Terms.Rule, err)
		}
	}
	if _, err := planOf(b, "GET"+in+"prod/secrets;a"); err == nil {
		t.Error("a path with two readings has terms")
	}
}

func TestWritesOnASessionDoNotHideAProhibitedCall(t *testing.T) {
	b := channel.Bound{Credential: credential.Credential{Name: "aws", Kind: credential.SigV4, URLs: []string{"https://*.amazonaws.com"}, Writes: credential.WritesSession}}
	for call, want := range map[string]action.Rule{
		"POST https://iam.amazonaws.com/\n\nAction=DeleteUser":         action.Session,
		"POST https://iam.amazonaws.com/\n\nAction=CreateAccessKey":    action.Prohibited,
		"POST https://iam.amazonaws.com/\nContent-Encoding: gzip\n\nx": action.PerCall,
	} {
		if p, err := planOf(b, call); err != nil || p.Terms.Rule != want || !p.NeedsBody {
			t.Errorf("%s: got %s, %v", call, p.Terms.Rule, err)
		}
	}
}

func TestAdvertiseAgreesWithPlan(t *testing.T) {
	for _, writes := range []credential.Writes{"", credential.WritesSession, credential.WritesRefuse} {
		b := channel.Bound{Credential: credential.Credential{Name: "gh", Kind: credential.GitHub, URLs: []string{"https://api.github.com"}, Writes: writes}}
		rules, otherwise := new(Client).Advertise(b)
		told := map[string]action.Rule{"": otherwise}
		for _, r := range rules {
			told[r.Terms.Name] = r.Terms.Rule
		}
		for _, call := range []string{"GET %s/user", "GET %s/repos/a/b/hooks", "POST %s/repos/a/b/issues", "DELETE %s/repos/a/b", "POST %s/user/keys", "POST %s/new"} {
			if p, _ := planOf(b, fmt.Sprintf(call, "https://api.github.com")); p.Terms.Rule != told[p.Terms.Name] {
				t.Errorf("with writes %q, %s is %s, and is listed as %s", writes, call, p.Terms.Rule, told[p.Terms.Name])
			}
		}
	}
}

func TestAToolsOwnKeyIsNotReplacedInSilence(t *testing.T) {
	b := channel.Bound{Credential: credential.Credential{Name: "api", Kind: credential.Bearer, URLs: []string{"https://x.test"}}}
	for sent, want := range map[string]string{"Bearer " + credential.Placeholder: "", "Bearer someone-elses-token": "Authorization"} {
		if p, err := planOf(b, "GET https://x.test/\nAuthorization: "+sent); err != nil || p.Detail.(*detail).replaced != want {
			t.Errorf("%s: got %+v, %v", sent, p.Detail, err)
		}
	}
}

func TestGRPCIsClassedByItsMethod(t *testing.T) {
	const open = "\n" + grpcwire.OpenStreamHeader + ": true"
	b := channel.Bound{Credential: credential.Credential{Name: "api", Kind: credential.Bearer, URLs: []string{"https://x.test"}}}
	plan := func(method, more string) (channel.Plan, error) {
		return planOf(b, "POST https://x.test/"+method+"\nContent-Type: application/grpc"+more)
	}
	for risk, methods := range map[action.Risk]string{
		action.Routine:    "a.B/Get a.B/ListOrders a.B/GetKeyboard grpc.health.v1.Health/Check grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
		action.Bounded:    "a.B/Create a.B/GetOrCreateUser a.B/Listen a.B/Getaway a.B/GetOrder?x=1 v1/a.B/GetOrder",
		action.HighImpact: "a.B/DeleteOrder a.B/BatchDelete a.B/GetAPIKey a.B/ListSecrets a.B/drop_table",
	} {
		for method := range strings.FieldsSeq(methods) {
			if p, err := plan(method, ""); err != nil || p.Terms.Risk != risk {
				t.Errorf("%s: got %s, %v", method, p.Terms.Risk, err)
			}
		}
	}
	if p, err := plan("a.B/Chat", open); err != nil || !p.Conversation {
		t.Errorf("an open stream gave %v", err)
	}
	if _, err := plan("a.B/DeleteMany", open); err == nil {
		t.Error("a deletion could be approved unseen")
	}
	b.Credential.PerCall = true
	if _, err := plan("a.B/Chat", open); err == nil {
		t.Error("a per-call credential's stream could be approved unseen")
	}
}
