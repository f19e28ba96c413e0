package service

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"example.com/yett/internal/action"
	"example.com/yett/internal/service/ical"
	"example.com/yett/internal/yamlfile"
)

const (
	maxFileSize = 1 << 20
	// maxExpanded bounds a file's text once its aliases are followed.
	maxExpanded = 4 * maxFileSize
	// maxCalendars bounds the calendars of one file, taken together.
	maxCalendars = 2 * ical.MaxSize
)

// Load reads a service file and the calendar files that it names. The File is
// fit for use only if there are no Problems.
func Load(path string) (File, []Problem) {
	data, err := readFile(path, maxFileSize)
	if err != nil {
		return File{}, []Problem{{File: path, Message: err.Error()}}
	}
	return parse(path, data, func(name string) ([]byte, error) { return readFile(name, ical.MaxSize) })
}

func readFile(path string, limit int64) (data []byte, err error) {
	f, err := os.Open(path)
	if err == nil {
		defer f.Close()
		data, err = io.ReadAll(io.LimitReader(f, limit+1))
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathErr.Err
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("the file is larger than %d MiB", limit>>20)
	}
	return data, err
}

// A loader turns YAML into a File. It reports mistakes of form; those of
// meaning are left to the checks that Bind shares.
type loader struct {
	report
	readCalendar func(path string) ([]byte, error)
	expanded     int
	calendars    int
}

func parse(path string, data []byte, readCalendar func(string) ([]byte, error)) (File, []Problem) {
	l := &loader{report: report{file: File{Path: path, Lines: map[place]int{}}}, readCalendar: readCalendar}
	data, fenceLine := yamlfile.Clean(data)
	if fenceLine > 0 {
		return File{}, []Problem{{path, fenceLine, yamlfile.FenceProblem}}
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			l.syntax(err)
			break
		}
		if l.document(document.Content[0]); l.expanded > maxExpanded {
			return File{}, []Problem{{path, document.Line, fmt.Sprintf("aliases expand the file to more than %d MiB", maxExpanded>>20)}}
		}
	}
	l.check()
	return l.file, l.sorted()
}

var (
	yamlError     = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
	unplacedError = regexp.MustCompile(`anchor|UTF-|Unicode|surrogate|control characters`)
)

func (l *loader) syntax(err error) {
	line, message := 0, err.Error()
	if parts := yamlError.FindStringSubmatch(message); parts != nil {
		line, _ = strconv.Atoi(parts[1])
		message = parts[2]
	}
	if line == 0 && !unplacedError.MatchString(message) {
		line = 1 // which the parser leaves unsaid
	}
	l.atLine(line, "this is not valid YAML: %s; indent with spaces, and put patterns in quotes", message)
}

func (l *loader) document(n *yaml.Node) {
	has := func(key string) bool {
		for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
			if strings.EqualFold(n.Content[i].Value, key) {
				return true
			}
		}
		return false
	}
	switch {
	case isNull(n):
	case has("service") && has("role"):
		l.atLine(n.Line, "a document is one service or one role; put a line of --- between them")
	case has("service"):
		l.service(n)
	case has("role"):
		l.role(n)
	default:
		l.atLine(n.Line, `a document needs the key "service" or "role"`)
	}
}

func (l *loader) service(n *yaml.Node) {
	s, at := new(Service), servicePlace(len(l.file.Services))
	l.file.Services, l.file.Lines[at] = append(l.file.Services, s), n.Line
	var details *yaml.Node
	l.fields(n, at, fields{
		"service":          l.into(&s.Name),
		"team":             l.into(&s.Team),
		"active_owner":     l.into(&s.ActiveOwner),
		"backup_owner":     l.into(&s.BackupOwner),
		"escalation":       l.into(&s.Escalation),
		"credentials":      func(n *yaml.Node, at place) { s.Credentials = l.list(n, at) },
		"require_purpose":  func(n *yaml.Node, _ place) { s.RequirePurpose = l.boolean(n) },
		"approval_timeout": func(n *yaml.Node, _ place) { s.ApprovalTimeout = l.duration(n) },
		"actions":          func(n *yaml.Node, _ place) { details = n },
		"approval_rules": func(n *yaml.Node, at place) {
			for key, value := range l.pairs(n) {
				l.file.Lines[at.in(key.Value)] = key.Line
				s.Actions = append(s.Actions, Action{Name: key.Value, Rule: action.Rule(l.word(value))})
			}
		},
	})
	byName := map[string]*Action{}
	for i := range s.Actions {
		byName[s.Actions[i].Name] = &s.Actions[i]
	}
	for key, value := range l.pairs(details) {
		a := byName[key.Value]
		if a == nil {
			l.atLine(key.Line, "the action %.80q has no rule; add it to approval_rules", key.Value)
			a = new(Action)
		}
		l.file.Lines[at.in("actions", key.Value)] = key.Line
		l.fields(value, at.in("actions", key.Value), fields{
			"match":    func(n *yaml.Node, at place) { a.Match = l.list(n, at) },
			"risk":     func(n *yaml.Node, _ place) { a.Risk = action.Risk(l.word(n)) },
			"confirm":  func(n *yaml.Node, _ place) { a.Confirm = action.Confirm(l.word(n)) },
			"impact":   l.into(&a.Impact),
			"rollback": l.into(&a.Rollback),
		})
	}
}

func (l *loader) role(n *yaml.Node) {
	r, at := new(Role), rolePlace(len(l.file.Roles))
	l.file.Roles, l.file.Lines[at] = append(l.file.Roles, r), n.Line
	before := len(l.problems)
	var file string
	l.fields(n, at, fields{
		"role":      l.into(&r.Name),
		"person":    func(n *yaml.Node, _ place) { r.Person = l.word(n) },
		"time_zone": l.into(&r.TimeZone),
		"calendar": func(n *yaml.Node, at place) {
			if n.Kind == yaml.MappingNode {
				l.fields(n, at, fields{"credential": l.into(&r.Feed)})
			} else {
				file = l.text(n)
			}
		},
		"pagerduty": func(n *yaml.Node, at place) {
			p := new(PagerDuty)
			r.PagerDuty = p
			l.fields(n, at, fields{"schedule": l.into(&p.Schedule), "credential": l.into(&p.Credential), "url": l.into(&p.URL)})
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
	if _, err := ical.Parse(data, zone); err != nil {
		mistake, _ := errors.AsType[*ical.Error](err)
		l.problems = append(l.problems, Problem{path, mistake.Line, mistake.Message})
		return ""
	}
	return ical.Text(data)
}

func (l *loader) boolean(n *yaml.Node) bool {
	word := l.word(n)
	yes := slices.Contains([]string{"true", "yes", "on"}, word)
	if !yes && !slices.Contains([]string{"false", "no", "off"}, word) {
		l.atLine(n.Line, "expected true or false")
	}
	return yes
}

func (l *loader) duration(n *yaml.Node) time.Duration {
	d, err := time.ParseDuration(l.word(n))
	if err != nil || d == 0 {
		l.atLine(n.Line, "expected a length of time, such as 90s or 5m")
	}
	return d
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
