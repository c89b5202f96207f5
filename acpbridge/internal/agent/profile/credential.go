package profile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/confine/egress"
)

// A credential reaches the model in one of two ways. An API key is routed: the agent gets
// a placeholder and the gateway's address. A login that the agent's own program must renew
// or sign with is lent: the agent gets the login, and may connect to its vendor.

// Metered reports whether every model request passes the gateway.
func (s *Setup) Metered() bool { return len(s.Routes) > 0 && !s.direct }

// route has the gateway send requests to base with the header, and returns the address for the agent.
func (s *Setup) route(h *Host, name string, api egress.API, base string, header http.Header) (string, error) {
	return s.routeWith(h, name, api, base, header, nil)
}

// routeWith also calls sign, unless it is nil, to complete the header of each request.
func (s *Setup) routeWith(h *Host, name string, api egress.API, base string, header http.Header, sign func(context.Context, http.Header) error) (string, error) {
	upstream, err := url.Parse(base)
	if err != nil || upstream.Host == "" || upstream.Scheme != "http" && upstream.Scheme != "https" {
		return "", fmt.Errorf("the base URL of the model provider %q is no http or https URL; mend it", name) // which may hold a key
	}
	if user := upstream.User; user != nil && header.Get("Authorization") == "" {
		password, _ := user.Password()
		(&http.Request{Header: header}).SetBasicAuth(user.Username(), password)
	}
	upstream.User = nil
	for _, values := range header {
		s.Keys = append(s.Keys, strings.TrimPrefix(values[0], "Bearer "))
	}
	name = url.PathEscape(strings.ReplaceAll(name, "/", "-"))
	s.Routes = append(s.Routes, egress.Route{Name: name, API: api, Upstream: upstream, Credential: func(ctx context.Context) (http.Header, error) {
		header := header.Clone()
		if sign == nil {
			return header, nil
		}
		return header, sign(ctx, header)
	}})
	return h.Gateway + "/" + name, nil
}

// setKey puts a key, if there is one, where the API looks for it.
func setKey(header http.Header, api egress.API, key string) http.Header {
	switch {
	case key == "":
	case api == egress.Anthropic:
		header.Set("X-Api-Key", key)
	case api == egress.Gemini:
		header.Set("X-Goog-Api-Key", key)
	default:
		header.Set("Authorization", "Bearer "+key)
	}
	return header
}

// addHeaders adds a table of names and values from an agent's settings.
func addHeaders(header http.Header, table object) http.Header {
	for name, value := range table {
		if text, _ := value.(string); text != "" {
			header.Set(name, text)
		}
	}
	return header
}

// lend says that the agent holds the credential itself, and where it uses it. Each
// address is a host or a URL, and may be empty.
func (s *Setup) lend(kind string, addresses ...string) {
	s.Credential, s.Lent, s.direct = kind, true, true
	for _, address := range addresses {
		if parsed, err := url.Parse(address); err == nil && parsed.Host != "" {
			address = parsed.Host
		}
		// "open" and "packages" would be taken for more than a host.
		if _, err := egress.ParseHosts(address); err == nil && strings.ContainsAny(address, ".:") && !strings.ContainsAny(address, "*,/ ") {
			s.Hosts = append(s.Hosts, address)
		}
	}
}

// withoutRoute is for a provider that the gateway cannot serve. The agent may go there
// itself only if the operator has handed it the key, and let it out.
func (s *Setup) withoutRoute(h *Host, key, why string) error {
	passed := key == "" || slices.ContainsFunc(h.PassEnv, func(name string) bool { return h.Env[name] == key })
	if !passed || h.ModelOnly {
		return fmt.Errorf("%s, so the bridge cannot keep the key from the agent; to hand it over, "+
			"put it in a variable that ACP_PASS_ENV names, and name the provider's host in ACP_NETWORK", why)
	}
	s.direct = true
	return nil
}

// keyCommand returns a function that runs the operator's command for a key, outside the
// sandbox and the workspace, and reuses its answer for a time.
func keyCommand(h *Host, env map[string]string, reuse time.Duration, argv ...string) func(context.Context) (string, error) {
	var (
		mu    sync.Mutex
		key   string
		until time.Time
	)
	return func(ctx context.Context) (string, error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Now().Before(until) {
			return key, nil
		}
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		cmd := exec.CommandContext(ctx, "/usr/bin/env", argv...) // which searches the PATH of env
		cmd.Dir, cmd.WaitDelay = h.Home, time.Second
		for name, value := range env {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
		out, err := cmd.Output()
		if key = string(bytes.TrimSpace(out)); err != nil || key == "" || strings.ContainsAny(key, "\r\n") {
			// The agent reads this, so it quotes nothing that the command printed.
			return "", fmt.Errorf("the operator's command for the key failed: %w", cmp.Or(err, errors.New("it printed no single line")))
		}
		until = time.Now().Add(reuse)
		return key, nil
	}
}
