package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	fake "github.com/ambassy/ambassy/fakes/a2aagent"
	"github.com/ambassy/ambassy/shared/options"
	"github.com/ambassy/ambassy/shared/patches"
)

func TestFlagsBecomeOptions(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err == nil {
		err = os.MkdirAll(filepath.Join(root, "app/sub"), 0o700)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(filepath.Join(root, "app"))
	u, agent := newUser(t, fake.Script{EditCard: func(card *a2a.AgentCard) {
		card.Capabilities.Extensions = []a2a.AgentExtension{options.Offer{}.Extension()}
	}})
	u.environ[0] = "HOME=" + root
	for flags, want := range map[string]string{
		"--here --read-only":                     `{"readOnly":true,"repo":"ROOT/app"}`,
		"--repo sub/ --ref v1":                   `{"ref":"v1","repo":"ROOT/app/sub"}`,
		"--repo ..":                              `{"repo":"ROOT"}`,
		"--repo=~/app":                           `{"repo":"ROOT/app"}`,
		"--repo named":                           `{"repo":"named"}`,
		"--repo https://git.test/a.git":          `{"repo":"https://git.test/a.git"}`,
		"--read-only=false --update":             `{"readOnly":false,"update":true}`,
		"--model big --effort low --max-cost $2": `{"effort":"low","maxCostUsd":2,"model":"big"}`,
	} {
		u.run(0, strings.Fields("ask hello "+flags))
		sends := agent.Requests(fake.Send)
		last := sends[len(sends)-1]
		if got, _ := json.Marshal(last.Message.Metadata[options.URI]); string(got) != strings.ReplaceAll(want, "ROOT", root) || last.Text() != "hello" {
			t.Errorf("%s sends %q with %s", flags, last.Text(), got)
		}
	}

	sent := len(agent.Requests(fake.Send))
	for flags, mention := range map[string]string{
		"--here --repo x": "give one", "--repo ./gone": "./gone is not a folder", "--repo=": "--repo is empty",
		"--max-cost lots": "such as 2.50", "--max-cost 0": "--max-cost is refused", "--max-cost NaN": "above 0",
	} {
		u.prints("", 2, "ask hello "+flags, mention)
	}
	if len(agent.Requests(fake.Send)) != sent {
		t.Error("bad usage reached the agent")
	}
	plain, _ := newUser(t, fake.Script{})
	plain.prints("", 1, "ask --read-only hello", "option --read-only cannot be kept")
}

func TestShellSumsUpAPatchAndDoesNotPrintIt(t *testing.T) {
	step := map[string]any{"title": "go test\x1b[2J", "kind": "execute", "status": "failed", "exitCode": 1}
	u, _ := newUser(t, play(fake.Task(),
		fake.Artifact("acp-answer", "Done.", a2a.NewDataPart(map[string]any{"toolCalls": 1, "model": "big", "usage": map[string]any{"costUsd": 0.00002}, "steps": []any{step}})),
		fake.Artifact(patches.Changes, "+one\n"),
		fake.Event(&a2a.TaskArtifactUpdateEvent{Append: true, Artifact: &a2a.Artifact{ID: patches.Changes, Parts: a2a.ContentParts{
			a2a.NewTextPart("+two\n"), a2a.NewDataPart(patches.Patch{Summary: "1 file changed", Files: []patches.File{{Path: "a.go", Status: patches.Added, Added: 2}}}),
		}}}),
		fake.Completed()))
	for _, line := range []string{"ask hello", "task task-1"} {
		u.prints("Done.\n", 0, line, "added    +2 -0      a.go", "mcpbridge apply task-1\n", "mcpbridge task task-1 --artifact changes.patch\n",
			`[failed, exit 1] execute: go test\x1b[2J`, "model: big", "cost: <$0.0001")
	}
	u.prints("+one\n+two\n", 0, "task task-1 --artifact changes.patch")
	if whole := u.run(0, []string{"task", "task-1", "--json"}); !strings.Contains(whole, `+one\n+two\n`) || !strings.Contains(whole, `"apply"`) {
		t.Errorf("the JSON is %s", whole)
	}
}

func TestSteeringPrintsTheAnswerOnlyIfItIsTaken(t *testing.T) {
	u, _ := newUser(t, fake.Script{
		Tasks: []*a2a.Task{{
			ID: "t", ContextID: "c", Status: a2a.TaskStatus{State: a2a.TaskStateWorking},
			Artifacts: []*a2a.Artifact{{ID: "a", Parts: a2a.ContentParts{a2a.NewTextPart("so far")}}},
		}},
		OnSend: [][]fake.Step{{fake.Error(a2a.ErrUnsupportedOperation, "not now")}, {fake.Append("a", ", and more"), fake.Completed()}},
	})
	u.prints("", 1, "ask --task t tabs", "refused the message", "not now", "mcpbridge task t --wait forever")
	u.prints("so far, and more\n", 0, "ask --task t tabs")
}

func TestShellFindsWorkAgain(t *testing.T) {
	u, _ := newUser(t, fake.Script{})
	for i := range 22 {
		u.run(0, []string{"ask", "--context", fmt.Sprint("c", i%2), fmt.Sprint("job ", i)})
		if notes := strings.Count(u.narration, "starts a new conversation"); (notes == 1) != (i < 2) || notes > 1 {
			t.Errorf("ask %d says\n%s", i, u.narration)
		}
	}
	for line, want := range map[string]int{"task": 20, "task --limit 100": 22, "task --context c1": 11} {
		list := u.run(0, strings.Fields(line))
		if strings.Count(list, "job ") != want || !strings.Contains(list, "job 21") || strings.Contains(u.narration, "There are more") != (want == 20) {
			t.Errorf("%s prints\n%s%s", line, list, u.narration)
		}
	}
}
