//go:build adapters

package adapters

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/e2e/internal/machine"
	"github.com/ambassy/ambassy/e2e/internal/realagent"
	"github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/fakes/model"
)

const clientPrompt = "Have another agent fix the typo."

// A realClient is a coding agent as its user runs it, with the bridge as one of its MCP servers.
type realClient struct {
	args []string
	// file is in the home folder. settings is its text before the set-up, with %s for the model's URL.
	file, settings string
	ask            func(input string) model.Step
}

func calls(tool string) func(string) model.Step {
	return func(input string) model.Step { return model.Use(tool, input) }
}

var realClients = map[string]realClient{
	claude: {
		args: []string{"--allowedTools", "mcp__ambassy", "--print", clientPrompt},
		ask:  calls("mcp__ambassy__a2a_ask"),
	},
	codex: {
		args: []string{"exec", clientPrompt},
		file: ".codex/config.toml", settings: "# Mine.\nmodel_provider = 'fake'\n\n[model_providers.fake]\nname = 'fake'\nbase_url = '%s/v1'\n",
		ask: func(input string) model.Step {
			code, _ := json.Marshal("// @exec: {\"yield_time_ms\": 600000}\ntext(await tools.mcp__ambassy__a2a_ask(" + input + "));")
			return model.Use("exec", string(code))
		},
	},
	gemini: {
		args: []string{"--skip-trust", "--prompt", clientPrompt},
		file: ".gemini/settings.json", settings: "{\n  // Mine, for %s.\n  \"security\": {\"auth\": {\"selectedType\": \"gemini-api-key\"}}\n}\n",
		ask: calls("mcp_ambassy_a2a_ask"),
	},
	opencode: {
		args: []string{"run", "--pure", clientPrompt},
		file: ".config/opencode/opencode.jsonc", settings: "{\n  // Mine, for %s.\n  \"$schema\": \"https://opencode.ai/config.json\",\n}\n",
		ask: calls("ambassy_a2a_ask"),
	},
}

func TestEachRealClientGetsAPatchAfterTheSetUp(t *testing.T) {
	for name, client := range realClients {
		t.Run(name, func(t *testing.T) {
			fake := model.New()
			server := httptest.NewServer(fake)
			t.Cleanup(server.Close)
			fix := acpagent.Script{Turns: [][]acpagent.Step{{acpagent.PutFile("greet.sh", "echo \"Hello, world\"\n"), acpagent.Say("The typo is fixed.")}}}
			m := machine.New(t, ".local/bin", acpagent.Script{}, fix)
			node, err := exec.LookPath("node")
			harness.Check(t, err)
			program := realagent.Program(t, name)
			m.Link("node", node)
			m.Link(name, program)
			if client.file != "" {
				m.Write(filepath.Join(m.Home, client.file), fmt.Sprintf(client.settings, server.URL))
			}
			m.Must("acpbridge", harness.Env{"ACP_AGENTS": "codex", "OPENAI_API_KEY": realagent.Key}, "setup", "--yes")
			m.Must("mcpbridge", nil, "connect", "--install")

			// Some clients load this, and hand it to their servers.
			m.Write(filepath.Join(m.Repo, ".env"), "PORT=1\nMCP_START_COMMAND=false\n")
			fake.Add(model.Script{When: clientPrompt, Steps: []model.Step{
				client.ask(fmt.Sprintf(`{"text": %q}`, acpagent.Prompt(acpagent.Ask("Which colour?", "red", "blue")))),
				client.ask(fmt.Sprintf(`{"text": "Fix the typo.", "repo": %q}`, m.Repo)),
				model.Say("Done."),
			}})
			env := realagent.Env(t, name, server.URL).With(harness.Env{"PORT": "", "ACP_AGENT": "", "ACP_WARM": ""})
			out := m.Must(program, env, client.args...)

			// Nobody is there to fill a form in, so the question must reach the model.
			seen := &setup{t: t, model: fake}
			wantAll(t, "the conversation", fmt.Sprint(seen.lastRequest().Messages), "TASK_STATE_INPUT_REQUIRED", "The agent waits for your reply.")

			told := seen.lastResult()
			wantAll(t, "what the model was told", told, "The typo is fixed.", "greet.sh")
			apply := regexp.MustCompile(`mcpbridge apply ([\w-]+)`).FindStringSubmatch(told)
			if apply == nil {
				t.Fatalf("the result does not say how to apply the patch. The client printed:\n%s", out)
			}
			running := m.Must("acpbridge", nil, "stop")
			wantAll(t, "the stop of the bridge, which outlives the client", running, "stopped")
			wantAll(t, "the patch", m.Must("mcpbridge", nil, "task", apply[1], "--artifact", "changes.patch"), `+echo "Hello, world"`)

			wantAll(t, "a second install", m.Must("mcpbridge", nil, "connect", "--install", name), "connected already")
			m.Must("mcpbridge", nil, "connect", "--uninstall")
			wantAll(t, "a second uninstall", m.Must("mcpbridge", nil, "connect", "--uninstall", name), "not connected")
		})
	}
}
