package service

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/yett/internal/action"
)

const twoToRefund = `service: shop
active_owner: sre-one
backup_owner: sre-two
approval_rules: {refund: per_call, wipe: per_call}
actions:
  refund: {match: POST /v1/refunds, risk: bounded, rollback: Charge again., approvers: 2}
  wipe: {match: DELETE /v1/refunds, confirm: biometric}
`

func loadTwo(t *testing.T, old, replacement string) (File, []Problem) {
	path := filepath.Join(t.TempDir(), "shop.yaml")
	if err := os.WriteFile(path, []byte(strings.Replace(twoToRefund, old, replacement, 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func TestEveryReadingOfACallKeepsItsTwoApprovers(t *testing.T) {
	file, problems := loadTwo(t, "approvers: 2", `approvers: "2"`)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	for _, path := range []string{"/v1/refunds", "/v1/Refunds", "/v1//refunds/", "/v1/refunds?_method=DELETE"} {
		u, _ := url.Parse("https://shop.example.com" + path)
		call := action.Action{Channel: action.HTTP, Operation: "POST", Target: u.String()}
		if terms := file.Services[0].Terms(Subject{Action: call, URL: u}); !terms.TwoPeople {
			t.Errorf("POST %s has the terms %+v", path, terms)
		}
	}
}

func TestApprovalsThatCannotBeGivenAreRefused(t *testing.T) {
	for _, c := range []struct{ old, replacement, want string }{
		{"approvers: 2", "approvers: 3", "must be 1 or 2"},
		{"approvers: 2", "approvers: two", "must be 1 or 2"},
		{"refund: per_call", "refund: session", "never a session"},
		{"backup_owner: sre-two", "team: shop", "need two roles"},
	} {
		if _, problems := loadTwo(t, c.old, c.replacement); len(problems) != 1 || problems[0].Line != 6 || !strings.Contains(fmt.Sprint(problems), c.want) {
			t.Errorf("%s gives %v", c.replacement, problems)
		}
	}
}
