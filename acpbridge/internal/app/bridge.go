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
	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/api/executor"
	"github.com/ambassy/ambassy/acpbridge/internal/core/approval"
	"github.com/ambassy/ambassy/acpbridge/internal/core/conversation"
	"github.com/ambassy/ambassy/acpbridge/internal/core/retention"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/policy"
	"github.com/ambassy/ambassy/acpbridge/internal/settings"
	"github.com/ambassy/ambassy/acpbridge/internal/store/sqlite"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
	"github.com/ambassy/ambassy/shared/a2aserver"
	"github.com/ambassy/ambassy/shared/safetext"
	"github.com/ambassy/ambassy/shared/service"
)

type bridge struct {
	rt        *service.Runtime
	cfg       *settings.Config
	heartbeat time.Duration

	launcher   *launch.Launcher
	credential launch.Credential
	workspaces *workspace.Manager
	source     domain.Source
	store      *sqlite.Store
	socket     *admin.Server
	journal    *telemetry.Journal
	metrics    *telemetry.Metrics
	server     *a2aserver.Server
}

// Serve runs the bridge until ctx ends.
func Serve(ctx context.Context, rt *service.Runtime, cfg *settings.Config) error {
	return (&bridge{rt: rt, cfg: cfg, heartbeat: time.Minute}).open(ctx)
}

// open gets hold of what serving needs, starting with what only the operator can mend.
func (b *bridge) open(ctx context.Context) (err error) {
	cfg := b.cfg
	if b.launcher, b.credential, err = cfg.Launcher(ctx); err != nil {
		return service.Usagef("%w", err)
	}
	if b.workspaces, b.source, err = cfg.Workspaces(ctx); err != nil {
		return service.Usagef("%w", err)
	}
	if b.store, err = sqlite.Open(ctx, cfg.Dir(), cfg.Agent); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.store.Close()) }()
	if b.socket, err = admin.Listen(cfg.Dir()); err != nil {
		return err
	}
	defer b.socket.Close()

	log := b.rt.OpenLog(cfg)
	defer log.Close()
	b.journal = telemetry.NewJournal(log, safetext.NewMasker(append(cfg.Secrets(), b.credential.Secrets...)...))
	b.metrics = telemetry.NewMetrics()
	return b.serve(ctx)
}

func (b *bridge) serve(ctx context.Context) (err error) {
	cfg, conversations := b.cfg, b.conversations()
	agent := &executor.Executor{Conversations: conversations, Journal: b.journal, Metrics: b.metrics}
	b.server, err = a2aserver.New(ctx, a2aserver.Options{
		Settings: cfg.Settings, Card: b.card(nil), DraftCard: true, Executor: agent, Store: b.store,
		ParkedTimeout: cfg.ParkedTimeout.Duration(), ParkedTimeoutSetting: "ACP_PARKED_TIMEOUT_MS",
		MaxParked: int(cfg.MaxParked), MaxParkedSetting: "ACP_MAX_PARKED",
		// The agent's grace, its terminals' grace, and time to gather what it made.
		CancelTimeout: cfg.CancelGrace.Duration() + cfg.ForceKillAfter.Duration() + 30*time.Second,
		Routes:        map[string]http.Handler{"GET /metrics": b.metrics.Handler()},
		OnOutcome:     agent.Record, Report: b.rt.Report,
	})
	if err != nil {
		return err
	}
	b.rt.Health.Add("store", b.store.Ping)
	b.rt.Health.Add("adapter", conversations.Health)
	for _, line := range b.launcher.Describe(b.credential) {
		b.rt.Narrate("%s", line)
	}
	b.journal.Call().Str("url", b.server.URL()).Str("agent", cfg.Agent).Str("version", service.Version()).Str("credential", b.credential.Kind).
		Bool("confined", b.launcher.Confined()).Str("whyUnconfined", b.launcher.WhyUnconfined()).Msg("bridge.start")
	conversations.WarmUp()

	var background sync.WaitGroup
	defer background.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	pruner := &retention.Pruner{Store: b.store, Workspaces: b.workspaces, Retire: conversations.Retire}
	pruner.Register(b.socket)
	background.Go(func() { pruner.Run(ctx, cfg.Retention.Duration(), b.pruned) })
	background.Go(func() {
		<-ctx.Done()
		b.rt.Stop()
		// What is left is killed early enough for its task to be settled within the grace.
		hurry, cancel := context.WithTimeout(b.rt.Grace(), cfg.ShutdownTimeout.Duration()*7/10)
		defer cancel()
		conversations.Close(hurry)
	})
	return b.server.Run(ctx, b.rt)
}

func (b *bridge) conversations() *conversation.Manager {
	cfg := b.cfg
	desk := approval.NewDesk(cfg.ApprovalTimeout.Duration())
	desk.Register(b.socket)
	if cfg.Approval != "ask" {
		desk = nil
	}
	spec := cfg.Spec()
	spec.Source = b.source
	return conversation.NewManager(conversation.Config{
		Adapter: cfg.Adapter(), Spec: spec,
		Rules: policy.Rules{
			Rights: cfg.Spec().Rights, Protected: profile.ConfigPaths(),
			Confined: b.launcher.Confined(), Exposed: cfg.Exposed(), AskingMode: cfg.Profile().Mode,
		},
		Desk: desk, Launcher: b.launcher, Workspaces: b.workspaces, Store: b.store, Journal: b.journal, Metrics: b.metrics,
		Warm: int(cfg.Warm), MaxAdapters: int(cfg.MaxAdapters), MaxQueued: int(cfg.MaxQueued),
		MaxOutputBytes: int64(cfg.MaxOutputBytes), MaxFileBytes: int64(cfg.MaxFileBytes),
		SilenceTimeout: cfg.SilenceTimeout.Duration(), TurnTimeout: cfg.TurnTimeout.Duration(), IdleTimeout: cfg.IdleTimeout.Duration(),
		Heartbeat: b.heartbeat, Started: b.started,
	})
}

// started hears that adapters have begun to start, or to fail.
func (b *bridge) started(a *acpclient.Adapter, err error) {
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

func (b *bridge) pruned(report retention.Report) {
	b.journal.Call().Int("conversations", len(report.Conversations)).Int("tasks", report.Tasks).Int("strays", report.Strays).
		Strs("faults", report.Faults).Msg("prune")
}
