package wire

import (
	"net/http"
	"reflect"
	"testing"

	"example.com/yett/internal/action"
)

var usualAsk = Ask{ID: "req_1", FromTool: true, Length: -1, Action: action.Action{
	Channel: action.HTTP, Operation: "GET", Target: "https://api.example.com/zoë",
	Header: http.Header{"Accept": {"a", "", "b"}, "User-Agent": {"curl/8"}},
}}

func TestAnAskComesThroughItsFrame(t *testing.T) {
	rare := usualAsk
	rare.Purpose, rare.Join, rare.Inline = "to see", true, true
	for _, ask := range []Ask{usualAsk, rare} {
		if got, err := ParseAsk(ask.Payload()); err != nil || !reflect.DeepEqual(got, ask) {
			t.Errorf("%+v became %+v, %v", ask, got, err)
		}
	}
}

func TestAMalformedAskIsRefused(t *testing.T) {
	payload := usualAsk.Payload()
	for size := range payload {
		if _, err := ParseAsk(payload[:size]); err == nil {
			t.Errorf("the first %d bytes passed for an ask", size)
		}
	}
	// A card or record would show other bytes than were sent.
	latin := usualAsk
	latin.Action.Operation = "rm caf\xe9"
	if _, err := ParseAsk(latin.Payload()); err == nil {
		t.Error("an action that is not UTF-8 was taken")
	}
}
