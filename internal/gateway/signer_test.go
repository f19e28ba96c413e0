package gateway_test

import (
	"net/http"
	"strings"
	"testing"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/wire"
)

func TestAPersonalGrantCoversOneCredential(t *testing.T) {
	r := newRig(t)
	r.AddCredential(credential.Credential{Name: "pay", URLs: []string{r.target.URL + "/pay"}}, secret+"-pay")
	r.grant()
	balance := r.ask("GET /pay/balance")
	if card := r.ApproveNext(); strings.Join(card.Grant.Credentials, " ") != "pay" {
		t.Errorf("the second card grants %q", card.Grant.Credentials)
	}
	r.want(balance, action.Completed, "")
	r.want(r.ask("GET /api/again"), action.Completed, "")
}

func TestAToolsAWSSignature(t *testing.T) {
	r := newRig(t)
	r.AddCredential(credential.Credential{Name: "aws", Kind: credential.SigV4, URLs: []string{r.target.URL + "/aws"}}, "AKIAHELD:"+secret+"-aws")
	signedBy := func(keyID, path string) *gatewaytest.Call {
		call := gatewaytest.HTTP("GET", r.target.URL+path, "")
		call.FromTool = true
		call.Action.Header = http.Header{"Authorization": {"AWS4-HMAC-SHA256 Credential=" + keyID + "/20270101/eu-north-1/sqs/aws4_request, Signature=00"}}
		return gatewaytest.Ask(t, r.agent, call)
	}
	r.want(signedBy("ASIAOTHER", "/aws"), action.Denied, action.InvalidRequest)
	r.want(signedBy("ASIAOTHER", "/api"), action.Denied, action.InvalidRequest)
	r.wantSeen()

	calls := []*gatewaytest.Call{signedBy("YETTPLACEHOLDER00000", "/aws"), signedBy("AKIAHELD", "/aws")}
	r.ApproveNext()
	for _, call := range calls {
		if echo := call.Output(t); !strings.Contains(echo, "/eu-north-1/sqs/aws4_request") || !strings.Contains(echo, "Credential=AKIAHELD/") {
			t.Errorf("the target got %q", echo)
		}
	}
	for _, hint := range must(r, r.Local, wire.Hints, wire.Named{}).Hints {
		if (hint.AWSKeyHash == credential.AWSKeyHash("AKIAHELD")) != (hint.Name == "aws") {
			t.Errorf("the hint is %+v", hint)
		}
	}
}
