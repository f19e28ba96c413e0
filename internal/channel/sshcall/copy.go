package sshcall

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"

	"example.com/yett/internal/action"
	"example.com/yett/internal/card"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/channel/filecopy"
)

// listedFiles is how many of an upload's files and folders a card names.
const listedFiles = 200

// planCopy adds to p what scp or rsync would do.
func planCopy(p *channel.Plan, r channel.Request, d *detail) error {
	c, what := d.copy, "files"
	switch {
	case c.Compressed:
		return errors.New("rsync would compress the files, which hides them from Yett's search for secrets: leave out -z and --compress-choice")
	case c.Tool == filecopy.Rsync:
		p.Conversation = true
	case !c.Upload && p.Action.Body != action.Body{}:
		return errors.New("the gateway answers `scp -f` itself: send no input")
	case !c.Upload || p.Action.Body.Streamed:
	case !r.Found(&d.upload):
		p.Inspect = func(_ context.Context, body io.Reader) (any, error) { return filecopy.List(body, listedFiles) }
	case d.upload.Files == 1 && d.upload.Entries == 1:
		what = d.upload.First[0].Path
	default:
		what = fmt.Sprintf("%d files", d.upload.Files)
	}
	paths := action.Clip(strings.Join(c.Paths, ", "), 200)
	if p.Sentence = "Copy " + paths + " from " + p.Credential.SSH.Host; c.Upload {
		p.Sentence = "Copy " + what + " to " + paths + " on " + p.Credential.SSH.Host
	}
	return nil
}

// copyBlocks take the place of a command's input on its card.
func copyBlocks(a action.Action, d *detail) (blocks []card.Block) {
	switch c := d.copy; {
	case c.Tool == filecopy.Rsync && c.Upload:
		blocks = append(blocks, card.Notice("rsync chooses the files as it runs, so they are not shown here. It may write anything under that path."))
	case c.Upload:
		var files []string
		for _, f := range d.upload.First {
			if strings.HasSuffix(f.Path, "/") {
				files = append(files, f.Path)
			} else {
				files = append(files, f.Path+" ("+humanize.IBytes(uint64(f.Size))+")")
			}
		}
		if more := d.upload.Entries - len(files); more > 0 {
			files = append(files, fmt.Sprintf("and %d more", more))
		}
		blocks = append(blocks, card.List("Files", card.Code, files), card.Body("Content", a.Body, card.ShowNone))
	}
	if d.copy.Deletes {
		blocks = append(blocks, card.Notice("It also deletes files on the host."))
	}
	return blocks
}

// upload plays an scp upload to the host, and reports whether that took all of it.
func (s *session) upload(records io.Reader, stderr io.Writer, out *outputs) (taken bool) {
	if records == nil {
		records = strings.NewReader("")
	}
	err := filecopy.Transfer{Source: records, Sink: s.Channel, SinkAcks: s.Channel}.Run()
	if refusal, ok := errors.AsType[filecopy.Refusal](err); ok {
		out.copy(stderr, strings.NewReader(string(refusal)+"\n"))
	} else if err != nil {
		out.abort(err)
	}
	_ = s.CloseWrite()
	_, _ = io.Copy(io.Discard, s.Channel)
	return err == nil
}

// download acknowledges what scp sends from the host, and passes it on. Taking the
// files apart lets each be searched as an archive, if it is one.
func (s *session) download(stdout io.Writer, out *outputs) {
	records, sent := io.Pipe()
	go func() {
		sent.CloseWithError(filecopy.Transfer{
			Source: s.Channel, SourceAcks: s.Channel, Sink: sent,
			Each: func(_ filecopy.File, content io.Reader) io.Reader { return out.mask.Archives(content) },
		}.Run())
	}()
	out.copy(stdout, records)
	_ = s.CloseWrite()
	_, _ = io.Copy(io.Discard, s.Channel)
}
