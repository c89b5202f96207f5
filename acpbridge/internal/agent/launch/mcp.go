package launch

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/mcpfile"
	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
	"github.com/ambassy/ambassy/acpbridge/internal/confine/egress"
)

// LoadMCPServers reads the operator's file of MCP servers for every later sandbox, and
// describes each in a line that has no secret. Call it before the launcher is shared.
func (l *Launcher) LoadMCPServers(file string) (lines []string, err error) {
	data, err := profile.ReadStart(os.OpenFile, file, 1<<20)
	if err != nil {
		return nil, fmt.Errorf("ACP_MCP_SERVERS must name a file that can be read: %w", err)
	}
	servers, err := mcpfile.Parse(data, func(name string) string { return l.env[name] })
	if err != nil {
		return nil, fmt.Errorf("ACP_MCP_SERVERS names %s, and %w", file, err)
	}
	for _, server := range servers {
		if server.URL != nil {
			lines = append(lines, fmt.Sprintf("%s: at %s://%s, through the gateway", server.Name, server.URL.Scheme, server.URL.Host))
			continue
		}
		if !l.locate(server.Command, filepath.Dir(file)) {
			return nil, fmt.Errorf("ACP_MCP_SERVERS names %s, and the command of the server %q is not an executable file or on PATH; "+
				`install it or give its full path, and put its arguments in "args"`, file, server.Name)
		}
		lines = append(lines, fmt.Sprintf("%s: runs %s beside the agent", server.Name, server.Command[0]))
	}
	if l.mcp = servers; len(servers) > 0 {
		l.cfg.Profile.AutoLoaded = slices.Concat(l.cfg.Profile.AutoLoaded, l.cfg.Profile.MCP.AutoLoaded)
	}
	return lines, nil
}

// locate gives a command's program, and the files that its arguments name, their full paths.
// The server will run in the workspace, and its owner thinks of the file's folder.
func (l *Launcher) locate(command []string, dir string) (found bool) {
	for i, word := range command {
		path := filepath.Join(dir, word)
		if rest, ok := strings.CutPrefix(word, "~/"); ok {
			command[i] = filepath.Join(l.env["HOME"], rest)
		} else if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && !filepath.IsAbs(word) && (i > 0 || strings.Contains(word, "/")) {
			command[i] = path
		}
	}
	command[0] = l.env.lookPath(command[0])
	return command[0] != ""
}

// mcpWords are the words of the servers' commands.
func (l *Launcher) mcpWords() (words []string) {
	for _, server := range l.mcp {
		words = append(words, server.Command...)
	}
	return words
}

func (l *Launcher) mcpSecrets() (secrets []string) {
	for _, server := range l.mcp {
		secrets = append(secrets, server.Secrets...)
	}
	return secrets
}

func (l *Launcher) mcpRoutes() (routes []egress.MCPRoute) {
	for _, server := range l.mcp {
		if server.URL != nil {
			routes = append(routes, egress.MCPRoute{Name: server.Name, URL: server.URL, Header: server.Header, Secrets: server.Secrets})
		}
	}
	return routes
}

// listMCPServers returns the servers as the agent is told them, once the sandbox's environment is complete.
// Of one on HTTP it learns only the gateway's address.
func (s *Sandbox) listMCPServers() []acp.McpServer {
	habits, list := s.launcher.cfg.Profile.MCP, []acp.McpServer{}
	hidden := 0
	hide := func(value string) string {
		if !habits.OnCommandLine {
			return value
		}
		hidden++
		name := fmt.Sprint("AMBASSY_MCP_", hidden)
		s.setup.Env[name] = value
		return "${" + name + "}"
	}
	for _, server := range s.launcher.mcp {
		if server.URL != nil {
			list = append(list, acp.McpServer{Http: &acp.McpServerHttpInline{
				Type: "http", Name: server.Name, Url: "http://" + s.address + egress.MCPPath + server.Name,
				Headers: []acp.HttpHeader{{Name: "Authorization", Value: "Bearer " + hide(s.placeholder)}},
			}})
			continue
		}
		env := environment{}
		if habits.BareEnv {
			maps.Copy(env, s.env)
		}
		maps.Copy(env, server.Env)
		stdio := &acp.McpServerStdio{Name: server.Name, Command: server.Command[0], Args: server.Command[1:], Env: []acp.EnvVariable{}}
		for _, name := range slices.Sorted(maps.Keys(env)) {
			stdio.Env = append(stdio.Env, acp.EnvVariable{Name: name, Value: hide(env[name])})
		}
		list = append(list, acp.McpServer{Stdio: stdio})
	}
	return list
}

// CallsMCP reports whether a permission request is for a tool of one of the operator's MCP servers.
func (s *Sandbox) CallsMCP(params acp.RequestPermissionRequest) bool {
	return slices.ContainsFunc(s.launcher.mcp, func(server mcpfile.Server) bool { return s.launcher.cfg.Profile.MCP.Calls(server.Name, params) })
}
