package launch

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
)

// placeVariables say where the operator's settings, caches and session are.
var placeVariables = strings.Fields(`XDG_CONFIG_HOME XDG_STATE_HOME XDG_DATA_HOME XDG_CACHE_HOME GIT_CONFIG_GLOBAL
	GOPATH GOMODCACHE GOCACHE GOENV CARGO_HOME NPM_CONFIG_CACHE PIP_CACHE_DIR`)

// DescribesMachine reports whether a variable tells the bridge of the operator's account
// and tools. None of these holds a secret. TMPDIR is left out, since it may end with its shell.
func DescribesMachine(name string) bool {
	return everyday().MatchString(name) && !NamesProxy(name) && name != "TMPDIR" ||
		slices.Contains(toolVariables, name) || slices.Contains(placeVariables, name)
}

// NamesProxy reports whether a variable chooses the operator's proxy.
func NamesProxy(name string) bool { return proxyName().MatchString(name) }

// FindCredential says what the agent would be billed to if the extra variables were set,
// and which of them it would use. It needs no adapter.
//
// The agent's own settings can name any variable, so it tries leaving them out.
func FindCredential(cfg Config, model string, extra map[string]string) (kind string, used []string, err error) {
	environ := cfg.Environ
	try := func(names []string) (profile.Setup, error) {
		cfg.Environ = slices.Clone(environ)
		for _, name := range names {
			cfg.Environ = append(cfg.Environ, name+"="+extra[name])
		}
		l := &Launcher{cfg: cfg, env: parseEnviron(cfg.Environ), outside: cfg.outsideEnv()}
		return cfg.Profile.Setup(l.host(model))
	}
	used = slices.Sorted(maps.Keys(extra))
	whole, err := try(used)
	if err != nil {
		return "", nil, err
	}
	// Most make no difference, so they go in large groups first.
	for _, size := range []int{32, 8, 2, 1} {
		for i := 0; i < len(used); {
			fewer := slices.Delete(slices.Clone(used), i, min(i+size, len(used)))
			if setup, err := try(fewer); err == nil && outline(setup) == outline(whole) {
				used = fewer
			} else {
				i += size
			}
		}
	}
	return whole.Credential, used, nil
}

// outline is equal for setups that reach the same model in the same way.
func outline(s profile.Setup) string {
	env := maps.Clone(s.Env)
	delete(env, "OPENCODE_SERVER_PASSWORD") // random
	reach := slices.Concat(s.Keys, s.Hosts, s.Reads, s.Writes)
	for _, route := range s.Routes {
		reach = append(reach, route.Upstream.String())
	}
	slices.Sort(reach)
	return fmt.Sprint(s.Credential, env, s.Files, s.Logins, reach)
}
