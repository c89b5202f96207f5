package app

import (
	"cmp"
	"context"
	"strings"
)

// loadMCPServers comes before the credential is found, which has their secrets masked with its own.
func (a *agent) loadMCPServers(context.Context) (finding, error) {
	if a.launcher == nil || a.cfg.MCPServers == "" {
		return finding{}, nil
	}
	lines, err := a.launcher.LoadMCPServers(string(a.cfg.MCPServers))
	if err != nil {
		return operatorsFault(err)
	}
	return good.because("%s", cmp.Or(strings.Join(lines, "\n"), "the file lists none")), nil
}
