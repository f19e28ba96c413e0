package filecopy

import (
	"errors"
	"reflect"
	"strings"
	"testing"
)

func TestRecognise(t *testing.T) {
	for command, want := range map[string]*Copy{
		`scp -r -p -d -t /srv/my\ app`:                            {Tool: SCP, Upload: true, Paths: []string{"/srv/my app"}},
		`scp -f -- -logs/*.{log,gz}`:                              {Tool: SCP, Paths: []string{"-logs/*.{log,gz}"}},
		`rsync --server -logDtpre.iLsfxCIvu --delete . /srv/app/`: {Tool: Rsync, Upload: true, Paths: []string{"/srv/app/"}, Deletes: true},
		`sudo rsync --server --sender -vze.LsfxCIvu . a b\;c`:     {Tool: Rsync, Paths: []string{"a", "b;c"}, Compressed: true},
		`rsync --server -e.LsfxCIvu . .`:                          {Tool: Rsync, Upload: true, Paths: []string{"."}},

		`scp -t x; sh`: nil, `scp -t $(sh)`: nil, "scp -t x\nsh": nil, "scp -t x\\\nsh": nil, `scp -S sh -t x`: nil, `scp a host:b`: nil,
		`rsync --server -e.L . x | sh`: nil, `/tmp/rsync --server -e.L . x`: nil, `rsync --server -se.L . x`: nil, `rsync --server -e.L . x --daemon`: nil,
	} {
		if got := Recognise(command); !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v", command, got)
		}
	}
	for path, want := range map[string]string{`my file;$(x)'é`: `my file;$(x)'é`, `~/a\ b/*`: `~/a b/*`, `a\`: `a\`} {
		if got := Recognise("scp -t " + Escape(path)); got == nil || got.Paths[0] != want {
			t.Errorf("%q: got %+v", path, got)
		}
	}
}

const upload = "D0755 0 app\nT1 0 1 0\nC0644 12 notes\nC0644 1 x\n!\x00\x00\x01scp: gone\nE\nC0600 0 empty\n\x00"

func TestList(t *testing.T) {
	want := Listing{First: []File{{"app/", 0}, {"app/notes", 12}}, Entries: 3, Files: 2}
	if got, err := List(strings.NewReader(upload), 2); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, bad := range []string{
		"hello\n", "E\n", "D0755 0 ..\n", "C0644 1 a/b\nx\x00", "C0644 5 short\nx", "C0644 1 a\nx\x01scp: read error\n", "C0644 1 " + strings.Repeat("a", maxRecord),
		strings.Repeat("D0755 0 d\n", maxDepth+2),
	} {
		if _, err := List(strings.NewReader(bad), 2); err == nil {
			t.Errorf("%.30q was taken", bad)
		}
	}
}

func TestARefusedFilesContentIsNeverSent(t *testing.T) {
	var sent strings.Builder
	err := Transfer{Source: strings.NewReader(upload), Sink: &sent, SinkAcks: strings.NewReader("\x00\x00\x00\x01scp: app/notes: Is a directory\n")}.Run()
	if !errors.Is(err, Refusal("scp: app/notes: Is a directory")) || !strings.HasSuffix(sent.String(), " notes\n") {
		t.Errorf("sent %q, and got %v", &sent, err)
	}
}
