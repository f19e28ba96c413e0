package mcpserver

import (
	"context"
	"fmt"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
)

// A view says which part of a request's output a tool call wants.
type view struct {
	offset int64
	// filter is nil for the output as it came.
	filter *client.Filter
}

// viewOf checks a jq argument before anything is sent.
func viewOf(jq string, offset int64) (v view, err error) {
	if v.offset = offset; jq == "" {
		return v, nil
	}
	if v.filter, err = client.NewFilter(jq); err != nil {
		return v, fmt.Errorf("nothing was sent: jq is not a valid filter: %w", err)
	}
	return v, nil
}

// page gives the result as it stands, with one page of its output. Where a filter
// cannot be applied, that page is of the output as it came.
func (r *request) page(ctx context.Context, v view) action.Result {
	result := r.current()
	advise := func(advice string) { result.Recovery = strings.TrimSpace(result.Recovery + " " + advice) }
	if v.filter != nil && result.Status == action.Completed {
		narrowed, err := r.answer.Narrow(ctx, v.filter)
		if err == nil {
			defer narrowed.Close()
			return narrowed.Page(result, v.offset, pageSize)
		}
		advise(fmt.Sprintf("jq was not applied, since %v. request_wait can try another filter on the same answer.", err))
		return r.answer.Page(result, 0, pageSize)
	}
	result = r.answer.Page(result, v.offset, pageSize)
	if page := result.Response; v.offset == 0 && page != nil && page.NextOffset != 0 && strings.Contains(page.Headers["Content-Type"], "json") {
		advise(`This JSON is longer than a page. To get only what you need, call request_wait with a jq filter, such as "keys" or "map({id, name})".`)
	}
	return result
}
