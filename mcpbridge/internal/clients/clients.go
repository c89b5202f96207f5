// Package clients is the one table of MCP clients: where each keeps its servers, how it
// spells one, and what it needs for a call that takes hours.
package clients

import (
	"cmp"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

const (
	// serverName is what the clients call the bridge.
	serverName = "ambassy"
	// toolTimeout outlasts the four hours that acpbridge allows a turn by default.
	toolTimeout = 4*time.Hour + 10*time.Minute
)

// A Server is the bridge as a client reaches it: at a URL, or by a command.
type Server struct {
	URL     string
	Headers map[string]string

	Command string
	Args    []string
	Env     map[string]string
	// Secret says that Env may hold a token.
	Secret bool
}

// A Client is a program that speaks MCP.
type Client struct {
	Name  string // as the user types it
	Title string
	// Unasked says that the entry approves the tools, which the client would refuse where it cannot ask.
	Unasked bool

	program string
	// files may hold the user's servers. A new entry goes into the first that exists, or else the last.
	files func(getenv func(string) string) []string
	// section is the key of the servers in that file.
	section string
	entry   func(Server) entry
	// add and remove give the arguments of the client's own commands. They are nil for a
	// client that has none, or whose commands would change more than our entry.
	add    func(entry) []string
	remove []string
}

// entry has the keys of all the clients.
type entry struct {
	Type        string            `json:"type,omitempty"`
	URL         string            `json:"url,omitempty"`
	Headers     map[string]string `json:"headers,omitempty"`
	HTTPHeaders map[string]string `json:"http_headers,omitempty"`
	Command     any               `json:"command,omitempty"` // the program, or for opencode all the words
	Args        []string          `json:"args,omitempty"`
	Env         map[string]string `json:"env,omitempty"`
	Environment map[string]string `json:"environment,omitempty"`
	Timeout     int64             `json:"timeout,omitempty"` // milliseconds
	TimeoutSec  int64             `json:"tool_timeout_sec,omitempty"`
	Approval    string            `json:"default_tools_approval_mode,omitempty"`
	Trust       bool              `json:"trust,omitempty"`
}

func usual(s Server) entry {
	if s.URL != "" {
		return entry{Type: "http", URL: s.URL, Headers: s.Headers}
	}
	return entry{Type: "stdio", Command: s.Command, Args: s.Args, Env: s.Env}
}

// inShortCalls is for a client that has no timeout to set. A call returns within the minute
// that MCP's own libraries allow, and the model waits again.
func inShortCalls(s Server) entry {
	if s.URL == "" {
		s.Args = append(slices.Clone(s.Args), "--max-wait", "50s")
	}
	return usual(s)
}

// under gives files in the folder that a variable names, or else in one under the home folder.
func under(variable, inHome string, names ...string) func(func(string) string) []string {
	return func(getenv func(string) string) (files []string) {
		for _, name := range names {
			files = append(files, filepath.Join(cmp.Or(getenv(variable), filepath.Join(getenv("HOME"), inHome)), name))
		}
		return files
	}
}

// All are the clients that mcpbridge can be connected to.
var All = []Client{{
	Name: "claude", Title: "Claude Code", program: "claude",
	files: under("CLAUDE_CONFIG_DIR", "", ".claude.json"), section: "mcpServers",
	entry: func(s Server) entry {
		e := usual(s)
		e.Timeout = toolTimeout.Milliseconds()
		return e
	},
	add:    func(e entry) []string { return []string{"mcp", "add-json", "--scope", "user", serverName, compact(e)} },
	remove: []string{"mcp", "remove", "--scope", "user", serverName},
}, {
	// `codex mcp add` can set neither the timeout nor the approval, and drops the other servers' comments.
	Name: "codex", Title: "Codex", Unasked: true, program: "codex",
	files: under("CODEX_HOME", ".codex", "config.toml"), section: "mcp_servers",
	entry: func(s Server) entry {
		e := usual(s)
		e.Type, e.Headers, e.HTTPHeaders = "", nil, e.Headers
		e.TimeoutSec, e.Approval = int64(toolTimeout.Seconds()), "approve"
		return e
	},
}, {
	// `gemini mcp add` writes the other servers back with their $VARIABLES filled in, keys included.
	Name: "gemini", Title: "Gemini CLI", Unasked: true, program: "gemini",
	files: under("GEMINI_CLI_HOME", "", ".gemini/settings.json"), section: "mcpServers",
	entry: func(s Server) entry {
		e := usual(s)
		e.Timeout, e.Trust = toolTimeout.Milliseconds(), true
		return e
	},
}, {
	// `opencode mcp add` cannot set the timeout, and nothing undoes it.
	Name: "opencode", Title: "opencode", program: "opencode",
	files: under("XDG_CONFIG_HOME", ".config", "opencode/opencode.jsonc", "opencode/opencode.json"), section: "mcp",
	entry: func(s Server) entry {
		if s.URL != "" {
			return entry{Type: "remote", URL: s.URL, Headers: s.Headers, Timeout: toolTimeout.Milliseconds()}
		}
		return entry{Type: "local", Command: append([]string{s.Command}, s.Args...), Environment: s.Env, Timeout: toolTimeout.Milliseconds()}
	},
}, {
	Name: "cursor", Title: "Cursor", program: "cursor",
	files: under("", ".cursor", "mcp.json"), section: "mcpServers",
	entry: func(s Server) entry {
		e := inShortCalls(s)
		if s.URL != "" {
			e.Type = "" // Cursor tells by the URL
		}
		return e
	},
}, {
	Name: "vscode", Title: "VS Code", program: "code",
	files: vscodeFiles, section: "servers", entry: inShortCalls,
}}

func vscodeFiles(getenv func(string) string) []string {
	const file = "Code/User/mcp.json"
	switch runtime.GOOS {
	case "darwin":
		return under("", "Library/Application Support", file)(getenv)
	case "windows":
		return under("APPDATA", "AppData/Roaming", file)(getenv)
	}
	return under("XDG_CONFIG_HOME", ".config", file)(getenv)
}

// Describe returns what the user would do by hand, and the text to do it with.
func (c Client) Describe(s Server, getenv func(string) string) (advice, text string) {
	e, file := c.entry(s), c.file(getenv)
	switch {
	case c.add != nil:
		words := c.add(e)
		words[len(words)-1] = "'" + strings.ReplaceAll(words[len(words)-1], "'", `'\''`) + "'"
		return "Run this to add the bridge to " + c.Title + ":", c.program + " " + strings.Join(words, " ") + "\n"
	case isTOML(file):
		return "Add this to " + file + ":", tomlTable(c.section, e)
	}
	advice = "Merge this into " + file + ":"
	if e.Timeout == 0 && s.URL != "" {
		advice = c.Title + " has no tool timeout to set; if it cuts long calls short, run mcpbridge with MCP_MAX_WAIT_MS=50000.\n" + advice
	}
	return advice, indented(map[string]map[string]entry{c.section: {serverName: e}}, "", "  ") + "\n"
}
