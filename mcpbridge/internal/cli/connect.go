package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ambassy/ambassy/mcpbridge/internal/clients"
	"github.com/ambassy/ambassy/mcpbridge/internal/serve"
	"github.com/ambassy/ambassy/mcpbridge/internal/settings"
	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/service"
)

func connectCommand(rt *service.Runtime) *cobra.Command {
	var (
		stdio, install, uninstall, yes bool
		names                          []string
	)
	for _, client := range clients.All {
		names = append(names, client.Name)
	}
	cmd := &cobra.Command{
		Use:   "connect [" + strings.Join(names, "|") + "]",
		Short: "Add the bridge to your MCP clients, or print one's set-up",
		Long: "With --install or --uninstall, changes the clients that are named, or else each that it finds. At a terminal it asks first.\n" +
			"With neither, prints the set-up of one client, token included, and changes nothing.",
		Example:   "  mcpbridge connect --install\n  mcpbridge connect --uninstall cursor\n  mcpbridge connect codex --stdio",
		ValidArgs: names,
		RunE: func(cmd *cobra.Command, args []string) error {
			var named []clients.Client
			for _, arg := range args {
				i := slices.Index(names, strings.ToLower(arg))
				if i < 0 {
					return service.Usagef("%q is none of the clients %s", arg, strings.Join(names, ", "))
				}
				named = append(named, clients.All[i])
			}
			if uninstall {
				return changeClients(cmd.Context(), rt, named, nil, yes)
			}
			if !install && len(named) != 1 {
				return service.Usagef("give --install, or name one client: %s", strings.Join(names, ", "))
			}
			var cfg settings.Config
			if err := rt.Load(&cfg); err != nil {
				return err
			}
			describe := httpServer
			if stdio || install {
				describe = stdioServer
			}
			server, err := describe(&cfg)
			switch {
			case err != nil:
				return err
			case install:
				return changeClients(cmd.Context(), rt, named, &server, yes)
			}
			advice, text := named[0].Describe(server, clientVariables(rt))
			rt.Narrate("%s", advice)
			_, err = fmt.Fprint(rt.Stdout, text)
			return err
		},
	}
	cmd.Flags().BoolVar(&stdio, "stdio", false, "print a set-up in which the client starts its own bridge, with no port and no token")
	cmd.Flags().BoolVar(&install, "install", false, "add the bridge to the clients, on stdio")
	cmd.Flags().BoolVar(&uninstall, "uninstall", false, "take it out again")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "ask nothing")
	cmd.MarkFlagsMutuallyExclusive("install", "uninstall")
	return cmd
}

func httpServer(cfg *settings.Config) (clients.Server, error) {
	if cfg.Port == 0 {
		return clients.Server{}, service.Usagef("MCP_PORT is 0, so the address changes at every start; set a port, or use --stdio")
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
	return clients.Server{URL: address.String(), Headers: map[string]string{"Authorization": "Bearer " + token}}, err
}

// stdioServer gives the bridge the settings that it has in this shell. A client has
// another folder, drops variables, and may add those of a project's .env.
func stdioServer(cfg *settings.Config) (clients.Server, error) {
	program, err := os.Executable()
	server := clients.Server{Command: program, Args: []string{"stdio"}, Env: map[string]string{}}
	file := config.NewEnv()
	if _, missing := os.Stat(cfg.Env.File()); missing == nil {
		server.Args = append(server.Args, "--env-file", cfg.Env.File())
		file = config.ReadEnv(nil, cfg.Env.File())
	} else if folder := cfg.Env.Get("XDG_CONFIG_HOME"); folder != "" {
		server.Env["XDG_CONFIG_HOME"] = folder
	}
	if folder := cfg.Env.Get("XDG_STATE_HOME"); folder != "" {
		server.Env["XDG_STATE_HOME"] = folder
	}
	absolute := map[string]string{"STATE_DIR": string(cfg.StateDir), "LOG_DIR": string(cfg.LogDir)}
	loaded, loadErr := cfg.Env.Load(new(settings.Config))
	for _, setting := range loaded {
		value := cmp.Or(absolute[setting.Name], cfg.Env.Get(setting.Name))
		if setting.Origin == config.FromEnvironment && value != file.Get(setting.Name) && !slices.Contains(listenerSettings, setting.Name) {
			server.Env[setting.Name] = value
			server.Secret = server.Secret || setting.Value != value // which shows a secret masked
		}
	}
	server.Args = append(server.Args, "--"+onlyEnvFlag, strings.Join(append([]string{"HOME"}, slices.Sorted(maps.Keys(server.Env))...), ","))
	return server, errors.Join(err, loadErr)
}

// listenerSettings mean nothing on stdio.
var listenerSettings = []string{"MCP_HOST", "MCP_PORT", "MCP_TOKEN", "MCP_ALLOWED_HOSTS", "MCP_TLS_CERT_FILE", "MCP_TLS_KEY_FILE"}

func shellQuote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
