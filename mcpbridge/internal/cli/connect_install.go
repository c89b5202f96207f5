package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/ambassy/ambassy/mcpbridge/internal/clients"
	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/service"
)

// clientVariables leaves out the env file, which the clients do not read.
func clientVariables(rt *service.Runtime) func(string) string {
	env := config.NewEnv(rt.Environ()...)
	return func(name string) string {
		if name == "HOME" {
			home, _ := os.UserHomeDir()
			return cmp.Or(env.Get(name), home)
		}
		return env.Get(name)
	}
}

// changeClients adds the server to the named clients or to all that are found. A nil server
// is removed. One client that fails does not keep the others from being changed.
func changeClients(ctx context.Context, rt *service.Runtime, named []clients.Client, server *clients.Server, yes bool) error {
	getenv := clientVariables(rt)
	switch {
	case getenv("HOME") == "":
		return service.Usagef("HOME is not set, and the clients keep their settings under it")
	case server != nil && strings.Contains(server.Command, "/go-build"):
		return errors.New("this program was built by `go run` and will not last; run `make setup`")
	case named == nil:
		named = slices.DeleteFunc(slices.Clone(clients.All), func(c clients.Client) bool { return !c.Found(getenv) })
	}
	if len(named) == 0 {
		rt.Narrate("No MCP client was found. Run this again when you have one. `mcpbridge ask` needs none.")
		return nil
	}

	var (
		changes []clients.Change
		faults  []error
	)
	fail := func(c clients.Client, err error) {
		if server != nil {
			err = fmt.Errorf("%w\n  `mcpbridge connect %s --stdio` prints what to add by hand", err, c.Name)
		}
		faults = append(faults, fmt.Errorf("%s: %w", c.Title, err))
	}
	rt.Narrate("MCP clients:")
	for _, client := range named {
		change, err := client.Plan(server, getenv)
		action := describeChange(change, server != nil, getenv("HOME"))
		if err != nil {
			action = "cannot be changed"
			fail(client, err)
		} else if change.Needed {
			changes = append(changes, change)
		}
		rt.Narrate("  %-12s %s", client.Title, action)
	}
	if changes == nil {
		return errors.Join(faults...)
	}
	if !yes && rt.Interactive() {
		if err := rt.Confirm(ctx); err != nil {
			return err
		}
	}
	var changed []string
	for _, change := range changes {
		if err := change.Apply(ctx, rt.Environ()); err != nil {
			fail(change.Client, err)
		} else {
			changed = append(changed, change.Client.Title)
		}
	}
	if changed != nil {
		rt.Narrate("Changed %s. Restart any that is open.", strings.Join(changed, ", "))
	}
	return errors.Join(faults...)
}

func describeChange(change clients.Change, install bool, home string) string {
	file := change.File
	if rest, ok := strings.CutPrefix(file, home+"/"); ok {
		file = "~/" + rest
	}
	var unasked string
	if change.Client.Unasked {
		unasked = ", whose tools it calls without asking"
	}
	switch {
	case !change.Needed && install:
		return "is connected already"
	case !change.Needed:
		return "is not connected"
	case !install:
		return "in " + file + ", remove the server ambassy"
	case change.Had:
		return "in " + file + ", replace the server ambassy" + unasked
	}
	return "in " + file + ", add the server ambassy" + unasked
}
