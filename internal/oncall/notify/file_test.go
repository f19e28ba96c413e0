package notify_test

import (
	"slices"
	"strings"
	"testing"

	"example.com/yett/internal/oncall/notify"
)

func TestParseRoutes(t *testing.T) {
	want := []notify.Route{{Kind: notify.Slack, URL: "https://slack.example.com/a"}, {Kind: notify.Ntfy, URL: "https://ntfy.example.com/topic", Key: "tk_1"}}
	got, err := notify.ParseRoutes("\ufeff# routes\r\n\r\n Slack\t\"https://slack.example.com/a\" # ours\r\nntfy https://ntfy.example.com/topic 'tk_1'")
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for text, cause := range map[string]string{
		"# none\n":                           "no route",
		"\nhttps://example.com/hidden":       "line 2",
		"slack http://example.com/hidden":    "https",
		"webhook https://example.com/hidden": "signing key",
	} {
		if _, err := notify.ParseRoutes(text); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}
