package launch

import (
	"maps"
	"os/user"
	"regexp"
	"slices"
	"strings"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
)

var (
	// everyday matches the variables that every adapter and terminal gets.
	everyday = regexp.MustCompile(`^(HOME|USER|LOGNAME|SHELL|TMPDIR|TZ|LANG|LANGUAGE|LC_[A-Z]+` +
		`|(?i:(HTTPS?|ALL|NO)_PROXY)|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS)$`)

	// never matches the bridges' tokens, and the marks that a parent agent leaves,
	// with which Claude refuses to start or reports to that parent.
	never = regexp.MustCompile(`^(A2A_TOKENS?|A2A_AGENTS|MCP_TOKEN|CLAUDECODE|CLAUDE_CODE_(ENTRYPOINT|SSE_PORT|SESSION_ID)` +
		`|CODEX_(SANDBOX.*|THREAD_ID)|GEMINI_CLI|OPENCODE|OPENCODE_PID)$`)

	secretName = regexp.MustCompile(`KEY|TOKEN|SECRET|PASSWORD|CUSTOM_HEADERS`)
)

func withheld(name string) bool { return never.MatchString(name) }

func parseEnviron(environ []string) map[string]string {
	env := map[string]string{}
	for _, pair := range environ {
		if name, value, _ := strings.Cut(pair, "="); value != "" && !withheld(name) {
			env[name] = value
		}
	}
	return env
}

func formatEnviron(env map[string]string) []string {
	environ := make([]string, 0, len(env))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		environ = append(environ, name+"="+env[name])
	}
	return environ
}

func (l *Launcher) home() string {
	if home := l.env["HOME"]; home != "" {
		return home
	}
	if account, err := user.Current(); err == nil {
		return account.HomeDir
	}
	return "/nonexistent"
}

// baseEnv is the environment of a terminal. It has none of the profile's keys.
func (l *Launcher) baseEnv() map[string]string {
	env := map[string]string{"PATH": strings.Join(l.pathDirs(), ":"), "HOME": l.home()}
	for name, value := range l.env {
		if everyday.MatchString(name) || slices.Contains(l.cfg.PassEnv, name) && name != "PATH" {
			env[name] = value
		}
	}
	return env
}

func (l *Launcher) adapterEnv(setup profile.Setup) map[string]string {
	env := l.baseEnv()
	maps.Copy(env, setup.Env)
	return env
}

// secretValues leaves out paths and short values, such as a number of tokens,
// which would be masked wherever they happened to appear.
func secretValues(env map[string]string) []string {
	var secrets []string
	for name, value := range env {
		if secretName.MatchString(name) && len(value) >= 8 && !strings.HasSuffix(name, "_FILE") {
			secrets = append(secrets, value)
		}
	}
	slices.Sort(secrets)
	return secrets
}
