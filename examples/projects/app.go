package main

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"html/template"
	"net/http"
	"regexp"
	"sync"
	"time"

	"example.com/yett/guard"
)

// An app keeps each user's tasks, and signs people in with a password.
type app struct {
	password string

	mu       sync.Mutex
	sessions map[string]*guard.Credential
	due      map[string]map[string]string // by user, then task
}

func newApp(password string) *app {
	return &app{password: password, sessions: map[string]*guard.Credential{}, due: map[string]map[string]string{}}
}

func (a *app) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", a.home)
	mux.HandleFunc("GET /signin", func(w http.ResponseWriter, _ *http.Request) { _ = pages.ExecuteTemplate(w, "signin", nil) })
	mux.HandleFunc("POST /signin", a.signIn)
	mux.HandleFunc("PATCH /users/{user}/tasks/{task}", a.reschedule)
	mux.HandleFunc("POST /users/{user}/exports", a.export)
	return http.NewCrossOriginProtection().Handler(mux)
}

// session is the guard's hook: it describes the app's own cookie.
func (a *app) session(r *http.Request) (*guard.Credential, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if cookies := r.CookiesNamed("session"); len(cookies) == 1 {
		return a.sessions[cookies[0].Value], nil
	}
	return nil, nil
}

var localPath = regexp.MustCompile(`^/\w[\w/]*$`)

func (a *app) signIn(w http.ResponseWriter, r *http.Request) {
	if subtle.ConstantTimeCompare([]byte(r.PostFormValue("password")), []byte(a.password)) != 1 {
		http.Error(w, "Wrong password.", http.StatusUnauthorized)
		return
	}
	id := rand.Text()
	a.mu.Lock()
	a.sessions[id] = &guard.Credential{
		Type: guard.Session, Subject: r.PostFormValue("user"), AuthTime: time.Now(), Scopes: []string{"tasks:write", "export:bulk"},
	}
	a.mu.Unlock()
	http.SetCookie(w, &http.Cookie{Name: "session", Value: id, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
	back := r.URL.Query().Get("return_to")
	if !localPath.MatchString(back) {
		back = "/"
	}
	http.Redirect(w, r, back, http.StatusSeeOther)
}

func (a *app) home(w http.ResponseWriter, r *http.Request) {
	user := guard.FromContext(r.Context()).Credential.Subject
	a.mu.Lock()
	defer a.mu.Unlock()
	_ = pages.ExecuteTemplate(w, "home", map[string]any{"User": user, "Due": a.due[user]})
}

func (a *app) reschedule(w http.ResponseWriter, r *http.Request) {
	var change struct{ Due string }
	if json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<10)).Decode(&change) != nil {
		http.Error(w, `Send {"due": "DATE"}.`, http.StatusBadRequest)
		return
	}
	user := r.PathValue("user")
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.due[user] == nil {
		a.due[user] = map[string]string{}
	}
	a.due[user][r.PathValue("task")] = change.Due
	w.WriteHeader(http.StatusNoContent)
}

func (a *app) export(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]any{"tasks": a.due[r.PathValue("user")], "exported_by": guard.FromContext(r.Context()).Actor})
}

var pages = template.Must(template.New("").Parse(`
{{define "signin"}}<!doctype html><title>Projects</title><h1>Sign in to Projects</h1>
<form method="post"><label>Name <input name="user" id="user" required></label>
<label>Password <input name="password" id="password" type="password"></label> <button id="signin">Sign in</button></form>{{end}}
{{define "home"}}<!doctype html><title>Projects</title><h1>Tasks of {{.User}}</h1>
<ul>{{range $task, $due := .Due}}<li>{{$task}}, due {{$due}}{{else}}<li>None yet{{end}}</ul>
<form method="post" action="/users/{{.User}}/exports"><button id="export">Export everything</button></form>{{end}}`))
