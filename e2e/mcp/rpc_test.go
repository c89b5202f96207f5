package mcp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	fake "github.com/ambassy/ambassy/fakes/a2aagent"
)

const withBatches = "2025-03-26"

func batch(messages ...[]byte) []byte {
	return slices.Concat([]byte("["), bytes.Join(messages, []byte(",")), []byte("]"))
}

// mixedBatch has two calls, a notification, a request that it cancels itself, and two faults.
var mixedBatch = batch(
	message(withBatches, 2, "tools/call", ask("Count these words.")), message(withBatches, 0, "notifications/roots/list_changed", object{}),
	message(withBatches, 3, "ping", object{}), message(withBatches, 4, "ping", object{}), message(withBatches, 0, "notifications/cancelled", object{"requestId": 4}),
	message(withBatches, 5, "nothing", object{}), []byte("7"))

func answersMixedBatch(t *testing.T, text string) {
	t.Helper()
	var got []json.RawMessage
	if err := json.Unmarshal([]byte(text), &got); err != nil || len(got) != 4 {
		t.Fatalf("%v in %s", err, text)
	}
	mentions(t, string(got[0]), `"id":2`, "TASK_STATE_COMPLETED")
	mentions(t, string(got[1]), `"id":3,"result"`)
	mentions(t, string(got[2]), `"id":5`, "-32601")
	mentions(t, string(got[3]), `"id":null`, "-32600")
}

func TestABatchIsServed(t *testing.T) {
	r := harness.New(t)
	agent := r.Revisor()
	notification := batch(message(withBatches, 0, "notifications/initialized", object{}))

	p := startStdio(t, agent.URL, withBatches)
	_, err := p.in.Write(slices.Concat(notification, []byte("\n"), mixedBatch, []byte("\n")))
	must(t, err)
	p.out.Scan()
	answersMixedBatch(t, p.out.Text())

	bridge := r.MCPBridge(agent.URL)
	w := dial(t, bridge, withBatches)
	post := func(w *wire, body []byte, status int) string {
		response := w.openWith(harness.Context(t), body, nil)
		if response.StatusCode != status {
			t.Errorf("%.100s got %s", body, response.Status)
		}
		return readAll(response)
	}
	answersMixedBatch(t, post(w, mixedBatch, http.StatusOK))
	post(w, notification, http.StatusAccepted)
	post(w, batch(), http.StatusBadRequest)
	mentions(t, post(w, batch(slices.Repeat([][]byte{[]byte("{}")}, 101)...), http.StatusBadRequest), "1 to 100")
	mentions(t, post(dial(t, bridge, "2025-06-18"), mixedBatch, http.StatusBadRequest), "no batches")
	// In a batch, a message of 2026-07-28 would get past the check of its headers.
	mentions(t, post(w, batch(message(sessionless, 2, "tools/call", ask("x"))), http.StatusBadRequest), "no batches")
	w.session = "unknown"
	post(w, mixedBatch, http.StatusNotFound)
}

func TestACancelledRequestOnStdioIsNotAnswered(t *testing.T) {
	for _, version := range []string{"2025-11-25", sessionless} {
		agent := held(t)
		p := startStdio(t, agent.URL, version)
		p.send(2, "tools/call", withProgress(ask("x")))
		p.until(0) // the first progress
		p.send(0, "notifications/cancelled", object{"requestId": 2})
		p.in.Close()
		if rest := p.exits(); strings.Contains(rest, `"id":2`) || len(agent.Requests(fake.Cancel)) > 0 {
			t.Errorf("after the cancellation came %s", rest)
		}
	}
}

func TestASessionStillGetsFormsAfterARestart(t *testing.T) {
	agent := fake.New(t, fake.Script{OnSend: [][]fake.Step{{fake.Task(), fake.Status(a2a.TaskStateInputRequired, "Which colour?")}, nil}})
	bridge := harness.New(t).MCPBridge(agent.URL)
	w, hello := dial(t, bridge, "2025-06-18"), initialize("2025-06-18")
	hello["capabilities"], w.session = object{"elicitation": object{}}, ""
	response := w.open(harness.Context(t), 1, "initialize", hello)
	readAll(response)
	bridge.Restart()
	w.web.CloseIdleConnections()
	w.session, w.url = response.Header.Get("Mcp-Session-Id"), bridge.URL

	response = w.open(harness.Context(t), 2, "tools/call", ask("x"))
	defer response.Body.Close()
	mentions(t, response.Header.Get("Content-Type")+" "+response.Header.Get("X-Accel-Buffering"), "text/event-stream no")
	var last string
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		var form struct{ ID, Method string }
		if data, isData := strings.CutPrefix(lines.Text(), "data: "); isData {
			if last = data; json.Unmarshal([]byte(data), &form) == nil && form.Method == "elicitation/create" {
				answer, _ := json.Marshal(object{"jsonrpc": "2.0", "id": form.ID, "result": object{"action": "accept", "content": object{"reply": "blue"}}})
				readAll(w.openWith(harness.Context(t), answer, nil))
			}
		}
	}
	mentions(t, last, "TASK_STATE_COMPLETED", `"text":"blue"`)
}

func TestAModernTaskOverHTTP(t *testing.T) {
	agent := held(t)
	w := dial(t, harness.New(t).MCPBridge(agent.URL), sessionless)
	post := func(method, name string, params, extensions object) *http.Response {
		params["_meta"] = object{"io.modelcontextprotocol/protocolVersion": sessionless, "io.modelcontextprotocol/clientCapabilities": object{"extensions": extensions}}
		return w.openWith(harness.Context(t), message("", 1, method, params), map[string]string{"Mcp-Method": method, "Mcp-Name": name})
	}
	tasks := object{"io.modelcontextprotocol/tasks": object{}}
	mentions(t, readAll(post("tools/call", "another", ask("x"), tasks)), "Mcp-Name")
	var created struct {
		Result struct{ ResultType, TaskID string }
	}
	if body := readAll(post("tools/call", "a2a_ask", ask("x"), tasks)); json.Unmarshal([]byte(body), &created) != nil || created.Result.ResultType != "task" {
		t.Fatal(body)
	}
	id := created.Result.TaskID
	if response := post("tasks/get", id, object{"taskId": id}, nil); !strings.Contains(readAll(response), "-32021") || response.StatusCode != http.StatusBadRequest {
		t.Errorf("without the extension: %s", response.Status)
	}
	agent.Open("go")
	harness.Eventually(t, "the task's result", func() bool {
		return strings.Contains(readAll(post("tasks/get", id, object{"taskId": id}, tasks)), "so far, the rest")
	})
}
