package httpcall

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/secret/mask"
)

// The limits on fetching a feed.
const (
	MaxFeed      = 8 << 20
	FeedTimeout  = time.Minute
	maxRedirects = 5
)

// Fetch returns the document at the secret URL of a feed. Unlike Do it follows
// redirects, which carry no secret but their own. The document is masked, and no
// error shows more of the URL than its host.
func (c *Client) Fetch(ctx context.Context, secretURL credential.Secret, ca string) (_ []byte, err error) {
	u, err := secretURL.FeedURL()
	if err != nil {
		return nil, err
	}
	masker := mask.NewIndex([]mask.Secret{{Text: string(secretURL), Wrapper: true}, {Text: u.RequestURI(), Wrapper: true}}).Masker()
	defer func() { err = masker.Error(err) }()
	ctx, cancel := context.WithTimeout(ctx, FeedTimeout)
	defer cancel()
	for range maxRedirects + 1 {
		answer, err := c.pools.send(trust{ca: ca}, newRequest(ctx, http.MethodGet, u, nil), new(requestBody))
		if err != nil {
			return nil, err
		}
		if answer.StatusCode/100 != 3 {
			document, err := readFeed(answer)
			return masker.Stream().Next(document, true), err
		}
		_ = answer.Body.Close()
		if u, err = redirected(u, answer); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("the feed redirects more than %d times", maxRedirects)
}

func redirected(from *url.URL, answer *http.Response) (*url.URL, error) {
	to, err := answer.Location()
	if err != nil || !strings.EqualFold(to.Scheme, "https") && to.Scheme != from.Scheme {
		return nil, errors.New("the feed redirects to something other than an HTTPS URL")
	}
	return credential.ParseURL(to.String())
}

func readFeed(answer *http.Response) ([]byte, error) {
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the feed answered %d: check that its URL is still valid", answer.StatusCode)
	}
	steps, err := decodersFor(answer.Header)
	if err != nil {
		return nil, fmt.Errorf("the feed answered %w", err)
	}
	document, err := io.ReadAll(io.LimitReader(newInflater(answer.Body, steps...), MaxFeed+1))
	if err != nil {
		return nil, fmt.Errorf("reading the feed: %w", err)
	}
	if len(document) > MaxFeed {
		return nil, fmt.Errorf("the feed is larger than %d MiB: use one that covers less time", MaxFeed>>20)
	}
	return document, nil
}
