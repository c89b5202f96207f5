package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

// A console is a login to a bridge's console.
type console struct {
	web *http.Client
	url string // with no closing slash
}

// link returns a one-time link to a bridge's console.
func (s *setup) link(bridge *harness.Service) *url.URL {
	out := harness.New(s).Run("acpbridge", bridge.Env, "console", "--link")
	link, err := url.Parse(strings.TrimSpace(out.Stdout))
	if err != nil || out.Code != 0 {
		s.Fatalf("acpbridge console --link: %+v", out)
	}
	return link
}

func (s *setup) logIn(bridge *harness.Service) console {
	link := s.link(bridge)
	jar, err := cookiejar.New(nil)
	harness.Check(s, err)
	c := console{&http.Client{Transport: s.web.Transport, Jar: jar}, "http://" + link.Host}
	harness.Check(s, c.get(s.Context(), link.RequestURI(), new(bytes.Buffer)))
	return c
}

// open returns once a page has begun to arrive.
func (c console) open(ctx context.Context, path string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.url+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := c.web.Do(request)
	if err == nil && response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, fmt.Errorf("GET %s: %s", path, response.Status)
	}
	return response, err
}

// get reads a page, and looks for phrases in it.
func (c console) get(ctx context.Context, path string, page *bytes.Buffer, want ...string) error {
	response, err := c.open(ctx, path)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	page.Reset()
	if _, err := page.ReadFrom(response.Body); err != nil {
		return err
	}
	return contains(page.Bytes(), want...)
}

// awaitListed returns once the list has taken in every stored task.
func (c console) awaitListed(ctx context.Context) error {
	for page := new(bytes.Buffer); ; {
		if err := c.get(ctx, "/", page); err != nil || !bytes.Contains(page.Bytes(), []byte(`id="unlisted"`)) {
			return err
		}
	}
}

func conversationPath(contextID string) string {
	return "/conversation?agent=custom&context=" + contextID
}
