package activity

import (
	"context"
	"encoding/csv"
	"regexp"
	"strconv"
	"strings"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

// CSVHeader is the line that goes before those of CSVLine.
const CSVHeader = "record,time,event,outcome,kind,risk,agent,machine,requester,service,credential,action,name,approver,detail,session_id,request_id,grant\r\n"

// formula finds where a spreadsheet could start one. Some part cells at a
// semicolon, even within quotes.
var formula = regexp.MustCompile(`(^|;)([ "]*[=+\-@＝＋－＠])`)

// CSVLine is e as a line in which no cell is a formula or hides a character.
func CSVLine(e audit.Entry) string {
	shown := show(&e)
	cells := []string{
		strconv.FormatUint(e.Index, 10), e.Time.UTC().Format(time.RFC3339), string(e.Event), shown.Label, string(shown.Kind), string(e.Risk),
		e.Agent, e.Machine, e.Requester, e.Service, e.Credential, e.Action, e.Name, e.Approver, shown.Says, e.SessionID, e.RequestID, e.Grant,
	}
	for i, cell := range cells {
		cells[i] = formula.ReplaceAllString(action.Visible(cell), "$1'$2")
	}
	var line strings.Builder
	w := csv.NewWriter(&line)
	w.UseCRLF = true
	_ = w.WriteAll([][]string{cells}) // A Builder takes anything.
	return line.String()
}

// CSV is Page as text. The first page has the header.
func (r Reader) CSV(ctx context.Context, q wire.LogQuery) (wire.CSVPage, error) {
	page, err := r.Page(ctx, q)
	var text strings.Builder
	if q.From == 0 {
		text.WriteString(CSVHeader)
	}
	for _, e := range page.Entries {
		text.WriteString(CSVLine(e))
	}
	return wire.CSVPage{Text: text.String(), Next: page.Next}, err
}
