package serve

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/server"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ambassy/ambassy/mcpbridge/internal/settings"
	"github.com/ambassy/ambassy/mcpbridge/internal/tools"
	"github.com/ambassy/ambassy/shared/listen"
	"github.com/ambassy/ambassy/shared/service"
	"github.com/ambassy/ambassy/shared/tracing/export"
)

// Path is where MCP is served.
const Path = "/mcp"

const (
	maxRequestBytes = 32 << 20
	maxWaitingHTTP  = 10_000
	// sessionIdle only frees memory. A session id stays valid after it, and
	// after a restart, because no call depends on what a session holds.
	sessionIdle = 5 * time.Minute
)

// HTTP serves MCP over Streamable HTTP until ctx ends. It is ready as soon as
// it listens: the agents may come and go.
func HTTP(ctx context.Context, rt *service.Runtime, cfg *settings.Config) error {
	token, err := Token(cfg)
	if err != nil {
		return err
	}
	listenConfig := cfg.Listen(token)
	listenConfig.MaxBodyBytes = maxRequestBytes
	listener, err := listen.Listen(ctx, listenConfig)
	if err != nil {
		return err
	}
	logs := rt.OpenLog(cfg)
	defer logs.Close()
	traces, flush := export.Start(ctx, rt.Name, cfg.Env, rt.Report)
	defer flush()
	relay := NewRelay(rt, cfg, logs.Channel("calls"))
	if listenConfig.Wide() || len(cfg.AllowedHosts) > 0 {
		relay.Checkouts = ""
	}

	mcpServer := tools.NewServer(relay, toolOptions(rt, cfg, traces, maxWaitingHTTP))
	transport := server.NewStreamableHTTPServer(mcpServer.MCP,
		server.WithDisableStreaming(true),           // the bridge never speaks unasked
		server.WithDisableLocalhostProtection(true), // the guard checks Host, and Origin too
		server.WithMaxRequestBodyBytes(maxRequestBytes),
		server.WithSessionIdleTTL(sessionIdle),
		server.WithStreamableHTTPLogger(slog.New(slog.DiscardHandler)), // it only tells of clients that left
	)
	mux := http.NewServeMux()
	mux.Handle(Path, &endpoint{router: &mcpServer.Router, transport: transport, heartbeat: cfg.Heartbeat.Duration()})
	mux.Handle("GET /metrics", promhttp.HandlerFor(prometheus.DefaultGatherer, promhttp.HandlerOpts{}))

	address := strings.TrimSuffix(listener.URL(), "/") + Path
	return rt.Serve(ctx, service.Endpoint{
		Server:   listen.NewServer(listen.NewGuard(listenConfig).Wrap(rt.Health.Handler("/", mux))),
		Listener: listener,
		URL:      address,
		Started: func() {
			aliases := relay.Agents.Aliases()
			relay.Log.Info().Str("transport", "http").Str("url", address).Strs("agents", aliases).Msg("mcp.listen")
			rt.Narrate("agents: %s", strings.Join(aliases, ", "))
			rt.Narrate("to set a client up: %s connect claude|codex|cursor|vscode", rt.Name)
		},
		Drain: func(ctx context.Context) error {
			mcpServer.Close(ctx)
			return transport.Shutdown(ctx)
		},
	})
}
