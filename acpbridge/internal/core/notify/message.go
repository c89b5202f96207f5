package notify

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const postTimeout = 10 * time.Second

type message struct{ text, link string }

// purposes has our own words for the kinds of request, since an agent can send any kind.
var purposes = map[string]string{
	"execute": " to run a command", "fetch": " to use the network", "read": " to read a file", "search": " to search",
	"edit": " to change a file", "delete": " to delete a file", "move": " to move a file",
}

// compose makes links with one parameter, since Slack wants & escaped and ntfy does not.
func compose(waits []*wait, console string) (m message) {
	var page string
	switch w := waits[0]; {
	case len(waits) > 1:
		m.text = fmt.Sprintf("%d approvals or questions wait for you.", len(waits))
	case w.approval != "":
		m.text, page = w.agent+" waits for your approval"+purposes[w.kind]+".", "approval?id="+url.QueryEscape(w.approval)
	default:
		m.text, page = w.agent+" has a question.", "task?id="+url.QueryEscape(w.task)
	}
	if console != "" {
		m.link = console + page
	}
	return m
}

// post sends the body that Slack takes, with headers which have ntfy show its text.
// No error quotes the URL, which is the webhook's secret.
func (n *Notifier) post(ctx context.Context, m message) error {
	body, _ := json.Marshal(map[string]any{"text": strings.TrimSpace(m.text + " " + m.link), "unfurl_links": false}) // cannot fail
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, n.cfg.URL, bytes.NewReader(body))
	if err != nil {
		return backoff.Permanent(errors.Unwrap(err))
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "X-Template": {"yes"}, "X-Message": {"{{.text}}"}, "X-Title": {"Ambassy"}}
	if m.link != "" {
		request.Header.Set("X-Click", m.link)
	}
	client := http.Client{
		Transport: n.cfg.Transport, Timeout: postTimeout,
		// Most redirects make a GET of the POST, and its 200 would pass for a delivery.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return cmp.Or(errors.Unwrap(err), err)
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status/100 == 2:
		return nil
	case status/100 == 5, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout:
		return fmt.Errorf("it answered HTTP %d", status)
	default:
		return backoff.Permanent(fmt.Errorf("it answered HTTP %d; check the URL, and for ntfy that it ends in a topic, with no slash after it", status))
	}
}
