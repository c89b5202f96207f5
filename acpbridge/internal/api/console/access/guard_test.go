package access

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

func TestWhatPassesTheGuards(t *testing.T) {
	f := startLocal(t)
	b, other := f.signIn("phone"), f.signIn("laptop")
	const get, post = http.MethodGet, http.MethodPost
	for name, c := range map[string]struct {
		status       int
		method, path string
		headers      []string
	}{
		"a page":                     {200, get, "/", []string{b.cookie}},
		"a link in another app":      {200, get, "/approval?id=1", []string{b.cookie, "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document"}},
		"a tunnel's port":            {200, get, "/", []string{b.cookie, "Host: localhost:9000"}},
		"an action":                  {200, post, "/act", []string{b.cookie, b.key, "Origin: http://127.0.0.1:41244", "Content-Type: application/x-www-form-urlencoded"}},
		"a style sheet":              {200, get, "/static/base.css", nil},
		"the sign-in script":         {200, get, "/access/signin.js", nil},
		"no login":                   {401, get, "/", nil},
		"a post to an open path":     {401, post, "/static/base.css", nil},
		"the secret as a token":      {401, get, "/", []string{"Authorization: Bearer " + secretOf(b.cookie)}},
		"the key alone":              {401, post, "/act", []string{b.key}},
		"another login's secret":     {401, get, "/", []string{"Cookie: " + b.setCookie.Name + "=" + secretOf(other.cookie)}},
		"the cookie alone":           {403, post, "/act", []string{b.cookie}},
		"the cookie alone, deleting": {403, http.MethodDelete, "/act", []string{b.cookie}},
		"the cookie as the key":      {403, post, "/act", []string{b.cookie, keyHeader + ": " + secretOf(b.cookie)}},
		"another login's key":        {403, post, "/act", []string{b.cookie, other.key}},
		"a rebound name":             {403, get, "/", []string{b.cookie, "Host: rebound.example:41244"}},
		"a forwarded host":           {403, get, "/", []string{b.cookie, "Host: rebound.example", "X-Forwarded-Host: 127.0.0.1:41244"}},
		"a post from another port":   {403, post, "/act", []string{b.cookie, b.key, "Origin: http://127.0.0.1:3000"}},
		"a post from another scheme": {403, post, "/act", []string{b.cookie, b.key, "Origin: https://127.0.0.1:41244", "Sec-Fetch-Site: cross-site"}},
		"a frame":                    {403, get, "/", []string{b.cookie, "Sec-Fetch-Site: same-site", "Sec-Fetch-Dest: iframe"}},
	} {
		w := f.send(c.method, c.path, c.headers...)
		if w.Code != c.status || w.Code != http.StatusOK && strings.Contains(w.Body.String(), "console:") {
			t.Errorf("%s: status %d, want %d: %s", name, w.Code, c.status, w.Body)
		}
		if policy := w.Header().Get("Content-Security-Policy"); !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s: the policy is %q", name, policy)
		}
	}
	if actor := f.send(get, "/", b.cookie).Body.String(); actor != "console:phone ("+b.id+")" {
		t.Errorf("the actor is %q", actor)
	}
}

func TestALargeBodyIsRefusedUnread(t *testing.T) {
	f := startLocal(t)
	r, w := httptest.NewRequest(http.MethodPost, localURL+"act", strings.NewReader("a=b")), httptest.NewRecorder()
	r.ContentLength = maxBodyBytes + 1
	if f.handler.ServeHTTP(w, r); w.Code != http.StatusRequestEntityTooLarge {
		t.Errorf("status %d", w.Code)
	}
}

func TestTheCookieFollowsTheURLAndNoForwardedHeader(t *testing.T) {
	plain := startLocal(t).signIn("", "X-Forwarded-Proto: https").setCookie
	if plain.Secure || !plain.HttpOnly || plain.SameSite != http.SameSiteLaxMode {
		t.Errorf("on loopback the cookie is %v", plain)
	}
	f := start(t, "https://console.example/", Folder(t.TempDir()))
	const rewritten = "Host: 127.0.0.1:41244"
	b := f.signIn("", rewritten)
	if !b.setCookie.Secure || !strings.HasPrefix(b.setCookie.Name, "__Host-") || b.setCookie.Path != "/" {
		t.Errorf("behind a proxy the cookie is %v", b.setCookie)
	}
	f.want(http.StatusOK, http.MethodPost, "/act", b.cookie, b.key, rewritten, "Origin: https://console.example")
	f.want(http.StatusForbidden, http.MethodPost, "/act", b.cookie, b.key, rewritten, "Origin: https://www.console.example")
	f.want(http.StatusUnauthorized, http.MethodGet, "/", strings.Replace(b.cookie, "__Host-", "", 1))
}

func TestStrangersCannotFloodTheLogOrHideALoginsRefusal(t *testing.T) {
	f := startLocal(t)
	b := f.signIn("phone")
	for range 2 * refusalsPerHour {
		f.send(http.MethodGet, "/")
	}
	f.send(http.MethodPost, "/act", b.cookie)
	refusals := eventsOf[telemetry.ConsoleRefused](f)
	if len(refusals) != refusalsPerHour+1 || refusals[refusalsPerHour].Actor != "console:phone ("+b.id+")" {
		t.Errorf("%d refusals, the last %+v", len(refusals), refusals[len(refusals)-1])
	}
}
