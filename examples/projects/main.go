// Command projects is a small project-management app behind Yett's guard. Its
// OAuth server is issuer.mjs, which reads the same two secrets:
//
//	npm ci --prefix .ci
//	export DEMO_PASSWORD=$(openssl rand -hex 8) GUARD_SECRET=$(openssl rand -hex 16)
//	node examples/projects/issuer.mjs &
//	go run ./examples/projects
//
// Sign in under any name. To watch an assistant use it, run
// go test -v ./examples/projects.
package main

import (
	"context"
	"log"
	"net/http"
	"os"
	"time"

	"example.com/yett/guard"
)

// policy is all that the app tells the guard.
func policy(a *app, origin, issuer, secret string) guard.Config {
	return guard.Config{
		Mode:    guard.Enforce,
		OAuth:   guard.OAuth{Issuer: issuer, Audience: origin, ClientID: "guard", ClientSecret: secret},
		Session: a.session,
		Reauth:  guard.Reauth{URL: "/signin"},
		Agents:  []guard.Agent{{Name: "Planning assistant", ClientID: "assistant"}},
		Routes: map[string]guard.Route{
			"/signin":                          {Tier: guard.Low},
			"PATCH /users/{user}/tasks/{task}": {Tier: guard.Medium, Scope: "tasks:write", Subject: "user"},
			"POST /users/{user}/exports":       {Tier: guard.High, Scope: "export:bulk", Subject: "user"},
		},
		// A real app sends a push notification or an email here.
		Confirm: guard.Confirm{Notify: func(_ context.Context, c guard.Confirmation) error {
			log.Printf("to %q: an agent asks to %q; answer at %s", c.Subject, c.Method+" "+c.Path, c.URL)
			return nil
		}},
		Records: os.Stdout,
	}
}

func main() {
	const address, issuer = "127.0.0.1:8080", "http://127.0.0.1:9000"
	password, secret := os.Getenv("DEMO_PASSWORD"), os.Getenv("GUARD_SECRET")
	if password == "" || secret == "" {
		log.Fatal("set DEMO_PASSWORD and GUARD_SECRET, as for issuer.mjs")
	}
	a := newApp(password)
	g, err := guard.New(policy(a, "http://"+address, issuer, secret))
	if err != nil {
		log.Fatal(err)
	}
	log.Print("open http://" + address)
	server := &http.Server{Addr: address, Handler: g.Wrap(a.routes()), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}
