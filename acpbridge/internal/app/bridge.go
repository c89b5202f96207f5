// Package app puts acpbridge together, and takes it apart again in the right order.
package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/acpclient"
	"github.com/ambassy/ambassy/acpbridge/internal/agent/launch"
	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/api/executor"
	"github.com/ambassy/ambassy/acpbridge/internal/core/approval"
	"github.com/ambassy/ambassy/acpbridge/internal/core/conversation"
	"github.com/ambassy/ambassy/acpbridge/internal/core/pool"
	"github.com/ambassy/ambassy/acpbridge/internal/core/retention"
	"github.com/ambassy/ambassy/acpbridge/internal/core/traffic"
	"github.com/ambassy/ambassy/acpbridge/internal/core/turn"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/settings"
	"github.com/ambassy/ambassy/acpbridge/internal/store/sqlite"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
	"github.com/ambassy/ambassy/shared/a2aserver"
	"github.com/ambassy/ambassy/shared/localtoken"
	"github.com/ambassy/ambassy/shared/safetext"
	"github.com/ambassy/ambassy/shared/service"
)

type bridge struct {
	rt        *service.Runtime
	cfg       *settings.Config
	heartbeat time.Duration

	// The steps set these.
	tokenFolder localtoken.Folder // if the token was made
	spec        domain.Spec
	workspaces  *workspace.Manager
	command     settings.Words
	launcher    *launch.Launcher
	credential  launch.Credential

	events *telemetry.Stream
	server *a2aserver.Server
}

// Serve runs the bridge until ctx ends.
func Serve(ctx context.Context, rt *service.Runtime, cfg *settings.Config) error {
	return (&bridge{rt: rt, cfg: cfg, heartbeat: time.Minute}).run(ctx)
}

// run goes through the steps, and then takes what only one bridge can hold.
func (b *bridge) run(ctx context.Context) (err error) {
	for _, step := range steps {
		if _, err := step.run(b, ctx); err != nil {
			return err
		}
	}
	store, err := sqlite.Open(ctx, b.cfg.Dir(), b.cfg.Agent)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	log := b.rt.OpenLog(b.cfg)
	defer log.Close()
	metrics, secrets := telemetry.NewMetrics(), b.secrets()
	b.events = telemetry.NewStream(secrets, telemetry.Log(log, secrets), metrics.Count)
	return b.serve(ctx, store, metrics)
}

func (b *bridge) serve(ctx context.Context, store *sqlite.Store, metrics *telemetry.Metrics) error {
	cfg := b.cfg
	graceOver, endGrace := context.WithCancel(context.WithoutCancel(ctx))
	defer endGrace()
	adapters := b.newPool(ctx, graceOver, b.healthChanged)
	approvals := approval.NewQueue(cfg.ApprovalTimeout.Duration())
	conversations := conversation.NewManager(conversation.Config{
		Spec: b.spec, MaxQueued: int(cfg.MaxQueued), IdleTimeout: cfg.IdleTimeout.Duration(),
		Turns: turn.Config{
			Timeout: cfg.TurnTimeout.Duration(), SilenceTimeout: cfg.SilenceTimeout.Duration(), Heartbeat: b.heartbeat,
			MaxOutputBytes: int64(cfg.MaxOutputBytes), Approvals: approvals,
		},
		Pool: adapters, Workspaces: b.workspaces, Store: store, Spending: traffic.NewSpending(b.caps(), store),
		Events: b.events, GraceOver: graceOver,
	})
	pruner := &retention.Pruner{Store: store, Workspaces: b.workspaces, Events: b.events, Retire: conversations.Retire}
	socket, err := admin.Listen(ctx, cfg.Dir(), admin.API{Approvals: approvals, Pruner: pruner})
	if err != nil {
		return err
	}
	defer socket.Close()

	agent := &executor.Executor{Conversations: conversations, Events: b.events}
	b.server, err = a2aserver.New(ctx, a2aserver.Options{
		Settings: cfg.Settings, TokenFolder: b.tokenFolder, Card: b.card(nil), DraftCard: true, Executor: agent, Store: store,
		ParkedTimeout: cfg.ParkedTimeout.Duration(), ParkedTimeoutSetting: "ACP_PARKED_TIMEOUT_MS",
		MaxParked: int(cfg.MaxParked), MaxParkedSetting: "ACP_MAX_PARKED",
		// The agent's grace, its terminals' grace, and time to gather what it made.
		CancelTimeout: cfg.CancelGrace.Duration() + cfg.ForceKillAfter.Duration() + 30*time.Second,
		Routes:        map[string]http.Handler{"GET /metrics": metrics.Handler()},
		OnOutcome:     func(outcome a2aserver.Outcome) { agent.Record(context.WithoutCancel(ctx), outcome) },
		Report:        b.rt.Report,
	})
	if err != nil {
		return err
	}
	b.rt.Health.Add("store", store.Ping)
	b.rt.Health.Add("adapter", adapters.Health)
	for use := pool.Spare; use <= pool.Busy; use++ {
		metrics.Gauge("adapters", "Adapters that are starting, running or stopping.", map[string]string{"state": use.String()},
			func() int { return adapters.Count(use) })
	}
	metrics.Gauge("queue_depth", "Tasks that wait for an earlier task or for an adapter.", nil, conversations.Waiting)
	b.announce()
	adapters.WarmUp()

	var background sync.WaitGroup
	defer background.Wait()
	running, stop := context.WithCancel(ctx)
	defer stop()
	background.Go(func() { pruner.Run(running, cfg.Retention.Duration()) })
	background.Go(func() {
		<-running.Done()
		b.rt.Stop()
		// What is left is killed early enough for its task to be settled within the grace.
		defer time.AfterFunc(cfg.ShutdownTimeout.Duration()*7/10, endGrace).Stop()
		defer context.AfterFunc(b.rt.Grace(), endGrace)()
		conversations.Close()
	})
	return b.server.Run(running, b.rt)
}

func (b *bridge) secrets() telemetry.Secrets {
	return telemetry.Secrets{Masker: safetext.NewMasker(append(b.cfg.Secrets(), b.credential.Secrets...)...), Lent: b.launcher.LentTokens}
}

func (b *bridge) newPool(ctx, graceOver context.Context, healthChanged func(*acpclient.Adapter, error)) *pool.Pool {
	cfg := b.cfg
	return pool.New(ctx, pool.Config{
		Launcher: b.launcher, Workspaces: b.workspaces, Events: b.events, Exposed: cfg.Exposed(),
		Adapter: acpclient.Config{
			Version: service.Version(), StartupTimeout: cfg.StartupTimeout.Duration(),
			CancelGrace: cfg.CancelGrace.Duration(), ForceKillAfter: cfg.ForceKillAfter.Duration(),
		},
		Spec: b.spec, Warm: int(cfg.Warm), MaxAdapters: int(cfg.MaxAdapters), GraceOver: graceOver, HealthChanged: healthChanged,
	})
}

func (b *bridge) announce() {
	b.rt.Narrate("acpbridge's %s", b.describeToken().text)
	for _, line := range b.launcher.Describe(b.credential) {
		b.rt.Narrate("%s", line)
	}
	b.events.Emit(telemetry.BridgeStarted{
		URL: b.server.URL(), Agent: b.spec.Agent, Version: service.Version(), Credential: b.credential.Kind,
		Confined: b.launcher.Confined(), WhyUnconfined: b.launcher.WhyUnconfined(),
	})
}

// healthChanged hears that adapters have begun to start, or to fail.
func (b *bridge) healthChanged(a *acpclient.Adapter, err error) {
	if err != nil {
		b.rt.Report(fmt.Errorf("%w\nRun \"acpbridge doctor\" for help. The bridge keeps trying", err))
		return
	}
	// The card comes first: whoever hears that the bridge is ready may read it at once.
	if err := b.server.SetCard(b.card(a)); err != nil {
		b.rt.Report(err)
	}
	b.rt.Narrate("acpbridge is ready: %s answered", cmp.Or(a.Name, "the adapter"))
}
