package main

import (
	"bufio"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"time"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

// consoleOpenFor ends a demo that has been forgotten.
const consoleOpenFor = 30 * time.Minute

func (d *demo) consoleLink() string {
	return strings.TrimSpace(d.fixture.Run("acpbridge", d.bridge.Env, "console", "--link").Stdout)
}

func (d *demo) console() {
	d.Title("6. The console shows all of it")
	jar, err := cookiejar.New(nil)
	harness.Check(d.T, err)
	browser := &http.Client{Jar: jar, Timeout: time.Minute}
	response, err := browser.Get(d.consoleLink())
	harness.Check(d.T, err)
	harness.Check(d.T, response.Body.Close())
	page := *response.Request.URL
	page.Path, page.RawQuery = "/conversation", url.Values{"agent": {"custom"}, "context": {d.first.ContextID}}.Encode()
	response, err = browser.Get(page.String())
	harness.Check(d.T, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	harness.Check(d.T, err)
	d.Check("the conversation is there, with its tool calls", strings.Contains(string(text), request) && strings.Contains(string(text), "Read every file"))

	if d.Keyboard == nil {
		d.Note("In a terminal, the demo waits here and gives you a link to the console.")
		return
	}
	d.Note("Open this link, which works once:")
	d.Link(d.consoleLink())
	d.Ask("Press Enter to end the demo.")
	pressed := make(chan struct{})
	go func() {
		defer close(pressed)
		_, _ = bufio.NewReader(d.Keyboard).ReadString('\n') // a closed input ends it too
	}()
	select {
	case <-pressed:
	case <-time.After(consoleOpenFor):
	case <-d.T.Context().Done():
	}
}
