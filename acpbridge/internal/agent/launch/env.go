package launch

import (
	"cmp"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/ambassy/ambassy/shared/sandbox"
)

var (
	// everyday matches the variables that every adapter and terminal gets.
	everyday = lazyRegexp(`^(PATH|HOME|USER|LOGNAME|SHELL|TMPDIR|TZ|LANG|LANGUAGE|LC_[A-Z]+` +
		`|(?i:(HTTPS?|ALL|NO)_PROXY)|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS)$`)

	// withheld matches the bridges' tokens, their collector's, and the marks that a parent agent leaves,
	// with which Claude refuses to start or reports to that parent.
	withheld = lazyRegexp(`^(A2A_TOKENS?|A2A_AGENTS|MCP_TOKEN|ACP_(DATABASE|BLOB)_URL|OTEL_EXPORTER_OTLP_(TRACES_)?HEADERS|CLAUDECODE|CLAUDE_CODE_(ENTRYPOINT|SSE_PORT|SESSION_ID)` +
		`|CODEX_(SANDBOX.*|THREAD_ID)|GEMINI_CLI|OPENCODE|OPENCODE_PID)$`)

	proxyName  = lazyRegexp(`^(?i:(HTTPS?|ALL|NO)_PROXY)$`)
	secretName = lazyRegexp(`KEY|TOKEN|SECRET|PASSWORD|CUSTOM_HEADERS`)
)

// lazyRegexp compiles at first use: every keeper is this program started again, and
// would pay for it at each start.
func lazyRegexp(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

const shortestSecret = 8

// environment holds variables by name.
type environment map[string]string

// parseEnviron gives an environment that has a HOME, and a PATH with no relative
// entries, which would find programs in the workspace.
func parseEnviron(environ []string) environment {
	env := environment{"HOME": "/nonexistent"}
	if account, err := user.Current(); err == nil {
		env["HOME"] = account.HomeDir
	}
	for _, pair := range environ {
		if name, value, _ := strings.Cut(pair, "="); value != "" && !withheld().MatchString(name) {
			env[name] = value
		}
	}
	dirs := filepath.SplitList(cmp.Or(env["PATH"], "/usr/local/bin:/usr/bin:/bin"))
	env["PATH"] = strings.Join(slices.DeleteFunc(dirs, func(dir string) bool { return !filepath.IsAbs(dir) }), ":")
	return env
}

// outsideEnv is the environment for programs that run outside the sandbox. Its PATH has
// no folder that a confined agent can write, such as a virtual environment in ACP_CWD.
func (c Config) outsideEnv() environment {
	env, writable := parseEnviron(c.Environ), append([]string{c.Cwd}, c.Write...)
	if c.Confine == Off {
		return env
	}
	env["PATH"] = strings.Join(slices.DeleteFunc(filepath.SplitList(env["PATH"]), func(dir string) bool {
		// The folders above it count too, since the agent could make one of them a link.
		for ; dir != "/"; dir = filepath.Dir(dir) {
			if slices.ContainsFunc(writable, func(folder string) bool { return sandbox.Contains(folder, dir) }) {
				return true
			}
		}
		return false
	}), ":")
	return env
}

// allowed returns the everyday variables and the named ones, and so none of the profile's keys.
func (e environment) allowed(names []string) environment {
	env := environment{}
	for name, value := range e {
		if everyday().MatchString(name) || slices.Contains(names, name) {
			env[name] = value
		}
	}
	return env
}

// setInBothCases is for the proxy variables, since programs differ in which they read.
func (e environment) setInBothCases(name, value string) {
	e[name], e[strings.ToLower(name)] = value, value
}

func (e environment) list() (environ []string) {
	for name, value := range e {
		environ = append(environ, name+"="+value)
	}
	slices.Sort(environ)
	return environ
}

// secrets leaves out paths and short values, such as a number of tokens,
// which would be masked wherever they happened to appear.
func (e environment) secrets() (values []string) {
	for name, value := range e {
		if secretName().MatchString(name) && len(value) >= shortestSecret && !strings.HasSuffix(name, "_FILE") {
			values = append(values, value)
		}
	}
	slices.Sort(values)
	return values
}

// lookPath returns the full path of a program, or "". exec.LookPath alone would
// search this process's PATH, and the adapter's may come from the env file.
func (e environment) lookPath(name string) string {
	dirs := filepath.SplitList(e["PATH"])
	if strings.Contains(name, "/") {
		dirs = []string{""}
	}
	for _, dir := range dirs {
		path, _ := filepath.Abs(filepath.Join(dir, name))
		if _, err := exec.LookPath(path); err == nil {
			return path
		}
	}
	return ""
}
