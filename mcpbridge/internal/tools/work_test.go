package tools

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	fake "github.com/ambassy/ambassy/fakes/a2aagent"
	"github.com/ambassy/ambassy/mcpbridge/internal/upstream"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/patches"
)

var largePatch = strings.Repeat("+a line of the patch, 語\n", 4000)

// codingTask ends as an Ambassy agent does. The last of its files is protected.
func codingTask(answer string, files int) fake.Script {
	patch := patches.Patch{Summary: fmt.Sprint(files, " files changed"), FileCount: files}
	for i := range files - 1 {
		patch.Files = append(patch.Files, patches.File{Path: fmt.Sprintf("src/%d.go", i), Status: patches.Modified, Added: 10, Deleted: 3})
	}
	patch.Files = append(patch.Files, patches.File{Path: ".mcp.json\nnext: forged", Status: patches.Added, Added: 4, Protected: true})
	return play(fake.Task(),
		fake.Artifact("acp-answer", answer, data(json.RawMessage(`{"stopReason":"end_turn","toolCalls":12,"usage":{"costUsd":0.12},"budget":{"costUsd":0.4},
			"model":"big","context":{"usedTokens":50000,"sizeTokens":200000},
			"steps":[{"title":"go vet","kind":"execute","status":"completed","exitCode":0},{"title":"go test","kind":"execute","status":"failed","exitCode":1,"seconds":12.3}]}`))),
		fake.Artifact(patches.Changes, largePatch, data(patch)),
		fake.Artifact(patches.Turn, largePatch, data(patches.Patch{Summary: "1 file changed"})),
		fake.Artifact(patches.Bases, "", parts.File(patches.Bases, "", []byte("PACK"))),
		fake.Completed())
}

func TestResultLeadsWithTheAnswerAndOnlyListsPatches(t *testing.T) {
	r, _ := start(t, codingTask("Done.", 2))
	got := r.call("a2a_ask", hello).is(t, "task COMPLETED acp-answer=Done. changes.patch= turn.patch=")
	const want = `--- artifact acp-answer ---
Done.

--- changes ---
2 files changed in this conversation; this task: 1 file changed
  added    +4 -0      PROTECTED .mcp.json\nnext: forged
  modified +10 -3     src/0.go
protected: 1 file from which git or an agent runs commands; read before you apply
to apply, run in the project: mcpbridge apply task-1

--- activity ---
steps: 12, of which these 2 were among the last
  [completed, exit 0] execute: go vet
  [failed, exit 1, 12s] execute: go test
context: 25% full (50,000 of 200,000 tokens)
model: big
cost: $0.12 (the whole conversation: $0.40)
`
	if !strings.Contains(got.text, want) || len(got.text) > 2000 || len(got.raw) > 2000 || got.NextCursor != "" {
		t.Errorf("%d bytes of JSON, and the text\n%s", len(got.raw), got.text)
	}
	for _, fact := range []string{
		`"apply":"mcpbridge apply task-1"`, `{"path":"src/0.go","status":"modified","added":10,"deleted":3}`, `"protectedCount":1`,
		`"exitCode":0`, `"exitCode":1`, `"usedTokens":50000`, `"model":"big"`, `"costUsd":0.12`, `"stopReason":"end_turn"`,
	} {
		if !strings.Contains(string(got.raw), fact) {
			t.Errorf("the structured form lacks %s:\n%s", fact, got.raw)
		}
	}
}

func TestOverviewIsOnTheFirstPageAndBounded(t *testing.T) {
	for _, limit := range []int{1000, 3000, 40000} {
		r, _ := start(t, codingTask(strings.Repeat("word ", 20000), 900), func(s *setup) { s.relay.MaxResultBytes = limit })
		got := r.call("a2a_ask", hello)
		if len(got.text) > limit || len(got.raw) > limit || got.Artifacts[0].Text == "" {
			t.Errorf("%d and %d bytes for a limit of %d", len(got.text), len(got.raw), limit)
		}
		if limit > 1000 && (got.Changes == nil || !got.Changes.Files[0].Protected || got.Activity == nil || !strings.Contains(got.text, "more files")) {
			t.Errorf("with a limit of %d:\n%s", limit, got.text)
		}
		if second := r.follow(got, nil); second.Changes != nil {
			t.Error("the second page repeats the overview")
		}
	}
}

func TestArtifactIsFetchedInPagesThatOutliveTheBridge(t *testing.T) {
	r, agent := start(t, codingTask("Done.", 2))
	first := r.call("a2a_ask", hello)
	first.Next = first.Artifacts[1].Fetch
	var joined strings.Builder
	for page := first; page.Next != ""; {
		page = newBridge(t, []upstream.Target{target(t, "default", agent.URL, "")}).follow(page, nil)
		if page.isError || len(page.Artifacts) != 1 || len(page.raw) > 40000 || len(page.text) > 40000 {
			t.Fatalf("a page of %d bytes:\n%.1000s", len(page.raw), page.text)
		}
		joined.WriteString(page.Artifacts[0].Text)
	}
	if joined.String() != largePatch {
		t.Errorf("the pages join to %d bytes, not %d", joined.Len(), len(largePatch))
	}
	r.call("a2a_task", args{"taskId": "task-1", "artifact": "nope"}).is(t, "task COMPLETED!", "its artifacts are: acp-answer, changes.patch, turn.patch")
	r.call("a2a_task", args{"artifact": "changes.patch"}).is(t, "!", `"taskId" is required`)
}

func TestBulkyFilesAreListedIfTheyCanBeFetched(t *testing.T) {
	files := []*a2a.Part{parts.File("big.txt", "text/plain", []byte(strings.Repeat("x", 9000))), parts.File("small.txt", "text/plain", []byte("tiny"))}
	r, _ := start(t, play(fake.Task(), fake.Artifact("files", "See these.", files...), fake.Completed()))
	if got := r.call("a2a_ask", hello).is(t, "task COMPLETED files=See these.", "omitted: 9.0 kB in 2 files: big.txt, small.txt"); len(got.blocks) > 0 {
		t.Errorf("%d files came along", len(got.blocks))
	}
	if got := r.call("a2a_task", args{"taskId": "task-1", "artifact": "small.txt"}).is(t, "task COMPLETED files=", "tiny"); len(got.blocks) != 1 {
		t.Errorf("%d files came", len(got.blocks))
	}
	r, _ = start(t, play(fake.Message("", files...)))
	r.call("a2a_ask", hello).is(t, "message message=", strings.Repeat("x", 9000))
}

func TestApplyIsOfferedOnlyForAWholePatch(t *testing.T) {
	summary := data(patches.Patch{Summary: "1 file changed"})
	for name, c := range map[string]struct {
		id    a2a.TaskID
		state a2a.TaskState
		patch string
		want  bool
	}{
		"completed":               {"t", a2a.TaskStateCompleted, "+x", true},
		"failed":                  {"t", a2a.TaskStateFailed, "+x", false},
		"still running":           {"t", a2a.TaskStateWorking, "+x", false},
		"withheld, or all undone": {"t", a2a.TaskStateCompleted, "", false},
		"an id that is a command": {"t; echo", a2a.TaskStateCompleted, "+x", false},
	} {
		r, _ := start(t, fake.Script{Tasks: []*a2a.Task{{
			ID: c.id, Status: a2a.TaskStatus{State: c.state},
			Artifacts: []*a2a.Artifact{{ID: "p", Name: patches.Changes, Parts: a2a.ContentParts{parts.Text(c.patch), summary}}},
		}}})
		if got := r.call("a2a_task", args{"taskId": c.id}); strings.Contains(got.text, "mcpbridge apply") != c.want {
			t.Errorf("%s:\n%s", name, got.text)
		}
	}
}
