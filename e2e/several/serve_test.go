// Package several checks one acpbridge that serves several agents, and mcpbridge in front of it.
package several

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestMain(m *testing.M) { harness.Main(m) }

// pair prepares a claude and a codex, each of which answers with its name unless the prompt has steps.
func pair(t *testing.T) (*harness.Fixture, harness.Agents) {
	t.Parallel()
	f := harness.New(t)
	return f, f.FakeAgents(map[string]acpagent.Script{"claude": saying("claude"), "codex": saying("codex")})
}

func saying(name string) acpagent.Script {
	return acpagent.Script{Turns: [][]acpagent.Step{{acpagent.Say("I am " + name)}}}
}

func matches(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("nothing matches %q in:\n%s", pattern, text)
		}
	}
}

// exits requires an exit code, and that the patterns match what the command wrote.
func exits(t *testing.T, out harness.Outcome, code int, patterns ...string) {
	t.Helper()
	if out.Code != code {
		t.Errorf("exit code %d, want %d:\n%s%s", out.Code, code, out.Stdout, out.Stderr)
	}
	matches(t, out.Stdout+out.Stderr, patterns...)
}

func awaitReady(t *testing.T, bridge *harness.Service, agents ...string) {
	t.Helper()
	for _, agent := range agents {
		harness.Eventually(t, agent+" is ready", func() bool { status, _ := bridge.Get("/" + agent + "/readyz"); return status == http.StatusOK })
	}
}

func TestEachAgentHasItsOwnPathCardAndRecords(t *testing.T) {
	f, agents := pair(t)
	env := agents.Env().With(harness.Env{"ACP_AGENTS": " Claude, CODEX,", "ACP_AGENT": "codex", "AGENT_NAME": "Mine"})
	bridge := f.Start("acpbridge", env)
	for path, want := range map[string][2]string{"/": {"Mine", "codex"}, "/codex/": {"Mine", "codex"}, "/claude/": {"Claude Code", "claude"}} {
		var card a2a.AgentCard
		response, err := harness.HTTPClient("").Get(bridge.At(path + ".well-known/agent-card.json"))
		harness.Check(t, err)
		harness.Check(t, json.NewDecoder(response.Body).Decode(&card))
		if card.Name != want[0] || card.SupportedInterfaces[0].URL != bridge.At(path) {
			t.Errorf("the card under %s is of %s at %s", path, card.Name, card.SupportedInterfaces[0].URL)
		}
		matches(t, harness.DialA2A(t, bridge.At(path), bridge.Token()).Send("hello", harness.InContext("c")).Answer(), "I am "+want[1])
	}

	_, metrics := bridge.Get("/metrics")
	matches(t, metrics, `acpbridge_tasks_total{agent="codex",outcome="completed"} 2`, `acpbridge_adapters{agent="claude",state="idle"} 1`)
	ended := map[string]int{}
	for _, record := range bridge.AwaitLog("calls", "task.start", 3) {
		ended[record.Text("agent")]++
	}
	if ended["claude"] != 1 || ended["codex"] != 2 {
		t.Errorf("the log has these tasks: %v", ended)
	}
	exits(t, f.Run("acpbridge", env, "conversations"), 0, `AGENT +CONTEXT`, `claude +c +- +\w+ +1 .*/acpbridge/claude/`, `codex +c +- +\w+ +2 `)
	exits(t, f.Run("acpbridge", env, "prune", "claude", "--older-than", "0s"), 0, `Removed 1 conversation\(s\), 1 task`)
	bridge.Stop()
	exits(t, f.Run("acpbridge", env, "prune", "--older-than", "0s"), 0, `codex:\n.*\nRemoved 1 conv`, `claude:\nRemoved 0 conv`)
	exits(t, f.Run("acpbridge", env, "prune", "clod"), 2, `"clod" is no agent`)
	exits(t, f.Run("acpbridge", env.With(harness.Env{"ACP_AGENTS": "claude,clod"})), 2, "ACP_AGENTS must be one or more of")
}

func TestOneLimitOnAdaptersHoldsForAllAndSparesGiveWay(t *testing.T) {
	f, agents := pair(t)
	bridge := f.Start("acpbridge", agents.Env().With(harness.Env{"ACP_MAX_ADAPTERS": "1", "ACP_WARM": "1"}))
	awaitReady(t, bridge, "claude", "codex")
	first := bridge.A2AOf("codex").Begin(acpagent.Prompt(acpagent.Say("busy"), acpagent.Wait("go"))).UntilAnswer("busy")
	second := bridge.A2AOf("claude").Begin("hello")
	second.Until("it waits for the slot", func() bool { return strings.Contains(second.StatusText(), "ACP_MAX_ADAPTERS") })
	agents["codex"].Open("go")
	first.Finish().Want(a2a.TaskStateCompleted)
	second.Finish().Want(a2a.TaskStateCompleted)
}

func TestAnAgentThatIsNotInstalledSaysSoAndWorksOnceItIs(t *testing.T) {
	f, agents := pair(t)
	env := agents.Env().With(harness.Env{"PATH": t.TempDir()})
	bridge := f.Start("acpbridge", env)
	earlier := bridge.A2A().Send("hello").Want(a2a.TaskStateCompleted)
	harness.Check(t, os.RemoveAll(filepath.Join(f.StateDir, "adapters", "claude")))
	bridge.Restart()

	bridge.AwaitReady()
	bridge.AwaitStderr("claude: the adapter claude-agent-acp is not installed")
	if status, _ := bridge.Get("/claude/readyz"); status != http.StatusServiceUnavailable {
		t.Errorf("the broken agent's readiness is %d", status)
	}
	bridge.A2AOf("codex").Send("hello").Want(a2a.TaskStateCompleted)
	bridge.A2A().Send("hello").Want(a2a.TaskStateFailed, "not installed", "install-adapter")
	bridge.A2A().Get(earlier.TaskID).Want(a2a.TaskStateCompleted)
	exits(t, f.Run("acpbridge", env.With(bridge.SamePort()), "doctor"), 1, "this bridge is running", `(?s)\nclaude\nFAIL +adapter.*\ncodex\n.*ok +handshake`, "acpbridge login codex")

	f.FakeAgents(map[string]acpagent.Script{"claude": {}})
	bridge.A2A().Send("hello").Want(a2a.TaskStateCompleted)
	awaitReady(t, bridge, "claude")

	bridge.Stop()
	harness.Check(t, os.RemoveAll(filepath.Join(f.StateDir, "adapters")))
	exits(t, f.Run("acpbridge", env.With(harness.Env{"PORT": "0"})), 2, "claude: the adapter", "codex: the adapter")
}

func TestAnAgentWhoseFolderIsInUseSaysSoAndWorksOnceItIsFree(t *testing.T) {
	f, agents := pair(t)
	alone := f.Start("acpbridge", agents.Env().With(harness.Env{"ACP_AGENTS": "codex"}))
	earlier := alone.A2A().Send("hello", harness.InContext("c"))
	matches(t, earlier.Answer(), "I am codex")

	bridge := f.Start("acpbridge", agents.Env())
	env := agents.Env().With(bridge.SamePort())
	exits(t, f.Run("mcpbridge", env, "ask", "--agent", "claude,codex", "hello"), 1,
		"=== claude ===\nI am claude", "another acpbridge is using this folder", "started no work", `claude +completed`, `codex +error`)
	exits(t, f.Run("mcpbridge", env, "task", string(earlier.TaskID)), 1, "cannot tell which agent has this task.*codex could not be asked")
	exits(t, f.Run("mcpbridge", env, "ask", "--context", "c", "hello"), 1, "cannot tell which agent has this conversation", "was not sent")

	alone.Stop()
	awaitReady(t, bridge, "codex")
	exits(t, f.Run("mcpbridge", env, "task", string(earlier.TaskID)), 0, "I am codex")
}

func TestADamagedFolderOrALostLoginStopsNoOtherAgent(t *testing.T) {
	t.Parallel()
	f := harness.New(t)
	agents := f.FakeAgents(map[string]acpagent.Script{"claude": {}, "codex": {}, "gemini": {OnNewSession: []acpagent.Step{acpagent.AuthRequired()}}})
	folder := filepath.Join(f.StateDir, "acpbridge", "claude")
	harness.Check(t, os.MkdirAll(filepath.Dir(folder), 0o700))
	harness.Check(t, os.WriteFile(folder, nil, 0o600))
	bridge := f.Start("acpbridge", agents.Env().With(harness.Env{"ACP_REPOS": f.Home, "ACP_WARM": "1"}))
	bridge.A2AOf("codex").Send("hello").Want(a2a.TaskStateCompleted)
	bridge.A2AOf("gemini").Send("hello").Want(a2a.TaskStateFailed, "acpbridge login gemini")
	_, err := bridge.A2A().SendMessage(harness.Context(t), harness.Message("hello"))
	matches(t, fmt.Sprint(err), "the agent claude takes no requests: .*not a directory")

	agents["gemini"].Rewrite(acpagent.Script{})
	harness.Check(t, os.Remove(folder))
	awaitReady(t, bridge, "claude", "gemini")
	bridge.A2A().Send("hello").Want(a2a.TaskStateCompleted)
	bridge.A2AOf("gemini").Send("hello").Want(a2a.TaskStateCompleted)
}

func TestTheDailyCapHoldsOverAllAgents(t *testing.T) {
	harness.Need(t, "curl")
	f, agents := pair(t)
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"type":"message","content":[],"usage":{"input_tokens":100000,"output_tokens":0}}`)
	}))
	t.Cleanup(provider.Close)
	bridge := f.Start("acpbridge", agents.Env().With(harness.Env{
		"ANTHROPIC_API_KEY": "dummy-key-for-claude", "ANTHROPIC_BASE_URL": provider.URL, "OPENAI_API_KEY": "dummy-key-for-codex", "ACP_MAX_DAILY_COST_USD": "0.30",
	}))
	bridge.A2AOf("codex").Send("hello").Want(a2a.TaskStateCompleted)
	bridge.A2AOf("claude").Send(acpagent.Prompt(acpagent.Shell(
		`curl -s -H "x-api-key: $ANTHROPIC_API_KEY" -H 'content-type: application/json' -d '{"model":"claude-sonnet-4-5","messages":[]}' "$ANTHROPIC_BASE_URL/v1/messages"`)))
	bridge.A2AOf("codex").Send("hello").Want(a2a.TaskStateRejected, "$0.3000 today")
	bridge.Restart()
	bridge.A2AOf("codex").Send("hello").Want(a2a.TaskStateRejected, "$0.3000 today")
}

func TestOneQueueHoldsTheApprovalsOfAllAgents(t *testing.T) {
	f, agents := pair(t)
	env := agents.Env().With(harness.Env{"ACP_APPROVAL": "ask", "ACP_ALLOW_EXECUTE": "false"})
	turn := f.Start("acpbridge", env).A2AOf("codex").Begin(acpagent.Prompt(acpagent.ShellTerminal("true")))
	turn.Until("it waits for the operator", func() bool { return strings.Contains(turn.StatusText(), "approval") })
	listed := f.Run("acpbridge", env, "approvals")
	exits(t, listed, 0, `agent +codex`)
	exits(t, f.Run("acpbridge", env, "approve", strings.Fields(listed.Stdout)[0]), 0)
	turn.Finish().Want(a2a.TaskStateCompleted)
}

func TestNoAgentSeesAnothersStateOrLogin(t *testing.T) {
	harness.NeedConfinement(t)
	f, agents := pair(t)
	logins := map[string]string{
		"claude": filepath.Join(f.Home, ".claude", ".credentials.json"),
		"codex":  filepath.Join(f.StateDir, "logins", "codex", "auth.json"),
		"custom": filepath.Join(f.Home, ".my-agent", "login"),
	}
	for _, path := range logins {
		harness.Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		harness.Check(t, os.WriteFile(path, []byte(`{"claudeAiOauth":{"accessToken":"dummy-access-token"}}`), 0o600))
	}
	custom := f.FakeAgent(acpagent.Script{})
	bridge := f.Start("acpbridge", agents.Env().With(harness.Env{
		"ACP_AGENTS": "claude,codex,custom", "ACP_CONFINE": "auto", "ACP_CONFINE_READ": strings.Join([]string{custom.Argv()[0], agents["claude"].Dir, agents["codex"].Dir}, ","),
		"ACP_COMMAND": custom.InlineCommand(), "ACP_MODE": "default", "ACP_CONFINE_WRITE": filepath.Dir(logins["custom"]), "ACP_PASS_ENV": "MY_KEY", "MY_KEY": "dummy",
	}))
	run := func(agent, line string) string {
		return bridge.A2AOf(agent).Send(acpagent.Prompt(acpagent.Shell(line), acpagent.Say("{{result}}")), harness.InContext("c")).Want(a2a.TaskStateCompleted).Answer()
	}
	// Each line succeeds outside the sandbox, so only the sandbox can be what fails it.
	looks := []string{"echo key=$MY_KEY"}
	for agent, login := range logins {
		work := strings.TrimSpace(run(agent, "pwd"))
		for what, path := range map[string]string{"work": work, "login": login, "database": filepath.Join(f.StateDir, "acpbridge", agent, "acpbridge.db")} {
			_, err := os.Stat(path)
			harness.Check(t, err)
			looks = append(looks, fmt.Sprintf("if test -e '%s'; then echo %s-%s; fi", path, agent, what))
		}
	}
	for agent := range logins {
		seen := run(agent, strings.Join(looks, "; "))
		if !strings.Contains(seen, agent+"-work") || strings.Contains(seen, "database") || strings.Contains(seen, "key=dummy") != (agent == "custom") {
			t.Errorf("%s sees:\n%s", agent, seen)
		}
		for other := range logins {
			if other != agent && strings.Contains(seen, other+"-") {
				t.Errorf("%s sees something of %s:\n%s", agent, other, seen)
			}
		}
	}
}
