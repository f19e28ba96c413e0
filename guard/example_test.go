package guard_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"example.com/yett/guard"
)

// anHourOldSession stands in for the app's own session store.
func anHourOldSession(*http.Request) (*guard.Credential, error) {
	return &guard.Credential{Type: guard.Session, Subject: "owner", AuthTime: time.Now().Add(-time.Hour)}, nil
}

func Example() {
	g, err := guard.New(guard.Config{
		Mode:    guard.Enforce,
		Session: anHourOldSession,
		Reauth:  guard.Reauth{MaxAge: 5 * time.Minute, URL: "/signin"},
		Routes: map[string]guard.Route{
			"GET /projects":         {Tier: guard.Low},
			"DELETE /projects/{id}": {Tier: guard.High},
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	handler := g.Wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))

	for _, method := range []string{"PATCH", "DELETE"} {
		r, w := httptest.NewRequest(method, "/projects/7", nil), httptest.NewRecorder()
		r.Header.Set("Accept", "text/html")
		r.Header.Set("Referer", "http://example.com/projects")
		handler.ServeHTTP(w, r)
		fmt.Printf("%s: %d %q\n", method, w.Code, w.Header().Get("Location"))
	}
	// Output:
	// PATCH: 200 ""
	// DELETE: 303 "/signin?return_to=%2Fprojects"
}

func ExampleFromContext() {
	g, err := guard.New(guard.Config{Mode: guard.Observe, Session: anHourOldSession})
	if err != nil {
		log.Fatal(err)
	}
	handler := g.Wrap(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		caller := guard.FromContext(r.Context())
		fmt.Println(caller.Actor.Basis, caller.Actor.Class, "with the", caller.Credential.Type, "of", caller.Credential.Subject)
	}))

	r := httptest.NewRequest(http.MethodGet, "/projects", nil)
	r.Header.Set("User-Agent", "ExampleBot/1.0")
	handler.ServeHTTP(httptest.NewRecorder(), r)
	// Output: declared agent with the session of owner
}

func ExampleConfirm() {
	g, err := guard.New(guard.Config{
		Mode:    guard.Enforce,
		OAuth:   guard.OAuth{Issuer: "https://id.example.com", Audience: "https://app.example.com", ClientID: "guard"},
		Session: anHourOldSession,
		Routes:  map[string]guard.Route{"POST /exports": {Tier: guard.High}},
		Confirm: guard.Confirm{Notify: func(_ context.Context, c guard.Confirmation) error {
			fmt.Println("send", c.Subject, "the link for", c.Method, c.Path) // c.URL
			return nil
		}},
	})
	if err != nil {
		log.Fatal(err)
	}

	r, w := httptest.NewRequest(http.MethodPost, "/exports", nil), httptest.NewRecorder()
	r.Header.Set("User-Agent", "ExampleBot/1.0")
	g.Wrap(http.NotFoundHandler()).ServeHTTP(w, r)
	fmt.Printf("%d %.35s\n", w.Code, w.Body)
	// Output:
	// send owner the link for POST /exports
	// 403 {"status":"awaiting_human_approval"
}
