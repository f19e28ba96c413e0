package service

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/oncall/ical"
	"example.com/yett/internal/rules/yamlfile"
)

// maxCalendars bounds the calendars of one file, taken together.
const maxCalendars = 2 * ical.MaxSize

// Load reads a service file and the calendar files that it names. The File is
// fit for use only if there are no Problems.
func Load(path string) (File, []Problem) {
	data, err := yamlfile.ReadFile(path, yamlfile.MaxSize)
	if err != nil {
		return File{}, []Problem{{File: path, Message: err.Error()}}
	}
	return parse(path, data, func(name string) ([]byte, error) { return yamlfile.ReadFile(name, ical.MaxSize) })
}

// A loader turns YAML into a File. It reports mistakes of form; those of
// meaning are left to the checks that Bind shares.
type loader struct {
	report
	readCalendar func(path string) ([]byte, error)
	current      place // of the document that is being read
	calendars    int
}

type (
	value  = yamlfile.Value
	fields = yamlfile.Fields
)

func parse(path string, data []byte, readCalendar func(string) ([]byte, error)) (File, []Problem) {
	l := &loader{report: report{file: File{Path: path, Lines: map[place]int{}}}, readCalendar: readCalendar}
	reader := yamlfile.Reader{
		Seen:   func(key []string, line int) { l.file.Lines[l.current.in(key...)] = line },
		Report: func(p yamlfile.Problem) { l.atLine(p.Line, "%s", p.Message) },
	}
	if stopped := reader.Read(data, l.document); stopped != nil {
		return File{}, []Problem{{path, stopped.Line, stopped.Message}}
	}
	l.check()
	return l.file, l.sorted()
}

func (l *loader) document(v value) {
	switch {
	case v.Has("service") && v.Has("role"):
		v.Fail("a document is one service or one role; put a line of --- between them")
	case v.Has("service"):
		l.service(v)
	case v.Has("role"):
		l.role(v)
	default:
		v.Fail(`a document needs the key "service" or "role"`)
	}
}

func (l *loader) service(v value) {
	s := new(Service)
	l.current = servicePlace(len(l.file.Services))
	l.file.Services, l.file.Lines[l.current] = append(l.file.Services, s), v.Line
	var details value
	v.Fields(fields{
		"service":          yamlfile.Into(&s.Name),
		"team":             yamlfile.Into(&s.Team),
		"active_owner":     yamlfile.Into(&s.ActiveOwner),
		"backup_owner":     yamlfile.Into(&s.BackupOwner),
		"escalation":       yamlfile.Into(&s.Escalation),
		"credentials":      func(v value) { s.Credentials = v.List() },
		"profile":          func(v value) { s.Profile = v.Word() },
		"require_purpose":  func(v value) { s.RequirePurpose = v.Bool() },
		"approval_timeout": func(v value) { s.ApprovalTimeout = v.Duration() },
		"actions":          func(v value) { details = v },
		"approval_rules": func(v value) {
			for name, rule := range v.Pairs() {
				s.Actions = append(s.Actions, Action{Name: name, Rule: action.Rule(rule.Word())})
			}
		},
	})
	byName := map[string]*Action{}
	for i := range s.Actions {
		byName[s.Actions[i].Name] = &s.Actions[i]
	}
	for name, v := range details.Pairs() {
		a := byName[name]
		if a == nil {
			v.Fail("the action %.80q has no rule; add it to approval_rules", name)
			a = new(Action)
		}
		v.Fields(fields{
			"match":    func(v value) { a.Match = v.List() },
			"risk":     func(v value) { a.Risk = action.Risk(v.Word()) },
			"confirm":  func(v value) { a.Confirm = action.Confirm(v.Word()) },
			"impact":   yamlfile.Into(&a.Impact),
			"rollback": yamlfile.Into(&a.Rollback),
			"approvers": func(v value) {
				count := v.Text()
				if a.TwoPeople = count == "2"; !a.TwoPeople && count != "1" {
					v.Fail("approvers must be 1 or 2")
				}
			},
		})
	}
}

func (l *loader) role(v value) {
	r, at := new(Role), rolePlace(len(l.file.Roles))
	l.current = at
	l.file.Roles, l.file.Lines[at] = append(l.file.Roles, r), v.Line
	before := len(l.problems)
	var file string
	v.Fields(fields{
		"role":      yamlfile.Into(&r.Name),
		"person":    func(v value) { r.Person = v.Word() },
		"time_zone": yamlfile.Into(&r.TimeZone),
		"calendar": func(v value) {
			if v.IsMapping() {
				v.Fields(fields{"credential": yamlfile.Into(&r.Feed)})
			} else {
				file = v.Text()
			}
		},
		"pagerduty": func(v value) {
			p := new(PagerDuty)
			r.PagerDuty = p
			v.Fields(fields{"schedule": yamlfile.Into(&p.Schedule), "credential": yamlfile.Into(&p.Credential), "url": yamlfile.Into(&p.URL)})
		},
	})
	if file != "" {
		r.Calendar = l.calendar(file, r.TimeZone, l.file.Lines[at.in("calendar")])
	}
	if len(l.problems) > before && r.sources() == 0 {
		l.explained = append(l.explained, at)
	}
}

func (l *loader) calendar(name, zone string, line int) string {
	if strings.Contains(name, "://") {
		l.atLine(line, "a feed's URL is a secret: store it as a credential, and write calendar: {credential: NAME}")
		return ""
	}
	path := name
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(l.file.Path), name)
	}
	var data []byte
	var err error
	if l.calendars <= maxCalendars {
		data, err = l.readCalendar(path)
	}
	if l.calendars += len(data); l.calendars > maxCalendars {
		err = fmt.Errorf("a file's calendars are limited to %d MiB in all", maxCalendars>>20)
	}
	if err != nil {
		l.atLine(line, "cannot read the calendar %s: %v", path, err)
		return ""
	}
	if _, err := ical.Parse(data, zone, time.Now()); err != nil {
		mistake, _ := errors.AsType[*ical.Error](err)
		l.problems = append(l.problems, Problem{path, mistake.Line, mistake.Message})
		return ""
	}
	return ical.Text(data)
}

// A place is the path of keys that leads to a value in a file.
type place string

func servicePlace(i int) place { return place("services").in(strconv.Itoa(i)) }
func rolePlace(i int) place    { return place("roles").in(strconv.Itoa(i)) }

func (p place) in(keys ...string) place { return p + "/" + place(strings.Join(keys, "/")) }

// A report collects the Problems of one File.
type report struct {
	file     File
	problems []Problem
	// explained lists the roles whose want of a source has been reported.
	explained []place
}

const maxProblems = 200

func (r *report) atLine(line int, format string, args ...any) {
	if len(r.problems) < maxProblems {
		r.problems = append(r.problems, Problem{r.file.Path, line, fmt.Sprintf(format, args...)})
	}
}

// at reports a problem with the value at p or, if that is missing from the
// file, with the nearest one that should hold it.
func (r *report) at(p place, format string, args ...any) {
	for r.file.Lines[p] == 0 && strings.Contains(string(p), "/") {
		p = p[:strings.LastIndex(string(p), "/")]
	}
	r.atLine(r.file.Lines[p], format, args...)
}

func (r *report) sorted() []Problem {
	slices.SortStableFunc(r.problems, func(a, b Problem) int { return cmp.Or(strings.Compare(b.File, a.File), a.Line-b.Line) })
	if len(r.problems) >= maxProblems {
		return append(r.problems, Problem{File: r.file.Path, Message: fmt.Sprintf("stopped after %d problems", maxProblems)})
	}
	return slices.Compact(r.problems)
}
