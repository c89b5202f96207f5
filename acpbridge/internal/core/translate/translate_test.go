package translate

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	acp "github.com/coder/acp-go-sdk"
	"github.com/google/go-cmp/cmp"

	"github.com/ambassy/ambassy/shared/parts"
)

var update = flag.Bool("update", false, "rewrite the A2A side of the transcripts in testdata")

// A transcript has a line "acp {…}" for each update, "tick" where the coalescing
// timer fires, "wait 2s" where time passes, "permit ID" where a call is allowed, "beat" where
// the turn says what is still running, and "a2a …" for each event that must follow.
func TestTranscripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("no transcripts")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			want, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			got := replay(t, string(want))
			if *update {
				if err := os.WriteFile(file, []byte(got), 0o600); err != nil {
					t.Fatal(err)
				}
			} else if diff := cmp.Diff(string(want), got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func replay(t *testing.T, transcript string) string {
	t.Helper()
	task := New(a2a.TaskInfo{TaskID: "t", ContextID: "c"}, false)
	task.BeginTurn(1 << 20)
	var now time.Time
	task.Now = func() time.Time { return now }
	var out strings.Builder
	for line := range strings.Lines(transcript) {
		var events []a2a.Event
		switch word, rest, _ := strings.Cut(strings.TrimSpace(line), " "); word {
		case "a2a":
			continue
		case "tick":
			events = task.Flush()
		case "wait":
			passed, _ := time.ParseDuration(rest)
			now = now.Add(passed)
		case "permit":
			events = task.Permitted(acp.ToolCallId(rest))
		case "beat":
			events = task.StillRunning()
		case "acp":
			var u acp.SessionUpdate
			if err := json.Unmarshal([]byte(rest), &u); err != nil {
				t.Fatalf("%s: %v", line, err)
			}
			events = task.Update(u)
		}
		out.WriteString(line)
		for _, event := range events {
			fmt.Fprintln(&out, "  a2a", describe(event))
		}
	}
	return out.String()
}

func describe(event a2a.Event) string {
	var head string
	var content []*a2a.Part
	switch e := event.(type) {
	case *a2a.TaskArtifactUpdateEvent:
		head, content = fmt.Sprintf("%s append=%v", e.Artifact.Name, e.Append), e.Artifact.Parts
	case *a2a.TaskStatusUpdateEvent:
		head, content = fmt.Sprintf("%s kind=%v", e.Status.State, e.Metadata["kind"]), e.Status.Message.Parts
	}
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(content)
	return head + " " + strings.TrimSpace(encoded.String())
}

func TestEnding(t *testing.T) {
	refused := []Refusal{{Title: "rm -rf /", Reason: "not allowed"}}
	for _, c := range []struct {
		outcome Outcome
		state   a2a.TaskState
		phrase  string
	}{
		{Outcome{StopReason: "end_turn"}, a2a.TaskStateCompleted, ""},
		{Outcome{StopReason: "max_tokens"}, a2a.TaskStateCompleted, "cut short"},
		{Outcome{StopReason: "max_turn_requests"}, a2a.TaskStateCompleted, "cut short"},
		{Outcome{StopReason: "end_turn", Refusals: refused}, a2a.TaskStateCompleted, "rm -rf / (not allowed)"},
		{Outcome{StopReason: "cancelled", Refusals: refused}, a2a.TaskStateCanceled, "rm -rf / (not allowed)"},
		{Outcome{StopReason: "refusal"}, a2a.TaskStateFailed, "refused"},
		{Outcome{StopReason: "novelty"}, a2a.TaskStateFailed, "novelty"},
		{Outcome{}, a2a.TaskStateFailed, "unknown stop reason"},
		{Outcome{StopReason: "end_turn", Err: errors.New("an outage")}, a2a.TaskStateFailed, "an outage"},
		{Outcome{Err: Rejection("Too many.")}, a2a.TaskStateRejected, "Too many."},
		{Outcome{StopReason: "end_turn", Canceled: true}, a2a.TaskStateCanceled, "caller"},
		{Outcome{Err: errors.New("killed"), Canceled: true}, a2a.TaskStateCanceled, "caller"},
	} {
		if state, text := Ending(c.outcome); state != c.state || !strings.Contains(text, c.phrase) || (text == "") != (c.phrase == "") {
			t.Errorf("%+v: got %s %q, want %s with %q", c.outcome, state, text, c.state, c.phrase)
		}
	}
}

func TestTheOutputLimitCutsBetweenCharacters(t *testing.T) {
	task := New(a2a.TaskInfo{}, false)
	task.BeginTurn(7)
	var answer parts.Gatherer
	for _, text := range []string{"日", "本語", "more"} {
		for _, event := range append(task.Update(acp.UpdateAgentMessageText(text)), task.Flush()...) {
			answer.Add(event.(*a2a.TaskArtifactUpdateEvent))
		}
	}
	if got := parts.TextOf(answer.Artifact(Answer).Parts); got != "日本" || !task.Overflowed() {
		t.Errorf("got %q, overflowed %v", got, task.Overflowed())
	}
}

// Each event costs memory and a write to the store, however little it says.
func TestTheOutputLimitBoundsTheCountOfEvents(t *testing.T) {
	const limit = 100 * eventCost
	task := New(a2a.TaskInfo{}, false)
	task.BeginTurn(limit)
	events := 0
	for !task.Overflowed() {
		events += len(task.Update(acp.UpdateAgentThoughtText("."))) + len(task.Update(acp.UpdateAgentMessageText(".")))
	}
	if events > limit/eventCost+1 {
		t.Errorf("%d events within a limit of %d bytes", events, limit)
	}
}

func TestTheOutputLimitBoundsWhatIsKeptOfToolCalls(t *testing.T) {
	const limit = 1 << 20
	long := strings.Repeat("x", 100<<10)
	task := New(a2a.TaskInfo{}, false)
	task.BeginTurn(limit)
	for i := 0; i < 200 && !task.Overflowed(); i++ {
		id := acp.ToolCallId(fmt.Sprint(i, long))
		task.Update(acp.SessionUpdate{ToolCall: &acp.SessionUpdateToolCall{ToolCallId: id}})
		task.Update(acp.SessionUpdate{ToolCallUpdate: &acp.SessionToolCallUpdate{
			ToolCallId: id, Locations: acp.PatchSet(slices.Repeat([]acp.ToolCallLocation{{Path: long}}, maxListed)),
		}})
	}
	var ids, paths int
	for id, tool := range task.tools {
		ids, paths = ids+len(id), paths+len(strings.Join(tool.Paths, ""))
	}
	if ids > limit || paths > 2*limit {
		t.Errorf("%d bytes of ids and %d of paths are kept within a limit of %d", ids, paths, limit)
	}
}
