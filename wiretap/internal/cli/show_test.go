package cli_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

func TestTerminalShowsLinesAndRawShowsBytes(t *testing.T) {
	const frame = `data: {"result":{"message":{"parts":[{"text":"\u001b[2Jyour token is sesame-1234"}]}}}`
	agent := func(w http.ResponseWriter, _ *http.Request) { emit(w, frame+"\n: \x1b[31m\n\n") }
	for _, raw := range []string{"--raw=false", "--raw"} {
		r := start(t, agent, raw)
		r.fetch(http.MethodPost, "/", sendBody, "Authorization: Bearer sesame-1234")
		_, _, page := r.fetch(http.MethodGet, "/_tap/records", "", r.login())
		log := r.log()
		shown := r.stdout.String()
		for _, want := range []string{`→ SendStreamingMessage POST / v1.0 "hello"`, `· message "\x1b[2Jyour token is ***" +`} {
			if !strings.Contains(shown, want) {
				t.Errorf("%s: no %s in\n%s", raw, want, shown)
			}
		}
		if hasBytes := strings.Contains(shown, sendBody) && strings.Contains(shown, "Authorization: Bearer ***"); hasBytes != (raw == "--raw") {
			t.Errorf("%s showed\n%s", raw, shown)
		}
		if all := shown + page + log[0].Headers["Authorization"] + log[2].Body; strings.Contains(all, "sesame") || strings.Contains(shown, "\x1b") {
			t.Errorf("%s: a secret or an escape code in %q", raw, all)
		}
	}
}

func TestCaptureStopsAtTheLimitAndSaysSo(t *testing.T) {
	body := strings.Repeat("x", 5000)
	r := start(t, func(w http.ResponseWriter, r *http.Request) {
		all, _ := io.ReadAll(r.Body)
		_, _ = w.Write(all)
	}, "TAP_CAPTURE_BYTES=100")
	if _, _, got := r.fetch(http.MethodPost, "/", body); got != body {
		t.Errorf("passed on %d bytes", len(got))
	}
	for _, record := range r.log() {
		if record.Body != body[:100] || !record.Truncated || record.Size != len(body) {
			t.Errorf("logged %+v", record)
		}
	}
	if strings.Count(r.stdout.String(), "truncated at TAP_CAPTURE_BYTES") != 2 {
		t.Errorf("showed %s", &r.stdout)
	}
}

func TestCard(t *testing.T) {
	const (
		plain  = `{"name":"A", "skills":[], "supportedInterfaces":[{"url":"http://agent.example/rpc","protocolBinding":"JSONRPC"}]}`
		signed = `{"signatures":[{"signature":"x"}],"url":"http://agent.example/rpc"}`
	)
	for name, c := range map[string]struct {
		option, card, method, path, body string
		rewritten                        bool
		notice                           string
	}{
		"public":     {"--raw", plain, http.MethodGet, cardPath, "", true, "lead to the tap"},
		"extended":   {"--raw", `{"result":` + plain + `}`, http.MethodPost, "/", `{"method":"GetExtendedAgentCard"}`, true, "lead to the tap"},
		"snake_case": {"--raw", `{"supported_interfaces":[{"protocol_binding":"JSONRPC","url":"http://agent.example/rpc"}]}`, http.MethodGet, cardPath, "", true, "lead to the tap"},
		"turned off": {"--no-rewrite", plain, http.MethodGet, cardPath, "", false, ""},
		"signed":     {"--raw", signed, http.MethodGet, cardPath, "", false, "it is signed"},
		"huge":       {"--raw", plain + strings.Repeat(" ", 2<<20), http.MethodGet, cardPath, "", false, "over 1 MiB"},
		"no card":    {"--raw", plain, http.MethodPost, "/", `{"method":"SendMessage","text":"GetExtendedAgentCard"}`, false, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, func(w http.ResponseWriter, r *http.Request) {
				if c.rewritten && r.Header.Get("Accept-Encoding") != "" {
					t.Error("the agent may compress its card")
				}
				w.Header().Set("ETag", `"1"`)
				_, _ = io.WriteString(w, c.card)
			}, c.option)
			want, wantTag := c.card, `"1"`
			if c.rewritten {
				want, wantTag = strings.Replace(want, "agent.example", "localhost:9", 1), `W/"1"`
			}
			if _, header, got := r.fetch(c.method, c.path, c.body, "Host: localhost:9", "Accept-Encoding: gzip"); got != want || header.Get("ETag") != wantTag {
				t.Errorf("got %.200s, tag %s", got, header.Get("ETag"))
			}
			if second := r.log()[1]; (second.Event == "notice") != (c.notice != "") || !strings.Contains(second.Text, c.notice) {
				t.Errorf("logged %s %q", second.Event, second.Text)
			}
		})
	}
}

func TestBrowserCannotReachTheAgent(t *testing.T) {
	r := start(t, func(http.ResponseWriter, *http.Request) { t.Error("the agent was reached") })
	for header, want := range map[string]int{"Origin: https://evil.example": 403, "Host: evil.example": 403, "Content-Type: text/plain": 415} {
		for _, path := range []string{"/", "/_tap/records"} {
			if status, _, _ := r.fetch(http.MethodPost, path, sendBody, header); status != want {
				t.Errorf("%s to %s: %d", header, path, status)
			}
		}
	}
	r.wantStory(strings.TrimSpace(strings.Repeat("request response:refused ", 3)))
}

func TestTokenGuardsOnlyAWiderBind(t *testing.T) {
	var reached atomic.Int32
	agent := func(http.ResponseWriter, *http.Request) { reached.Add(1) }
	wide := start(t, agent, "TAP_HOST=0.0.0.0", "A2A_TOKEN=sesame-1234")
	for path, want := range map[string]int{"/tasks": 401, cardPath: 200, "/_tap/healthz": 200, "/_tap/readyz": 200} {
		if status, _, _ := wide.fetch(http.MethodGet, path, ""); status != want {
			t.Errorf("%s with no token: %d", path, status)
		}
		if status, _, _ := wide.fetch(http.MethodGet, path, "", "Authorization: Bearer sesame-1234"); status != http.StatusOK {
			t.Errorf("%s with the token: %d", path, status)
		}
	}
	if reached.Load() != 3 {
		t.Errorf("%d requests reached the agent; want the card twice and the tasks once", reached.Load())
	}
	local := start(t, agent, "A2A_TOKEN=sesame-1234")
	if status, _, _ := local.fetch(http.MethodGet, "/tasks", "", "Authorization: Bearer of-a-named-caller"); status != http.StatusOK {
		t.Errorf("on loopback: %d", status)
	}
}

func TestCardThatBreaksOffStaysBroken(t *testing.T) {
	r := start(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(w, `{"url":"http://agent.example/"}`)
	})
	if got, err := io.ReadAll(r.do(http.MethodGet, cardPath, nil).Body); err == nil {
		t.Errorf("it ended in good order after %s", got)
	}
	r.wantStory("request response:upstream_broke")
}

// With PUBLIC_URL, the card has a path that a proxy strips, and that the agent does not serve.
func TestCardLosesThePathUnderWhichTheAgentIsPublished(t *testing.T) {
	for location, want := range map[string]string{
		"https://agent.example/agents/one" + cardPath: "/",
		"":                "/agents/one/",
		"agent-card.json": "/agents/one/",
	} {
		r := start(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Location", location)
			_, _ = io.WriteString(w, `{"url":"https://agent.example/agents/one/"}`)
		})
		if _, _, got := r.fetch(http.MethodGet, cardPath, ""); got != `{"url":"http://`+r.addr+want+`"}` {
			t.Errorf("published at %q: %s", location, got)
		}
	}
}

func TestPageFilesHaveTheirTypesAndThePolicy(t *testing.T) {
	r := start(t, func(http.ResponseWriter, *http.Request) { t.Error("the agent was reached") })
	cookie := r.login()
	for name, want := range map[string]string{"": "text/html", "app.js": "text/javascript", "style.css": "text/css", "icon.svg": "image/svg+xml", "records": "application/json"} {
		if status, header, _ := r.fetch(http.MethodGet, "/_tap/"+name, "", cookie); status != http.StatusOK || !strings.HasPrefix(header.Get("Content-Type"), want) || header.Get("Content-Security-Policy") == "" {
			t.Errorf("%q came with %v", name, header)
		}
	}
}

func TestPageOpensOnlyToALinkThatWorksOnce(t *testing.T) {
	for _, host := range []string{"127.0.0.1", "0.0.0.0"} {
		r := start(t, func(http.ResponseWriter, *http.Request) { t.Error("the agent was reached") }, "TAP_HOST="+host, "A2A_TOKEN=sesame-1234", "--raw")
		link := r.nextLink()
		r.fetch(http.MethodHead, link, "") // a preview does not use it up
		status, header, _ := r.fetch(http.MethodGet, link, "")
		cookie, err := http.ParseSetCookie(header.Get("Set-Cookie"))
		if err != nil || status != http.StatusSeeOther || header.Get("Location") != "/_tap/" || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || cookie.Path != "/_tap/" {
			t.Fatalf("the link gave %d, %v", status, header)
		}
		for _, path := range []string{"/_tap", "/_tap/", "/_tap/records", "/_tap/app.js", "/_tap/login", link} {
			for _, credential := range []string{"X-None: 1", "Authorization: Bearer sesame-1234", "Cookie: " + cookie.Name + "=guess"} {
				if status, _, body := r.fetch(http.MethodGet, path, "", credential); status != http.StatusUnauthorized || !strings.Contains(body, "standard error") {
					t.Errorf("%s with %s: %d", path, credential, status)
				}
			}
			if status, _, _ := r.fetch(http.MethodGet, path, "", "Cookie: "+cookie.Name+"="+cookie.Value); status >= http.StatusBadRequest {
				t.Errorf("%s with the cookie: %d", path, status)
			}
		}
		if status, _, _ := r.fetch(http.MethodGet, "/_tap/records", "", r.login()); status != http.StatusOK {
			t.Errorf("after the next link: %d", status)
		}
		r.stop()
		if logged, _ := os.ReadFile(filepath.Join(r.state, "logs", "wiretap", "wire.jsonl")); len(logged)+r.stdout.Len() > 0 {
			t.Errorf("the login was recorded: %s%s", logged, &r.stdout)
		}
	}
}
