package setup_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

func TestABrokenClientDoesNotKeepTheOthersFromBeingConnected(t *testing.T) {
	m := newMachine(t)
	mentions(t, m.Must("mcpbridge", nil, "connect", "--install"), "No MCP client was found")

	const broken, mine = `{"mcpServers": `, "# Mine.\n[mcp_servers.other]\ncommand = 'other' # why\n"
	gemini, codex := filepath.Join(m.Home, ".gemini", "settings.json"), filepath.Join(m.Home, ".codex", "config.toml")
	m.Write(gemini, broken)
	m.Write(codex, mine)
	m.Write(filepath.Join(m.Tools, "claude"), "#!/bin/sh\necho not today; exit 1\n")
	out, code := m.Run("mcpbridge", nil, "connect", "--install")
	if mentions(t, out, gemini+" cannot be understood", "not today", "Changed Codex."); code != 1 || m.Read(gemini) != broken || exists(filepath.Join(m.Home, ".cursor")) {
		t.Errorf("it ended with %d, or changed another client:\n%s", code, out)
	}
	mentions(t, m.Read(codex), mine, m.Program("mcpbridge"), `default_tools_approval_mode = "approve"`, "tool_timeout_sec = 15000")
	mentions(t, m.Must("mcpbridge", nil, "connect", "--install", "Codex"), "connected already")

	if m.Must("mcpbridge", nil, "connect", "--uninstall", "codex"); m.Read(codex) != mine {
		t.Errorf("the uninstall left:\n%s", m.Read(codex))
	}
}

func TestOthersCannotReadATokenInAClientsSettings(t *testing.T) {
	m := newMachine(t)
	// Every user can read a command's arguments, so Claude's own command must not get the token.
	m.Write(filepath.Join(m.Tools, "claude"), "#!/bin/sh\nexit 1\n")
	for client, name := range map[string]string{"cursor": ".cursor/mcp.json", "claude": ".claude.json"} {
		file := filepath.Join(m.Home, name)
		m.Write(file, `{"mine": 1}`)
		harness.Check(t, os.Chmod(file, 0o644))
		m.Must("mcpbridge", harness.Env{"A2A_TOKEN": "opensesame"}, "connect", "--install", client)
		info, err := os.Stat(file)
		harness.Check(t, err)
		if mentions(t, m.Read(file), "opensesame", `"mine": 1`); info.Mode() != 0o600 {
			t.Errorf("%s has the mode %v", name, info.Mode())
		}
	}
}
