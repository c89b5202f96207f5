package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ambassy/ambassy/mcpbridge/internal/serve"
	"github.com/ambassy/ambassy/mcpbridge/internal/settings"
	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/service"
)

const (
	serverName = "ambassy"
	// toolTimeout outlasts the four hours that acpbridge allows a turn by default.
	toolTimeout = 4*time.Hour + 10*time.Minute
)

// entry is a server as the clients' JSON files describe it.
type entry struct {
	Type    string            `json:"type,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	Timeout int64             `json:"timeout,omitempty"` // milliseconds
}

// A setup is one client's way to learn of a server: what to do with the text, and the text.
type setup func(entry) (advice, text string)

const noTimeoutSetting = " It has no tool timeout to set; if it cuts long calls short, run mcpbridge with MCP_MAX_WAIT_MS=50000."

var setups = map[string]setup{
	"claude": func(e entry) (string, string) {
		e.Timeout = toolTimeout.Milliseconds()
		return "Run this to add the bridge to Claude Code:",
			fmt.Sprintf("claude mcp add-json --scope user %s %s", serverName, shellQuote(compact(e)))
	},
	"codex": func(e entry) (string, string) {
		// JSON's strings and arrays of strings are TOML's too.
		location := fmt.Sprintf("command = %s\nargs = %s", compact(e.Command), compact(e.Args))
		if len(e.Env) > 0 {
			var pairs []string
			for _, name := range slices.Sorted(maps.Keys(e.Env)) {
				pairs = append(pairs, name+" = "+compact(e.Env[name]))
			}
			location += "\nenv = { " + strings.Join(pairs, ", ") + " }"
		}
		if e.URL != "" {
			location = fmt.Sprintf("url = %s\nhttp_headers = { Authorization = %s }", compact(e.URL), compact(e.Headers["Authorization"]))
		}
		return "Add this to ~/.codex/config.toml:",
			fmt.Sprintf("[mcp_servers.%s]\n%s\ntool_timeout_sec = %.0f", serverName, location, toolTimeout.Seconds())
	},
	"cursor": func(e entry) (string, string) {
		if e.URL != "" {
			e.Type = "" // Cursor tells by the URL
		}
		return "Merge this into Cursor's ~/.cursor/mcp.json." + noTimeoutSetting, serversFile("mcpServers", e)
	},
	"vscode": func(e entry) (string, string) {
		return `Merge this into VS Code's mcp.json ("MCP: Open User Configuration").` + noTimeoutSetting, serversFile("servers", e)
	},
}

func connectCommand(rt *service.Runtime) *cobra.Command {
	var stdio bool
	cmd := &cobra.Command{
		Use:       "connect claude|codex|cursor|vscode",
		Short:     "Print an MCP client's set-up, token included",
		ValidArgs: []string{"claude", "codex", "cursor", "vscode"},
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || setups[args[0]] == nil {
				return service.Usagef("name one client: claude, codex, cursor or vscode")
			}
			return nil
		},
		RunE: func(_ *cobra.Command, args []string) error {
			var cfg settings.Config
			if err := rt.Load(&cfg); err != nil {
				return err
			}
			describe := httpEntry
			if stdio {
				describe = stdioEntry
			}
			server, err := describe(&cfg)
			if err != nil {
				return err
			}
			advice, text := setups[args[0]](server)
			rt.Narrate("%s", advice)
			_, err = fmt.Fprintln(rt.Stdout, text)
			return err
		},
	}
	cmd.Flags().BoolVar(&stdio, "stdio", false, "have the client start its own bridge, with no port and no token")
	return cmd
}

func httpEntry(cfg *settings.Config) (entry, error) {
	if cfg.Port == 0 {
		return entry{}, service.Usagef("MCP_PORT is 0, so the address changes at every start; set a port, or use --stdio")
	}
	token, err := serve.Token(cfg)
	listener := cfg.Listen(token)
	address := listener.LocalURL(serve.Path)
	if listener.Wide() {
		// The client may be on another machine, and a certificate is for a name.
		host := cfg.AllowedHosts[0]
		if _, _, noPort := net.SplitHostPort(host); noPort != nil {
			host = net.JoinHostPort(strings.Trim(host, "[]"), address.Port())
		}
		address.Host = host
	}
	return entry{Type: "http", URL: address.String(), Headers: map[string]string{"Authorization": "Bearer " + token}}, err
}

func stdioEntry(cfg *settings.Config) (entry, error) {
	program, err := os.Executable()
	server := entry{Type: "stdio", Command: program, Args: []string{"stdio"}, Env: map[string]string{}}
	if _, missing := os.Stat(cfg.Env.File()); missing == nil {
		server.Args = append(server.Args, "--env-file", cfg.Env.File())
	}
	// The client starts the bridge without this shell's variables or its folder.
	absolute := map[string]string{"STATE_DIR": string(cfg.StateDir), "LOG_DIR": string(cfg.LogDir)}
	loaded, loadErr := cfg.Env.Load(new(settings.Config))
	for _, setting := range loaded {
		if setting.Origin == config.FromEnvironment && !slices.Contains(listenerSettings, setting.Name) {
			server.Env[setting.Name] = cmp.Or(absolute[setting.Name], cfg.Env.Get(setting.Name))
		}
	}
	return server, errors.Join(err, loadErr)
}

// listenerSettings mean nothing on stdio.
var listenerSettings = []string{"MCP_HOST", "MCP_PORT", "MCP_TOKEN", "MCP_ALLOWED_HOSTS", "MCP_TLS_CERT_FILE", "MCP_TLS_KEY_FILE"}

// compact and serversFile encode strings and structs of them, which cannot fail.
func compact(value any) string {
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

func serversFile(key string, e entry) string {
	encoded, _ := json.MarshalIndent(map[string]map[string]entry{key: {serverName: e}}, "", "  ")
	return string(encoded)
}

func shellQuote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
