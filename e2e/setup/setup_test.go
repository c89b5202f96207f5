package setup_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestASetUpKeepsWhatIsThereRunsAgainAndIsUndone(t *testing.T) {
	m := newMachine(t)
	mine := "# Mine.\r\nexport LOG_LEVEL = warn # quiet\r\nACP_REPOS=~/src\r\n"
	m.Write(m.EnvFile, mine)
	m.Write(filepath.Join(m.Home, "more code", "file"), "")
	shell := claudeKey.With(harness.Env{"UNRELATED_TOKEN": "not-for-us", "LOG_LEVEL": "debug"})

	out, code := m.Run("acpbridge", shell, "setup")
	if mentions(t, out, "ACP_AGENTS=claude\n", "ANTHROPIC_API_KEY", "claude-agent-acp", "--yes"); code != 2 || m.Read(m.EnvFile) != mine || exists(stateDir(m)) {
		t.Fatalf("with no terminal it ended with %d, or changed something:\n%s", code, out)
	}

	out = m.Must("acpbridge", shell, "setup", "--yes", "--repos", "~/more code/")
	mentions(t, out, "handshake")
	lacks(t, out, claudeKey["ANTHROPIC_API_KEY"])
	first := m.Read(m.EnvFile)
	mentions(t, first, mine, "ACP_REPOS=~/src,"+m.Home+"/more code ", claudeKey["ANTHROPIC_API_KEY"])
	lacks(t, first, "not-for-us", "debug")

	// The key is no longer in the shell, and there is nothing to ask.
	mentions(t, m.Must("acpbridge", nil, "setup", "--repos", filepath.Join(m.Home, "src")), "no change")
	if again := m.Read(m.EnvFile); again != first || m.Read(filepath.Join(m.Home, "npm.log")) != "@agentclientprotocol/claude-agent-acp\n" {
		t.Errorf("npm ran again, or the file became:\n%s", again)
	}

	m.Must("acpbridge", nil, "setup", "--undo", "--yes")
	if left := m.Read(m.EnvFile); left != mine {
		t.Errorf("the undo left:\n%s", left)
	}
}

func TestAtATerminalItAsksFirst(t *testing.T) {
	m := newMachine(t)
	typing := func(keys, program string, args ...string) string {
		cmd := m.Command(program, claudeKey, args...)
		tty, err := pty.Start(cmd)
		if err != nil {
			harness.Lacking(t, "no pseudo-terminal: "+err.Error())
		}
		defer tty.Close()
		_, err = tty.WriteString(keys)
		harness.Check(t, err)
		screen, _ := io.ReadAll(tty) // a terminal ends with an error
		_ = cmd.Wait()
		return string(screen)
	}
	for _, keys := range []string{"\nn\n", "\x04"} {
		if mentions(t, typing(keys, "acpbridge", "setup"), "[~/src]", "nothing was changed"); exists(m.EnvFile) {
			t.Fatalf("%q was taken for a yes", keys)
		}
	}
	typing(" ~/src/app/ \nYes\n", "acpbridge", "setup")
	mentions(t, m.Read(m.EnvFile), "ACP_REPOS="+m.Repo+" ")
	if typing("no\n", "mcpbridge", "connect", "--install", "cursor"); exists(filepath.Join(m.Home, ".cursor")) {
		t.Error("the client was changed after a no")
	}
}

func TestASetUpThatCannotWorkChangesNothing(t *testing.T) {
	m := newMachine(t)
	for cause, c := range map[string]struct {
		env  harness.Env
		args []string
	}{
		"no agent has a login or a key": {},
		"typo is not a folder":          {claudeKey, []string{"--repos", "typo"}},
	} {
		out, code := m.Run("acpbridge", c.env, append([]string{"setup", "--yes"}, c.args...)...)
		if mentions(t, out, cause); code != 2 || exists(m.EnvFile) {
			t.Errorf("it ended with %d, or wrote the env file:\n%s", code, out)
		}
	}
}

func TestAKeyThatTheAgentsOwnSettingsNameIsKept(t *testing.T) {
	m := newMachine(t)
	m.Write(filepath.Join(m.Home, "codex", "config.toml"), "model_provider = 'mine'\n[model_providers.mine]\nbase_url = 'http://127.0.0.1:1/v1'\nenv_key = 'MY_PROVIDER'\n")
	m.Must("acpbridge", harness.Env{"CODEX_HOME": filepath.Join(m.Home, "codex"), "MY_PROVIDER": "dummy-key-of-mine"}, "setup", "--yes")
	mentions(t, m.Read(m.EnvFile), "ACP_AGENTS=codex ", "CODEX_HOME=", "MY_PROVIDER=dummy-key-of-mine", "ACP_REPOS="+m.Home+"/src ")

	// A later login adds an agent, and takes the default from none.
	mentions(t, m.Must("acpbridge", claudeKey, "setup", "--yes"), "ACP_AGENTS=codex,claude", "ACP_AGENT=codex")
}

func TestAnAdapterThatCannotBeInstalledFailsTheSetUpAndNoOtherAgent(t *testing.T) {
	m := newMachine(t)
	harness.Check(t, os.Remove(filepath.Join(m.Dir, "packages", "claude-agent-acp")))
	out, code := m.Run("acpbridge", claudeKey.With(codexKey), "setup", "--yes")
	if mentions(t, out, "npm could not install"); code != 1 {
		t.Errorf("it ended with %d", code)
	}
	mentions(t, m.Must("mcpbridge", nil, "ask", "--agent", "codex", "still here"), "still here")
}

func TestANewSetUpTakesEffectOnceTheRunningTasksAreDone(t *testing.T) {
	m := newMachine(t)
	m.Must("acpbridge", claudeKey, "setup", "--yes")
	slow := m.Launch(m.Program("mcpbridge"), m.Shell, "ask", "--context", "one", acpagent.Prompt(acpagent.Mark("begun"), acpagent.Wait("go"), acpagent.Say("finished")))
	m.Agents["claude"].AwaitMark("begun")
	first := bridgePID(m)

	mentions(t, m.Must("acpbridge", codexKey, "setup", "--yes"), "ACP_AGENTS=claude,codex", "when its tasks are done")
	m.Agents["claude"].Open("go")
	if code := slow.Wait(); code != 0 || !strings.Contains(slow.Stdout(), "finished") {
		t.Fatalf("the running task ended with %d:\n%s", code, slow.Stderr())
	}
	harness.Eventually(t, "the bridge has begun to stop", func() bool { return bridgePID(m) != first })
	mentions(t, m.Must("mcpbridge", nil, "ask", "--agent", "codex", "new agent"), "new agent")

	// With nothing new it runs on. An upgrade is new.
	second := bridgePID(m)
	if m.Must("acpbridge", nil, "setup"); bridgePID(m) != second {
		t.Error("a set-up that changed nothing stopped the bridge")
	}
	m.Install()
	m.Must("acpbridge", nil, "setup")
	harness.Eventually(t, "the old program has begun to stop", func() bool { return bridgePID(m) != second })
	m.Must("mcpbridge", nil, "ask", "--context", "one", "again")
	mentions(t, m.Must("acpbridge", nil, "conversations"), "one")
}

func TestMakeSetupRunsTheInstalledPrograms(t *testing.T) {
	m := newMachine(t)
	m.Link("bash", harness.Need(t, "bash"))
	m.Write(filepath.Join(m.Home, ".cursor", "mcp.json"), "")
	harness.Check(t, os.Symlink(filepath.Dir(m.Program("acpbridge")), filepath.Join(m.Home, "bin")))
	run := func(yes string) (string, error) {
		cmd := m.Command(harness.Need(t, "bash"), claudeKey, ".make/setup.sh", "", "~", "~/src/app", yes)
		cmd.Dir = harness.Root(t)
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	if out, err := run(""); err == nil || m.Read(filepath.Join(m.Home, ".cursor", "mcp.json")) != "" {
		t.Errorf("it went on after a refusal:\n%s", out)
	}
	out, err := run("1")
	if mentions(t, out, "ACP_REPOS=~/src/app", "Changed Cursor", "export PATH", "Ready"); err != nil {
		t.Error(err)
	}
}
