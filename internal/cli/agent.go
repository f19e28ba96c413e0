package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/agent/mcpserver"
	"example.com/yett/internal/channel/builtin"
	"example.com/yett/internal/channel/httpcall"
	"example.com/yett/internal/wire"
)

func mcpCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "mcp", Short: "Serve Yett's tools to an MCP client, on standard input and output", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.agentClient()
			if err != nil {
				return err
			}
			return mcpserver.Serve(cmd.Context(), c, version(), &mcp.StdioTransport{}, builtin.Tools())
		},
	}
}

func httpCommand(a *app) *cobra.Command {
	var call client.Call
	var headers, data []string
	var include bool
	cmd := &cobra.Command{
		Use: "http METHOD URL", Short: "Make one HTTP call with a held credential", Args: cobra.ExactArgs(2),
		Long:    "Make one HTTP call with a held credential, and print its body. The exit status is 0\nif the target answered, with whatever code.",
		Example: "  yett http GET https://api.github.com/user\n  yett http POST https://api.example.com/v1/notes -H 'Content-Type: application/json' -d @note.json",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			call.Action = action.Action{Channel: action.HTTP, Operation: args[0], Target: args[1], Header: http.Header{}}
			for _, header := range headers {
				name, value, ok := strings.Cut(header, ":")
				if !ok {
					return usagef("a header is written as 'Name: value'")
				}
				call.Action.Header.Add(name, strings.Trim(value, " \t"))
			}
			if len(data) > 1 {
				return usagef("-d is the whole body, so give it once: join a form's fields with &")
			}
			body := strings.Join(data, "")
			if path, fromFile := strings.CutPrefix(body, "@"); !fromFile {
				call.Content = []byte(body)
				httpcall.LabelJSON(call.Action.Header, call.Content)
			} else if err := a.readBody(&call, path); err != nil {
				return err
			}
			call.Head = func(head wire.Head) error {
				if include {
					out := forTerminal(a.stdout)
					fmt.Fprintf(out, "HTTP %d\r\n", head.StatusCode)
					defer fmt.Fprint(out, "\r\n")
					return head.Header.Write(out)
				}
				if head.StatusCode >= http.StatusMultipleChoices {
					a.note("The target answered %d %s.", head.StatusCode, http.StatusText(head.StatusCode))
				}
				return nil
			}
			return a.act(cmd.Context(), call)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&headers, "header", "H", nil, "send a `HEADER`, as 'Name: value'")
	flags.StringArrayVarP(&data, "data", "d", nil, "send a `BODY`: text (JSON gets its Content-Type), @FILE, or @- for standard input")
	flags.BoolVarP(&include, "include", "i", false, "print the status and headers too")
	flags.StringVar(&call.Purpose, "purpose", "", "tell the approver why, in one `SENTENCE`")
	return cmd
}

func sshCommand(a *app) *cobra.Command {
	var call client.Call
	var noStdin bool
	cmd := &cobra.Command{
		Use: "ssh [flags] NAME COMMAND...", Short: "Run one SSH command with a held key", Args: cobra.MinimumNArgs(2),
		Long: "Run one command on the host of the SSH credential NAME, and exit with its status.\nStandard input is sent unless it is a terminal. Yett's own flags go before COMMAND.",
		RunE: func(cmd *cobra.Command, args []string) error {
			// Flags may follow NAME too, as they may with ssh itself.
			err := cmd.Flags().Parse(args[1:])
			if cmd.Flags().Changed("help") {
				return cmd.Help()
			} else if err != nil || cmd.Flags().NArg() == 0 {
				return usageError{cmp.Or(err, errors.New("there is no command to run"))}
			}
			if call.Timeout < 0 {
				return usagef("--timeout cannot be negative")
			}
			call.Action = action.Action{Channel: action.SSH, Target: args[0], Operation: strings.Join(cmd.Flags().Args(), " ")}
			if !noStdin {
				if err := a.readBody(&call, "-"); err != nil {
					return err
				}
			}
			return a.act(cmd.Context(), call)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.BoolVarP(&noStdin, "no-stdin", "n", false, "send no standard input")
	flags.DurationVar(&call.Timeout, "timeout", 0, "stop the command this long after it starts")
	flags.StringVar(&call.Purpose, "purpose", "", "tell the approver why, in one `SENTENCE`")
	return cmd
}

// readBody gives call the named file as its body. The file stays open until the
// command exits.
func (a *app) readBody(call *client.Call, path string) error {
	file, err := a.open(path)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return fmt.Errorf("%s is a directory: a body comes from a file", file.Name())
	case info.Mode().IsRegular() && info.Size() <= wire.MaxInline:
		call.Content, err = io.ReadAll(file)
	case info.Mode().IsRegular():
		// A script may have read the start of its standard input.
		var read int64
		read, err = file.Seek(0, io.SeekCurrent)
		call.Body, call.Length = file, max(info.Size()-read, 0)
	case info.Mode()&fs.ModeCharDevice == 0 || call.Action.Channel == action.HTTP:
		call.Body, call.Length = file, -1
	}
	return err
}

// agentClient gives the way into the session of the `yett run` that this process is
// under, or else this home's gateway.
func (a *app) agentClient() (*client.Client, error) {
	if c := client.OfRun(); c != nil {
		return c, nil
	}
	return a.client()
}

// act makes one call. Its output streams, or under --json goes into the result.
func (a *app) act(ctx context.Context, call client.Call) error {
	c, err := a.agentClient()
	if err != nil {
		return err
	}
	session := c.Session(wire.OneCall, 0)
	defer session.Close()
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()

	var answer client.Answer
	if call.Out, call.Stderr = forTerminal(a.stdout), forTerminal(a.stderr); a.json {
		answer.Collect(&call)
	}
	silence := time.AfterFunc(5*time.Second, func() {
		if call.Length < 0 && call.Action.Channel == action.SSH {
			a.note("Waiting for the end of standard input. If there is none, use -n.")
		}
	})
	defer silence.Stop()
	call.Progress = func(r action.Result) {
		if silence.Stop(); r.Status == action.PathUnavailable {
			a.note("%s", r.Recovery)
		} else if r.ApprovalURL != "" && r.Reason == "" && !a.json {
			a.note("Waiting for approval: %s\nor in another terminal: yett approve %s", r.ApprovalURL, r.RequestID)
		}
	}
	result := session.Do(ctx, call)
	endLine(call.Out)

	switch {
	case a.json:
		err = writeJSON(a.stdout, answer.Page(result, 0, 2*client.MaxAnswer))
	case result.Status != action.Completed:
		return errors.New(result.Summary())
	case result.Recovery != "":
		a.note("%s", result.Recovery)
	}
	if result.Status != action.Completed {
		return cmp.Or(err, error(exitStatus(1)))
	}
	if code := result.Response.ExitCode; code != nil && *code != 0 && !a.json {
		return exitStatus(*code)
	}
	return err
}

// forTerminal keeps a target's output from acting on a terminal. Pipes and
// files get the bytes as they came.
func forTerminal(w io.Writer) io.Writer {
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return &visibleWriter{to: w}
	}
	return w
}

type visibleWriter struct {
	to io.Writer
	// held is the start of a character or line end that the next write completes.
	held []byte
	// midLine says that the last write did not end a line.
	midLine bool
}

func (w *visibleWriter) Write(p []byte) (int, error) {
	text := slices.Concat(w.held, p)
	whole := len(text)
	for back := 1; back < utf8.UTFMax && back <= len(text); back++ {
		if tail := text[len(text)-back:]; string(tail) == "\r" || utf8.RuneStart(tail[0]) && !utf8.FullRune(tail) {
			whole -= back
			break
		}
	}
	if len(p) > 0 {
		w.midLine = p[len(p)-1] != '\n'
	}
	w.held = bytes.Clone(text[whole:])
	_, err := io.WriteString(w.to, action.VisibleLines(strings.ReplaceAll(string(text[:whole]), "\r\n", "\n")))
	return len(p), err
}

// endLine keeps the shell's prompt off the last line of a target's output.
func endLine(w io.Writer) {
	if terminal, ok := w.(*visibleWriter); ok && terminal.midLine {
		fmt.Fprintln(terminal)
	}
}
