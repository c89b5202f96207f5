package tools

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/mark3labs/mcp-go/mcp"

	fake "github.com/ambassy/ambassy/fakes/a2aagent"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
	"github.com/ambassy/ambassy/shared/parts"
)

func play(steps ...fake.Step) fake.Script { return fake.Script{OnSend: fake.Always(steps...)} }

func data(value any) *a2a.Part { return a2a.NewDataPart(value) }

var hello = args{"text": "hello"}

func TestOutcomes(t *testing.T) {
	snapshot := &a2a.Task{
		Status:    a2a.TaskStatus{State: a2a.TaskStateWorking},
		Artifacts: []*a2a.Artifact{{ID: "a", Name: "a", Parts: a2a.ContentParts{parts.Text("from the snapshot")}}},
	}
	inHistory := &a2a.Task{
		Status:  a2a.TaskStatus{State: a2a.TaskStateCompleted},
		History: []*a2a.Message{a2a.NewMessage(a2a.MessageRoleAgent, parts.Text("only here"))},
	}
	foreign := &a2a.TaskStatusUpdateEvent{TaskID: "other", ContextID: "other", Status: a2a.TaskStatus{State: a2a.TaskStateCompleted}}
	for name, c := range map[string]struct {
		steps        []fake.Step
		want, status string
	}{
		"a replacement replaces": {
			steps: []fake.Step{fake.Task(), fake.Artifact("a", "old"), fake.Artifact("a", "new"), fake.Completed()},
			want:  "task COMPLETED a=new",
		},
		"interleaved appends stay apart": {
			steps: []fake.Step{fake.Task(), fake.Artifact("a", "1"), fake.Artifact("b", "x"), fake.Append("a", "2"), fake.Append("b", "y"), fake.Completed()},
			want:  "task COMPLETED a=12 b=xy",
		},
		"a snapshot's artifacts count": {
			steps: []fake.Step{fake.Event(snapshot), fake.Append("a", ", and more"), fake.Completed()},
			want:  "task COMPLETED a=from the snapshot, and more",
		},
		"a direct message is an answer": {
			steps: []fake.Step{fake.Message("one", parts.Text("two"))},
			want:  "message message=one\ntwo",
		},
		"an answer that is only in the history": {
			steps: []fake.Step{fake.Event(inHistory)},
			want:  "task COMPLETED", status: "only here",
		},
		"a failure keeps its reason and its output": {
			steps: []fake.Step{fake.Task(), fake.Artifact("a", "half"), fake.Status(a2a.TaskStateFailed, "please log in")},
			want:  "task FAILED! a=half", status: "please log in",
		},
		"a wordless failure keeps the message before it": {
			steps: []fake.Step{fake.Task(), fake.Working("no credit left"), fake.Status(a2a.TaskStateFailed, "")},
			want:  "task FAILED!", status: "no credit left",
		},
		"a success does not pass progress off as its answer": {
			steps: []fake.Step{fake.Task(), fake.Working("thinking"), fake.Completed()},
			want:  "task COMPLETED",
		},
		"a rejection": {
			steps: []fake.Step{fake.Task(), fake.Status(a2a.TaskStateRejected, "queue full")},
			want:  "task REJECTED!", status: "queue full",
		},
		"somebody else's cancel": {
			steps: []fake.Step{fake.Task(), fake.Status(a2a.TaskStateCanceled, "")},
			want:  "task CANCELED!",
		},
		"another task's ending is not ours": {
			steps: []fake.Step{fake.Task(), fake.Junk(frame(t, foreign)), fake.Status(a2a.TaskStateFailed, "")},
			want:  "task FAILED!",
		},
		"an empty stream": {
			steps: []fake.Step{fake.End()},
			want:  "truncated!",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, _ := start(t, play(c.steps...))
			if got := r.call("a2a_ask", hello).is(t, c.want); got.StatusText != c.status {
				t.Errorf("statusText is %q, want %q", got.StatusText, c.status)
			}
		})
	}
}

// frame is an event on the JSON-RPC wire, for what the agent must not store.
func frame(t *testing.T, event a2a.Event) string {
	t.Helper()
	encoded, err := json.Marshal(args{"jsonrpc": "2.0", "id": "1", "result": a2a.StreamResponse{Event: event}})
	must(t, err)
	return "data: " + string(encoded) + "\n\n"
}

func TestEveryDataPartSurvives(t *testing.T) {
	r, _ := start(t, play(fake.Task(), fake.Artifact("a", "x", data(args{"n": 1})), fake.Append("a", "", data([]any{"two"}), data(args{"n": 1})), fake.Completed()))
	got := r.call("a2a_ask", hello).is(t, "task COMPLETED a=x", `data: {"n":1}`, `data: ["two"]`)
	if values := fmt.Sprintf("%s", got.Artifacts[0].Data); values != `[{"n":1} ["two"] {"n":1}]` {
		t.Errorf("the data is %s", values)
	}
}

func TestFilesComeBackAsContent(t *testing.T) {
	link := &a2a.Part{Content: a2a.URL("https://example.test/report.pdf"), Filename: "report.pdf"}
	picture := bytes.Repeat([]byte{0x89}, 100_000) // larger than a page
	r, _ := start(t, play(fake.Task(), fake.Artifact("files", "", link,
		parts.File("shot.png", "image/png", picture), parts.File("a b.txt", "text/plain", []byte("héllo")), parts.File("x.bin", "", []byte{0, 1})), fake.Completed()))

	modern := modernMeta(args{})
	got := r.callIn(r.ctx, "a2a_ask", hello, modern).is(t, "task COMPLETED files=")
	if len(got.blocks) != 4 || got.NextCursor != "" {
		t.Fatalf("%d blocks, cursor %q", len(got.blocks), got.NextCursor)
	}
	if block := got.blocks[0].(mcp.ResourceLink); block.URI != "https://example.test/report.pdf" {
		t.Errorf("link: %+v", block)
	}
	if block := got.blocks[1].(mcp.ImageContent); block.MIMEType != "image/png" || block.Data != base64.StdEncoding.EncodeToString(picture) {
		t.Error("the image did not arrive whole")
	}
	if block := got.blocks[2].(mcp.EmbeddedResource).Resource.(mcp.TextResourceContents); block.Text != "héllo" || block.URI != "a2a://file/a%20b.txt" {
		t.Errorf("text file: %+v", block)
	}
	if block := got.blocks[3].(mcp.EmbeddedResource).Resource.(mcp.BlobResourceContents); block.Blob != "AAE=" {
		t.Errorf("binary file: %+v", block)
	}

	// A client from before resource links gets the URL in the text alone.
	if old := r.call("a2a_ask", hello).is(t, "task COMPLETED files=", "https://example.test/report.pdf"); len(old.blocks) != 3 {
		t.Errorf("an old client got %d blocks", len(old.blocks))
	}
}

func TestLastStatusIsInAskTaskAndCancel(t *testing.T) {
	r, _ := start(t, play(fake.Task(), fake.Artifact("a", "half"), fake.Status(a2a.TaskStateFailed, "please log in")))
	for _, tool := range []string{"a2a_ask", "a2a_task", "a2a_cancel"} {
		arguments := args{"taskId": "task-1"}
		if tool == "a2a_ask" {
			arguments = hello
		}
		r.call(tool, arguments).is(t, "task FAILED! a=half", "please log in").hasIDs(t)
	}
}

func TestReplyContinuesTheTask(t *testing.T) {
	r, agent := start(t, fake.Script{OnSend: [][]fake.Step{
		{fake.Task(), fake.Artifact("a", "before "), fake.Status(a2a.TaskStateInputRequired, "Which colour?")},
		// The reply's stream opens with the task as it was waiting, which is no new question.
		{fake.Task(), fake.Working(""), fake.Append("a", "after"), fake.Completed()},
		nil,
	}})
	asked := r.call("a2a_ask", hello).is(t, "interrupted INPUT_REQUIRED a=before ", "Which colour?").hasIDs(t)
	r.follow(asked, args{"text": "blue"}).is(t, "task COMPLETED a=before after").hasIDs(t)

	r.call("a2a_ask", args{"text": "late", "taskId": "task-1"}).is(t, "!", "pass contextId and leave taskId out").hasIDs(t)
	r.call("a2a_ask", args{"text": "lost", "taskId": "nope"}).is(t, "!", "does not know this task")
	if next := r.call("a2a_ask", args{"text": "more", "contextId": "context-1"}); next.TaskID == "task-1" || next.ContextID != "context-1" {
		t.Errorf("without taskId: %+v", next.IDs)
	}
	sends := agent.Requests(fake.Send)
	if len(sends) != 3 || sends[1].Message.TaskID != "task-1" || sends[1].Text() != "blue" || sends[2].Message.TaskID != "" {
		t.Errorf("the agent got %+v", sends)
	}
}

func TestReplyWithoutSnapshotKeepsEarlierOutput(t *testing.T) {
	r, _ := start(t, fake.Script{OnSend: [][]fake.Step{
		{fake.Task(), fake.Artifact("a", "before "), fake.Status(a2a.TaskStateInputRequired, "")},
		{fake.Append("a", "after"), fake.Status(a2a.TaskStateInputRequired, "")},
	}})
	r.follow(r.call("a2a_ask", hello), args{"text": "x"}).is(t, "interrupted INPUT_REQUIRED a=before after")
}

func TestAuthRequiredSaysWhatIsNeeded(t *testing.T) {
	message := a2a.NewMessage(a2a.MessageRoleAgent, parts.Text("Sign in to the tracker"), data(args{"url": "https://example.test/login"}))
	update := &a2a.TaskStatusUpdateEvent{Status: a2a.TaskStatus{State: a2a.TaskStateAuthRequired, Message: message}}
	r, _ := start(t, play(fake.Task(), fake.Event(update), fake.Stall())) // such a stream stays open
	got := r.call("a2a_ask", hello).is(t, "interrupted AUTH_REQUIRED", "needs authentication", "Sign in to the tracker", "https://example.test/login", `"taskId":"task-1"`)
	if len(got.StatusData) != 1 {
		t.Errorf("statusData is %s", got.StatusData)
	}
}

func TestCancel(t *testing.T) {
	working := []fake.Step{fake.Task(), fake.Artifact("a", "half"), fake.Working("busy"), fake.Wait("never")}
	id := args{"taskId": "task-1"}
	for name, c := range map[string]struct {
		onCancel      []fake.Step
		want, mention string
	}{
		"succeeds, and is no error": {nil, "task CANCELED a=half", ""},
		"is answered without the output": {
			[]fake.Step{fake.Junk(`{"jsonrpc":"2.0","id":"1","result":{"id":"task-1","contextId":"context-1","status":{"state":"TASK_STATE_CANCELED"}}}`)},
			"task CANCELED a=half", "",
		},
		"takes effect after its answer": {
			[]fake.Step{fake.End(), fake.Wait("subscribed"), fake.Status(a2a.TaskStateCanceled, "stopped")},
			"task CANCELED a=half", "stopped",
		},
		"loses the race":   {[]fake.Step{fake.Completed()}, "task COMPLETED! a=half", "ended before it could be cancelled"},
		"is refused":       {[]fake.Step{fake.Error(a2a.ErrTaskNotCancelable, "no")}, "running WORKING! a=half", "was not cancelled"},
		"loses its answer": {[]fake.Step{fake.Cut()}, "running WORKING! a=half", "nobody knows whether the task was cancelled"},
	} {
		t.Run(name, func(t *testing.T) {
			r, _ := start(t, fake.Script{
				OnSend: fake.Always(working...), OnCancel: [][]fake.Step{c.onCancel},
				OnSubscribe: fake.Always(fake.Open("subscribed"), fake.Follow()),
			})
			_, hangUp := r.begin("a2a_ask", hello)
			r.awaitProgress("busy")
			hangUp()
			r.call("a2a_cancel", id).is(t, c.want, c.mention).hasIDs(t)
			if c.onCancel == nil {
				r.call("a2a_cancel", id).is(t, c.want)
				r.call("a2a_task", id).is(t, "task CANCELED! a=half")
			}
		})
	}
}

func TestPagesAddUpToTheWhole(t *testing.T) {
	whole := strings.Repeat("naïve 日本語 🙂 \"<q>\"\n", 900)
	small := func(s *setup) { s.relay.MaxResultBytes = 2000 }
	for name, script := range map[string]fake.Script{
		"a task":           play(fake.Task(), fake.Artifact("a", whole), fake.Completed()),
		"a direct message": play(fake.Message(whole)),
	} {
		t.Run(name, func(t *testing.T) {
			r, _ := start(t, script, small)
			var joined strings.Builder
			for page := r.call("a2a_ask", hello); ; page = r.follow(page, nil) {
				if len(page.text) > 2000 || len(page.raw) > 2000 || page.isError {
					t.Fatalf("a page of %d and %d bytes:\n%s", len(page.text), len(page.raw), page.text)
				}
				joined.WriteString(page.Artifacts[0].Text)
				if page.NextCursor == "" {
					break
				}
			}
			if joined.String() != whole {
				t.Errorf("the pages join to %d bytes, not %d", joined.Len(), len(whole))
			}
		})
	}
}

func TestCursorOutlivesTheBridgeButNotAChange(t *testing.T) {
	long := strings.Repeat("0123456789", 500)
	small := func(s *setup) { s.relay.MaxResultBytes = 2000 }
	r, agent := start(t, fake.Script{OnSend: [][]fake.Step{
		{fake.Task(), fake.Artifact("a", long), fake.Status(a2a.TaskStateInputRequired, "More?")},
		{fake.Artifact("a", "other "+long), fake.Completed()},
	}}, small)
	restarted := func() *bridge { return newBridge(t, []upstream.Target{target(t, "default", agent.URL, "")}, small) }

	first := r.call("a2a_ask", hello)
	if !strings.Contains(first.Note, `a2a_ask {"agent":"default","taskId":"task-1"`) {
		t.Errorf("a paged question does not say how to reply: %s", first.Note)
	}
	second := restarted().follow(first, nil)
	if second.isError || !strings.HasPrefix(long, first.Artifacts[0].Text+second.Artifacts[0].Text) {
		t.Errorf("after a restart:\n%s", second.text)
	}

	r.call("a2a_ask", args{"text": "yes", "taskId": "task-1"})
	if same := r.follow(first, nil); !strings.HasPrefix(long, first.Artifacts[0].Text+same.Artifacts[0].Text) || same.Outcome != first.Outcome {
		t.Error("the pages of one result came from two moments")
	}
	restarted().follow(first, nil).is(t, "!", "has changed").hasIDs(t)
	r.follow(first, args{"taskId": "task-2"}).is(t, "!", "another task")
	r.follow(first, args{"cursor": "page 2"}).is(t, "!", "pass nextCursor exactly")
}

func TestToolsDeclareThemselves(t *testing.T) {
	r, _ := start(t, fake.Script{})
	var listed mcp.ListToolsResult
	r.request(r.ctx, "tools/list", nil, &listed)
	var got []string
	for _, tool := range listed.Tools {
		hints := tool.Annotations
		got = append(got, fmt.Sprintf("%s readOnly=%t destructive=%t idempotent=%t", tool.Name, *hints.ReadOnlyHint, *hints.DestructiveHint, *hints.IdempotentHint))
		if tool.OutputSchema.Type != "object" || len(tool.OutputSchema.Properties) == 0 || !*hints.OpenWorldHint {
			t.Errorf("%s: output schema %+v", tool.Name, tool.OutputSchema)
		}
		// Claude Code cuts a description at 2 KB.
		if len(tool.Description) > 2000 {
			t.Errorf("%s: a description of %d bytes", tool.Name, len(tool.Description))
		}
	}
	want := `a2a_ask readOnly=false destructive=true idempotent=false
a2a_cancel readOnly=false destructive=true idempotent=true
a2a_card readOnly=true destructive=false idempotent=true
a2a_task readOnly=true destructive=false idempotent=true`
	if strings.Join(got, "\n") != want {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
	for _, lesson := range []string{"contextId", "remembers", "30 days", "taskId", "nextCursor", "never cancels"} {
		if !strings.Contains(listed.Tools[0].Description, lesson) {
			t.Errorf("a2a_ask's description does not teach %q", lesson)
		}
	}
}

func TestBadArgumentsReachNoAgent(t *testing.T) {
	r, agent := start(t, fake.Script{})
	for _, c := range []struct {
		tool      string
		arguments args
		mention   string
	}{
		{"a2a_ask", args{}, `"text" is required`},
		{"a2a_ask", args{"text": "x", "taskId": true}, `"taskId" must be a string`},
		{"a2a_ask", args{"text": "x", "taksId": "t"}, `no argument "taksId"; use "taskId"`},
		{"a2a_ask", args{"text": "x", "waitSeconds": -1}, "cannot be negative"},
		{"a2a_ask", args{"text": "x", "requestId": strings.Repeat("x", 2000)}, "longer than"},
		{"a2a_ask", args{"text": "x", "files": []args{{"name": "notes.txt", "path": "notes.txt"}}}, "no path is ever read"},
		{"a2a_ask", args{"text": "x", "files": []args{{"name": "notes.txt"}}}, "no path is ever read"},
		{"a2a_ask", args{"text": "x", "files": []args{{"name": "a", "content": "!", "encoding": "base64"}}}, "is not base64"},
		{"a2a_ask", args{"text": "x", "agent": "nobody"}, "the known agents are: default"},
		{"a2a_task", args{"requestId": "r", "agent": "nobody"}, "the known agents are: default"},
		{"a2a_task", args{"agent": "nobody"}, "the known agents are: default"},
		{"a2a_task", args{"requestId": "r"}, "no request with this requestId"},
		{"a2a_cancel", args{}, `"taskId" is required`},
		{"a2a_cancel", args{"taskId": "t", "agent": "nobody"}, "the known agents are: default"},
		{"a2a_card", args{"agent": "nobody"}, "the known agents are: default"},
	} {
		r.call(c.tool, c.arguments).is(t, "!", c.mention)
	}
	if requests := agent.Requests(); len(requests) > 0 {
		t.Errorf("the agent got %+v", requests)
	}
}

func TestFilesAndDataBecomeParts(t *testing.T) {
	r, agent := start(t, fake.Script{})
	r.call("a2a_ask", args{
		"text": "see", "data": json.RawMessage(`{"id":9007199254740993}`),
		"files": []args{{"name": "main.ts", "content": "let é"}, {"name": "dot.png", "content": "iVBORw0KGgo=", "encoding": "base64"}},
	})
	sent := agent.Requests(fake.Send)[0]
	var got []string
	for _, part := range sent.Message.Parts[2:] {
		got = append(got, fmt.Sprintf("%s %s %q", part.Filename, part.MediaType, part.Raw()))
	}
	if want := `main.ts text/plain "let é", dot.png image/png "\x89PNG\r\n\x1a\n"`; strings.Join(got, ", ") != want {
		t.Errorf("the files arrived as %s", got)
	}
	if sent.Text() != "see" || !strings.Contains(sent.Body, `"data":{"id":9007199254740993}`) {
		t.Errorf("the body is %s", sent.Body)
	}
}
