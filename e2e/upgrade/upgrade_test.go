// Package upgrade_test checks that acpbridge carries on from the state folder of the released program.
package upgrade_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/go-cmp/cmp"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestTheReleasedProgramsStateCarriesOn(t *testing.T) {
	harness.Need(t, "git")
	if *released != "" {
		t.Run("record", record)
	}
	for kind, wantWork := range map[string]func(*testing.T, *installation, *harness.Turn, *harness.Turn){
		"scratch": func(t *testing.T, _ *installation, _, next *harness.Turn) {
			files := next.Artifact("files").Parts
			equal(t, "the files", []any{len(files), files[0].Filename, string(files[0].Raw())}, []any{1, "a.txt", "two\n"})
		},
		"clone": func(t *testing.T, in *installation, first, next *harness.Turn) {
			equal(t, "the turn's summary", next.Artifact("turn.patch").Description, "1 file changed, 1 insertion(+), 1 deletion(-)")
			const want = "two\nkept\n\x00\xff"
			equal(t, "the whole patch", in.applied(next.Artifact("changes.patch")), want)
			equal(t, "one patch after the other", in.applied(first.Artifact("changes.patch"), next.Artifact("turn.patch")), want)
		},
		"cwd": func(t *testing.T, in *installation, _, next *harness.Turn) {
			equal(t, "the artifacts, and the operator's file", []any{len(next.Artifacts()), shell(t, in.root, "cat cwd/a.txt")}, []any{1, "two\n"})
		},
	} {
		t.Run(kind, func(t *testing.T) {
			in := newInstallation(t)
			in.unpack()
			const stored = "prompt answer(Done.) cost completed prompt answer(Before.) question"
			equal(t, "the transcript before a migration", in.Transcript(in.env(kind), kind).Course(), stored)
			bridge := in.Start("acpbridge", in.env(kind))
			client := in.dial(bridge)

			var then, now map[string]any
			recorded := []byte(shell(t, in.root, "cat shown.json"))
			must(t, json.Unmarshal(recorded, &then))
			must(t, json.Unmarshal(in.shown(bridge), &now))
			for _, listed := range now["conversations"].([]any) { // the release listed no spec and no agent
				c := listed.(map[string]any)
				spec := c["spec"].(map[string]any)
				equal(t, "the migrated spec's agent and source", []any{spec["agent"], spec["source"].(map[string]any)["kind"]}, []any{"custom", c["workspaceKind"]})
				equal(t, "the conversation's agent", c["agent"], "custom")
				delete(c, "spec")
				delete(c, "agent")
			}
			equal(t, "the tasks, push configs and conversations", now, then)

			task := func(state a2a.TaskState) *harness.Turn {
				list, err := client.ListTasks(harness.Context(t), &a2a.ListTasksRequest{ContextID: kind, Status: state})
				must(t, err)
				equal(t, "the number of tasks that are "+string(state), len(list.Tasks), 1)
				return client.Get(list.Tasks[0].ID)
			}
			first, parked := task(a2a.TaskStateCompleted), task(a2a.TaskStateInputRequired)
			reply := client.Send("green", harness.ReplyTo(parked)).Want(a2a.TaskStateCompleted)
			equal(t, "the reply's session, and whether old work came back", []any{reply.Session(), len(reply.Artifacts())}, []any{"resumed", 1})
			harness.Eventually(t, "the stored webhook hears of the ending", func() bool { _, ok := in.completed.Load(kind); return ok })

			sent := first.Task.History[0]
			again, err := client.SendMessage(harness.Context(t), &a2a.SendMessageRequest{Message: &a2a.Message{ID: sent.ID, Role: sent.Role, ContextID: kind, Parts: sent.Parts}})
			must(t, err)
			equal(t, "the task of a stored message that is sent again", again.TaskInfo().TaskID, first.TaskID)
			_, err = client.SendMessage(harness.Context(t), &a2a.SendMessageRequest{Message: &a2a.Message{ID: sent.ID, Role: sent.Role, ContextID: kind}})
			equal(t, "whether other content under its id is refused", errors.Is(err, a2a.ErrInvalidParams), true)

			next := client.Send(acpagent.Prompt(acpagent.PutFile("a.txt", "two\n"), acpagent.Shell("cat b.txt .attachments/spec.txt"),
				acpagent.Say("{{cwd}}|{{result}}|{{history}}")), harness.InContext(kind)).Want(a2a.TaskStateCompleted)
			said := strings.SplitN(next.Answer(), "|", 3)
			equal(t, "the workspace, its files, and the agent's memory", []any{said[0], said[1], strings.Contains(said[2], "plum")},
				[]any{workspaceOf(t, recorded, kind), "kept\nattached", true})
			wantWork(t, in, first, next)

			transcript := in.Transcript(in.env(kind), kind)
			if !strings.HasPrefix(transcript.Course(), stored+" reply(green) ") || len(transcript.Of("prompt")) != 3 || transcript.Cost.TotalTokens != 15 {
				t.Errorf("the transcript goes %s, at a cost of %+v", transcript.Course(), transcript.Cost)
			}
		})
	}
}

func TestTheReleasedProgramsStateIsUsedBesideANewAgent(t *testing.T) {
	in := newInstallation(t)
	in.unpack()
	in.StateDir = filepath.Join(in.root, "state")
	in.FakeAgents(map[string]acpagent.Script{"claude": {}})
	bridge := in.Start("acpbridge", in.env("scratch").With(harness.Env{"ACP_AGENT": "claude", "ACP_AGENTS": "custom"}))
	said := func(path string) []string {
		turn := harness.DialA2A(t, bridge.At(path), token).Send(acpagent.Prompt(acpagent.Say("{{cwd}}|{{history}}")), harness.InContext("scratch"))
		return strings.SplitN(turn.Want(a2a.TaskStateCompleted).Answer(), "|", 2)
	}
	old := harness.DialA2A(t, bridge.At("/custom/"), token)
	list, err := old.ListTasks(harness.Context(t), &a2a.ListTasksRequest{ContextID: "scratch", Status: a2a.TaskStateInputRequired})
	must(t, err)
	equal(t, "the number of parked tasks", len(list.Tasks), 1)
	equal(t, "the reply's session", old.Send("green", harness.ReplyTo(old.Get(list.Tasks[0].ID))).Want(a2a.TaskStateCompleted).Session(), "resumed")

	kept, fresh := said("/custom/"), said("/")
	equal(t, "the old agent's workspace and memory", []any{kept[0], strings.Contains(kept[1], "plum")},
		[]any{workspaceOf(t, []byte(shell(t, in.root, "cat shown.json")), "scratch"), true})
	equal(t, "the new agent's", []any{strings.Contains(fresh[0], "/acpbridge/claude/"), strings.Contains(fresh[1], "plum")}, []any{true, false})
}

func workspaceOf(t *testing.T, shown []byte, contextID string) string {
	var all struct {
		Conversations []struct{ ContextID, Workspace string }
	}
	must(t, json.Unmarshal(shown, &all))
	for _, c := range all.Conversations {
		if c.ContextID == contextID {
			return c.Workspace
		}
	}
	return ""
}

const token = "alices-token-0123456789abcdef"

// installation is a folder with the bridge's state, the agent's history, and the operator's repo and cwd.
type installation struct {
	*harness.Fixture
	t     *testing.T
	root  string
	agent *harness.Agent

	webhook   *httptest.Server
	completed sync.Map // the tokens with which the webhook has heard of a completed task
}

func newInstallation(t *testing.T) *installation {
	in := &installation{Fixture: harness.New(t), t: t}
	in.root = in.Dir + "/" + strings.Repeat("_", len(rootMark)-len(in.Dir)-1)
	must(t, os.Mkdir(in.root, 0o700))
	in.agent = in.FakeAgent(acpagent.Script{SessionDir: filepath.Join(in.root, "agent")})
	in.webhook = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), string(a2a.TaskStateCompleted)) {
			in.completed.Store(r.Header.Get("A2A-Notification-Token"), true)
		}
	}))
	t.Cleanup(in.webhook.Close)
	equal(t, "the length of the webhook's address", len(in.webhookHost()), len(webhookMark))
	return in
}

func (in *installation) webhookHost() string { return in.webhook.Listener.Addr().String() }

func (in *installation) state() string { return filepath.Join(in.root, "state", "acpbridge", "custom") }

func (in *installation) env(kind string) harness.Env {
	const tenYears = "87600h" // the most that the settings take: record the fixture again before it is that old
	return in.agent.Env().With(harness.Env{
		"STATE_DIR": filepath.Join(in.root, "state"), "LOG_DIR": filepath.Join(in.Dir, "logs"),
		"A2A_TOKENS": fmt.Sprintf(`{"alice":%q}`, token), "A2A_PUSH_HOSTS": in.webhookHost(),
		"ACP_RETENTION_MS": tenYears, "ACP_PARKED_TIMEOUT_MS": tenYears,
	}, map[string]harness.Env{
		"clone": {"ACP_REPO": filepath.Join(in.root, "repo")},
		"cwd":   {"ACP_CWD": filepath.Join(in.root, "cwd")},
	}[kind])
}

func (in *installation) dial(bridge *harness.Service) *harness.A2A {
	return harness.DialA2A(in.t, bridge.URL, token)
}

// shown is all that the caller and the operator can see of what is stored, as JSON.
func (in *installation) shown(bridge *harness.Service) []byte {
	ctx, client := harness.Context(in.t), in.dial(bridge)
	list, err := client.ListTasks(ctx, &a2a.ListTasksRequest{IncludeArtifacts: true, HistoryLength: new(100)})
	must(in.t, err)
	var configs []*a2a.PushConfig
	for _, task := range list.Tasks {
		found, err := client.ListTaskPushConfigs(ctx, &a2a.ListTaskPushConfigRequest{TaskID: task.ID})
		must(in.t, err)
		configs = append(configs, found...)
	}
	equal(in.t, "the numbers of tasks and push configs", []int{len(list.Tasks), len(configs)}, []int{6, 3})
	conversations := json.RawMessage(in.Run("acpbridge", bridge.Env, "conversations", "--json").Stdout)
	text, err := json.MarshalIndent(map[string]any{"tasks": list.Tasks, "pushConfigs": configs, "conversations": conversations}, "", " ")
	must(in.t, err)
	return text
}

// applied returns the content of a fresh checkout's files, after the patches.
func (in *installation) applied(patches ...*a2a.Artifact) string {
	dir := in.t.TempDir()
	shell(in.t, dir, "git clone -q '"+in.root+"/repo' checkout")
	for _, patch := range patches {
		must(in.t, os.WriteFile(filepath.Join(dir, "patch"), []byte(patch.Parts[0].Text()), 0o600))
		shell(in.t, dir, "git -C checkout apply ../patch")
	}
	return shell(in.t, dir, "cat checkout/*")
}

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.CommandContext(harness.Context(t), "sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}
