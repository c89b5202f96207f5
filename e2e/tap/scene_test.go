package tap_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

// A scene is a tap on an agent that answers each request as the test says,
// byte for byte. So a test can show the page any peer's spelling.
type scene struct {
	t     *testing.T
	tap   *harness.Service
	reply atomic.Pointer[reply]
}

type reply struct {
	status      int
	contentType string
	body        string
	cut         bool            // the connection breaks after the body
	wait        <-chan struct{} // before the response
}

func newScene(t *testing.T, env ...harness.Env) *scene {
	s := &scene{t: t}
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		answer := s.reply.Load()
		if answer.wait != nil {
			select {
			case <-answer.wait:
			case <-r.Context().Done():
			}
		}
		w.Header().Set("Content-Type", cmp.Or(answer.contentType, "application/json"))
		w.WriteHeader(cmp.Or(answer.status, http.StatusOK))
		if _, _ = io.WriteString(w, answer.body); answer.cut {
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		}
	}))
	t.Cleanup(agent.Close)
	s.tap = harness.New(t).Wiretap(agent.URL, env...)
	return s
}

func (s *scene) open() *tab {
	s.t.Helper()
	return openPage(s.t, s.tap)
}

// call posts a body through the tap, and reads as much of the reply as comes.
func (s *scene) call(body string, answer reply) {
	s.reply.Store(&answer)
	response, err := post(s.t, s.tap.URL, strings.NewReader(body))
	if err != nil {
		s.t.Error(err)
		return
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
}

func (s *scene) get(path string, answer reply) {
	s.reply.Store(&answer)
	s.tap.Get(path)
}

// send makes a task whose id is its prompt.
func (s *scene) send(prompt, state, text string) {
	s.call(message("", prompt), reply{body: task(url.PathEscape(prompt), state, text)})
}

func quoted(text string) string {
	encoded, _ := json.Marshal(text)
	return string(encoded)
}

func message(taskID, text string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{"message":{"taskId":%q,"parts":[{"text":%s}]}}}`, taskID, quoted(text))
}

func status(state, text string) string {
	if text != "" {
		text = `"message":{"parts":[{"text":` + quoted(text) + `}]},`
	}
	return `"status":{` + text + `"state":"TASK_STATE_` + state + `"}`
}

func task(id, state, text string) string {
	return fmt.Sprintf(`{"result":{"task":{"id":%q,"contextId":"c",%s}}}`, id, status(state, text))
}

func update(state, text string) string {
	return `{"result":{"statusUpdate":{` + status(state, text) + `}}}`
}

func chunk(text string, isAppend bool) string {
	return fmt.Sprintf(`{"result":{"artifactUpdate":{"append":%t,"artifact":{"artifactId":"answer","parts":[{"text":%s}]}}}}`, isAppend, quoted(text))
}

func stream(events ...string) reply {
	return reply{contentType: "text/event-stream", body: "data: " + strings.Join(events, "\n\ndata: ") + "\n\n"}
}
