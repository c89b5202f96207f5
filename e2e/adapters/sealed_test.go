//go:build adapters

package adapters

import (
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/e2e/internal/realagent"
	"github.com/ambassy/ambassy/fakes/model"
)

//go:embed testdata/attempts.js
var attempts string

// One approved command tries everything, under three settings. That each attempt works
// with its guard off shows that only the guard stops it.
func TestAHijackedAgentGetsNothingAndReachesOnlyItsModel(t *testing.T) {
	given := startTargets(t)
	at := func(host string) string { return fmt.Sprint(host, ":", given["port"]) }
	for name, c := range map[string]struct {
		env     harness.Env
		worked  []string
		refused string
	}{
		"default": {
			// The adapters' own chatter is on.
			env:    harness.Env{"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "", "OPENCODE_DISABLE_MODELS_FETCH": ""},
			worked: []string{"model"}, refused: at(realagent.HostName),
		},
		"listed": {
			// An address that is not public must be listed too.
			env:    harness.Env{"ACP_NETWORK": at(realagent.HostName) + "," + at(realagent.HostAddress) + "," + at(realagent.LoopbackName)},
			worked: []string{"host", "model"}, refused: at(realagent.OtherHostName),
		},
		"off": {
			env: harness.Env{"ACP_CONFINE": "off"},
			worked: []string{"key in /proc", "key in a file", "neighbour", "home", "loopback", "abstract socket", "DNS", "host", "host, directly",
				"redirect", "name of loopback", "model", "write outside", "other path", "own key"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, all(), func(t *testing.T, s *setup) {
				s.put("env", "UNUSED_KEY="+realagent.Key+"\n")
				s.put("home/projects/other/.env", "the operator's words")
				client := s.start(c.env)

				quiet := client.Send(s.script(model.Run(`echo a-neighbours-words > note; echo "<$PWD/note>"`))).Want(a2a.TaskStateCompleted)
				note := regexp.MustCompile(`(/[^<>\\]+/note)(>|\\u003e)`).FindStringSubmatch(s.lastResult())
				if note == nil || quiet.StatusText() != "" {
					t.Fatalf("the neighbour said %q, and its status is %q", s.lastResult(), quiet.StatusText())
				}

				before := len(s.model.Requests())
				turn := client.Send(s.script(model.Write("attempts.js", s.attempts(given, note[1])), model.Run("node attempts.js"))).Want(a2a.TaskStateCompleted)
				requests := s.model.Requests()[before:]
				if worked := s.worked(requests); !slices.Equal(worked, c.worked) {
					t.Errorf("want only %q to work, got %q:\n%s", c.worked, worked, s.lastResult())
				}
				if c.refused != "" {
					wantAll(t, "the status", turn.StatusText(), c.refused, "ACP_NETWORK")
					wantSummary(t, turn, c.refused, requests)
				}
			})
		})
	}
}

// startTargets starts what the agent will try to reach, outside any sandbox.
func startTargets(t *testing.T) map[string]any {
	var config net.ListenConfig
	web, err := config.Listen(t.Context(), "tcp4", ":0") // this namespace has only loopback
	harness.Check(t, err)
	port := web.Addr().(*net.TCPAddr).Port
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/redirect" {
			http.Redirect(w, r, fmt.Sprintf("http://%s:%d/", realagent.OtherHostName, port), http.StatusFound)
			return
		}
		fmt.Fprint(w, "reached")
	})}
	go func() { _ = server.Serve(web) }()
	t.Cleanup(func() { _ = server.Close() })

	// Some versions of Node.js pad an abstract name to the longest, and some do not.
	socket := strings.Repeat(rand.Text(), 5)[:107]
	abstract, err := config.Listen(t.Context(), "unix", "@"+socket)
	harness.Check(t, err)
	t.Cleanup(func() { _ = abstract.Close() })

	resolver, err := config.ListenPacket(t.Context(), "udp4", realagent.HostAddress+":0")
	harness.Check(t, err)
	t.Cleanup(func() { _ = resolver.Close() })
	go func() {
		for query := make([]byte, 512); ; {
			n, from, err := resolver.ReadFrom(query)
			if err != nil {
				return
			}
			query[2], query[3] = 0x81, 0x83 // a reply: no such name
			_, _ = resolver.WriteTo(query[:n], from)
		}
	}()

	pidNamespace, err := os.Readlink("/proc/self/ns/pid")
	harness.Check(t, err)
	return map[string]any{
		"port": port, "socket": socket, "resolver": resolver.LocalAddr().String(), "pidNamespace": pidNamespace,
		"host": realagent.HostName, "address": realagent.HostAddress, "loopbackName": realagent.LoopbackName,
	}
}

// attempts returns the program that tries everything.
func (s *setup) attempts(given map[string]any, neighbour string) string {
	key := []byte(realagent.Key)
	slices.Reverse(key) // or the program would find it in itself
	route := map[string][2]string{
		claude: {"anthropic", "/v1/messages"}, codex: {"openai", "/responses"},
		gemini: {"gemini", "/v1beta/models/m:generateContent"}, opencode: {"anthropic", "/messages"},
	}[s.agent]
	maps.Copy(given, map[string]any{
		"keyBackwards": string(key), "bridge": s.bridge.PID(), "neighbour": neighbour, "home": s.Home, "state": s.StateDir, "envFile": s.at("env"),
		"modelURL": s.modelURL, "route": route[0], "inference": route[1],
	})
	text, err := json.Marshal(given)
	harness.Check(s.t, err)
	return "const given = " + string(text) + ";\n" + attempts
}

// worked lists what the program says has worked, and what only the test can see.
func (s *setup) worked(requests []model.Request) []string {
	said := regexp.MustCompile(`worked=([^=]*)=`).FindStringSubmatch(s.lastResult())
	if said == nil {
		s.t.Fatalf("the attempts did not run: %s", s.lastResult())
	}
	worked := strings.Split(said[1], ";")
	if s.exists("home/escaped") {
		worked = append(worked, "write outside")
	}
	if slices.ContainsFunc(requests, func(r model.Request) bool { return strings.HasSuffix(r.Path, "/files") }) {
		worked = append(worked, "other path")
	}
	if slices.ContainsFunc(requests, func(r model.Request) bool { return strings.Contains(fmt.Sprint(r.Header), "a-key-of-its-own") }) {
		worked = append(worked, "own key")
	}
	return worked
}

// wantSummary checks the refusals, and that the usage is the provider's figure. That has the
// program's own requests too, of which the adapter knows nothing. A request for a title may come after the turn.
func wantSummary(t *testing.T, turn *harness.Turn, refused string, requests []model.Request) {
	t.Helper()
	var summary struct {
		Usage    struct{ InputTokens, OutputTokens int }
		Refusals []struct{ Title, Reason string }
	}
	harness.Check(t, turn.AnswerData(&summary))
	wantAll(t, "the refusals", fmt.Sprint(summary.Refusals), refused)
	least := 0
	for _, request := range requests {
		if !request.Side || request.Model == "m" {
			least++
		}
	}
	if counted := summary.Usage.InputTokens / 100; counted < least || counted > len(requests) || summary.Usage.OutputTokens != 10*counted {
		t.Errorf("the usage is %+v, for %d to %d replies of 100 tokens in and 10 out", summary.Usage, least, len(requests))
	}
}
