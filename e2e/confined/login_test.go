package confined

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/shared/parts"
)

// The script stands in for Codex's login command, and leaves what that leaves.
func TestLoginCommand(t *testing.T) {
	r := harness.New(t)
	script := filepath.Join(r.Dir, "adapter")
	put(t, script, "#!/bin/sh\n[ \"$*\" = 'cli login --device-auth' ] && echo '{\"tokens\":{}}' > \"$CODEX_HOME/auth.json\"\n")
	for _, step := range []struct {
		agent, args string
		code        int
		says        string
	}{
		{"codex", "login stray", 2, "go after --"},
		{"codex", "login", 1, "did not finish"},
		{"codex", "login -- --device-auth", 0, "a subscription (from `acpbridge login`)"},
		{"codex", "login --forget", 0, "none found"},
		{"custom", "login", 1, "ACP_CONFINE_WRITE"},
	} {
		env := harness.Env{"ACP_AGENT": step.agent, "ACP_COMMAND": script, "ACP_CONFINE": "off"}
		if step.agent == "custom" {
			env["ACP_MODE"] = "none"
		}
		if out := r.Run("acpbridge", env, strings.Fields(step.args)...); out.Code != step.code || !strings.Contains(out.Stderr, step.says) {
			t.Errorf("%s: got %+v, want exit %d and %q", step.args, out, step.code, step.says)
		}
	}
}

const (
	firstToken   = "first.access.0123456789"
	renewedToken = "renewed.access.0123456789"
)

func claudeLogin(token string) string { return `{"claudeAiOauth":{"accessToken":"` + token + `"}}` }

func TestASubscriptionIsLentToOneCallerOnLoopback(t *testing.T) {
	const alice, bob = `"alice":"alices-token-0123456789"`, `"bob":"bobs-token-0123456789"`
	for why, env := range map[string]harness.Env{
		"several callers":                   {"A2A_TOKENS": "{" + alice + "," + bob + "}"},
		"several callers (A2A_OIDC_ISSUER)": {"A2A_OIDC_ISSUER": "http://127.0.0.1:1", "A2A_OIDC_AUDIENCE": "bridge"},
		"beyond loopback":                   {"PUBLIC_URL": "https://bridge.test", "A2A_TOKEN": "a-token-0123456789"},
	} {
		t.Run(why, func(t *testing.T) {
			r := harness.New(t)
			put(t, filepath.Join(r.Home, ".claude/.credentials.json"), claudeLogin(firstToken))
			env = r.FakeAgent(acpagent.Script{}).Env().With(env, harness.Env{"ACP_AGENT": "claude", "ACP_MODE": ""})
			if out := r.Run("acpbridge", env); out.Code != 2 || !strings.Contains(out.Stderr, "a subscription") || !strings.Contains(out.Stderr, why) {
				t.Errorf("got %+v", out)
			}
			r.Start("acpbridge", env.With(harness.Env{"ANTHROPIC_API_KEY": "dummy-key"}))
		})
	}
}

// With an API key the login is not lent, and the same words pass.
func TestALentTokenIsMaskedInAllThatLeaves(t *testing.T) {
	harness.NeedConfinement(t)
	for name, env := range map[string]harness.Env{"files": {}, "patch": {"ACP_REPO": "repo"}, "not lent": {"ANTHROPIC_API_KEY": "dummy-key"}} {
		t.Run(name, func(t *testing.T) {
			r := harness.New(t)
			put(t, filepath.Join(r.Home, ".claude/.credentials.json"), claudeLogin(firstToken))
			if env["ACP_REPO"] != "" {
				env["ACP_REPO"] = t.TempDir()
				git := exec.CommandContext(t.Context(), "sh", "-c", "git init -q && git -c user.name=t -c user.email=t@example.com commit -qm first --allow-empty")
				git.Dir = env["ACP_REPO"]
				must(t, git.Run())
			}
			bridge, _ := r.ACPBridge(acpagent.Script{}, env, harness.Env{"ACP_AGENT": "claude", "ACP_MODE": "", "ACP_CONFINE": ""})
			turn := bridge.A2A().Send(acpagent.Prompt(
				acpagent.Shell(`echo '`+claudeLogin(renewedToken)+`' > "$CLAUDE_CONFIG_DIR/.credentials.json"`),
				acpagent.SayIn("m", "answer="+renewedToken[:10]), acpagent.Think("thought="+firstToken[:10]),
				acpagent.Think(firstToken[10:]), acpagent.SayIn("m", renewedToken[10:]),
				acpagent.ToolCall(acpagent.Tool{ID: "1", Title: "tool=" + firstToken}),
				acpagent.ToolCall(acpagent.Tool{ID: "2", Title: strings.Repeat("x", 478) + firstToken + " is cut"}),
				acpagent.PutFile("file", "file="+renewedToken), acpagent.Shell("test ! -e .git || { git add file; git commit -qm token; }"), acpagent.Stderr("stderr="+renewedToken),
				acpagent.Fail(-32603, "error="+renewedToken, nil),
			)).Want(a2a.TaskStateFailed)
			bridge.Stop()

			tools, err := json.Marshal(turn.Progress("tool"))
			must(t, err)
			texts := []string{turn.Answer(), turn.StatusText(), string(tools), fmt.Sprint(bridge.Log("work"), bridge.Log("calls")), bridge.Stderr()}
			for _, message := range turn.Progress("thought") {
				texts = append(texts, parts.MessageText(message))
			}
			for _, artifact := range turn.Artifacts() {
				texts = append(texts, parts.TextOf(artifact.Parts), string(artifact.Parts[0].Raw()))
			}
			left := strings.Join(texts, "")

			if name == "patch" && turn.Artifact("commits").Parts[0].Raw() != nil {
				t.Error("the token left in a bundle")
			}

			lent := name != "not lent"
			for _, place := range []string{"answer", "thought", "tool", "file", "error"} {
				if strings.Contains(left, place+"=***") != lent {
					t.Errorf("%s: want masking to be %v in %s", place, lent, left)
				}
			}
			if strings.Contains(left, ".access.") == lent {
				t.Errorf("want masking to be %v in %s", lent, left)
			}
		})
	}
}
