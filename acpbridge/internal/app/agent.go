package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/launch"
	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/api/executor"
	"github.com/ambassy/ambassy/acpbridge/internal/core/conversation"
	"github.com/ambassy/ambassy/acpbridge/internal/core/pool"
	"github.com/ambassy/ambassy/acpbridge/internal/core/retention"
	"github.com/ambassy/ambassy/acpbridge/internal/core/traffic"
	"github.com/ambassy/ambassy/acpbridge/internal/core/transcript"
	"github.com/ambassy/ambassy/acpbridge/internal/core/turn"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/settings"
	"github.com/ambassy/ambassy/acpbridge/internal/store/postgres"
	"github.com/ambassy/ambassy/acpbridge/internal/store/sqlite"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
	"github.com/ambassy/ambassy/shared/a2aserver"
	"github.com/ambassy/ambassy/shared/jsonlog"
	"github.com/ambassy/ambassy/shared/service"
	"github.com/ambassy/ambassy/shared/tracing/export"
)

// agent is one of ACP_AGENTS, with a state folder of its own. Beside others it can be
// broken in two ways, and is tried again until it is mended. Without its folder it refuses
// every request. Without a launcher it shows its stored tasks, and fails each new one.
type agent struct {
	bridge *bridge
	cfg    *settings.Config

	// folderSteps and takeFolder set these.
	spec       domain.Spec
	workspaces *workspace.Manager
	store      store
	own        *sqlite.Store   // the same, for a lone bridge
	shared     *postgres.Store // or for a replica
	folder     io.Closer       // gives up the store and the lock
	spending   *traffic.Spending

	// adapterSteps set these, with finding locked. Once launchable is true they no longer change.
	command    settings.Words
	launcher   *launch.Launcher
	credential launch.Credential
	finding    sync.Mutex
	launchable atomic.Bool

	// join sets these.
	member  *a2aserver.Member
	admin   *admin.Agent
	doctor  *doctor
	metrics *telemetry.Metrics
	traces  *telemetry.Traces
	events  *telemetry.Stream

	transcripts *transcript.Recorder

	// abilities are those on the card, which changes only with showing locked.
	abilities *abilities
	showing   sync.Mutex

	// serve sets these. Once serving is true they no longer change.
	adapters      *pool.Pool
	conversations *conversation.Manager
	pruner        *retention.Pruner
	socket        *admin.Socket
	serving       atomic.Bool
	fault         error // why it does not serve
}

// prefix leads what is said of the agent, if there are others.
func (a *agent) prefix() string {
	if a.cfg.Several() {
		return a.cfg.Agent + ": "
	}
	return ""
}

func (a *agent) report(err error) { a.bridge.rt.Report(fmt.Errorf("%s%w", a.prefix(), err)) }

// prepare runs the agent's steps.
func (a *agent) prepare(ctx context.Context) error {
	folderErr := runSteps(ctx, a, folderSteps)
	_, launcherErr := a.findLauncher(ctx)
	return cmp.Or(folderErr, launcherErr)
}

// takeFolder locks the agent's state folder and opens its database, unless it has.
func (a *agent) takeFolder(ctx context.Context) (err error) {
	if a.workspaces == nil {
		err = runSteps(ctx, a, folderSteps)
	}
	if err == nil && a.store == nil {
		if err = a.openStore(ctx); err == nil {
			a.spending = traffic.NewSpending(a.caps(), a.store)
			a.bridge.ledger.Add(a.spending)
		}
	}
	a.fault = err
	return err
}

func (a *agent) closeFolder() error {
	if a.admin != nil {
		a.admin.SetFault(errors.New("the bridge is stopping"))
	}
	if a.socket != nil {
		_ = a.socket.Close() // the next start replaces what is left of it
	}
	if a.store == nil {
		return nil
	}
	return a.folder.Close()
}

// join gives the agent its place on the ports, in the admin API, in the log, the metrics and the traces.
func (a *agent) join(log *jsonlog.Log, registry telemetry.Registry) (err error) {
	labels, secrets := map[string]string{}, a.secrets()
	if a.cfg.Several() {
		labels["agent"] = a.cfg.Agent
	}
	a.metrics = registry.NewMetrics(labels)
	a.traces = telemetry.NewTraces(telemetry.TracesConfig{Provider: a.bridge.traces, Agent: a.cfg.Agent, Content: export.CapturesContent(a.cfg.Env), Secrets: secrets})
	a.transcripts = transcript.NewRecorder(secrets)
	a.events = telemetry.NewStream(secrets, a.subscribers(log, secrets)...)
	a.doctor = newDoctor(a)
	a.admin = admin.NewAgent(a.cfg.Agent, a.events, a.doctor)
	a.bridge.admin.Agents = append(a.bridge.admin.Agents, a.admin)
	a.member, err = a.bridge.server.Add(a.cfg.Agent, a.card(nil))
	a.member.Health.Add("store", a.storeHealth)
	a.member.Health.Add("adapter", a.health)
	return err
}

// open has an agent that holds its folder take requests. Any other tells its callers why it does not.
func (a *agent) open(ctx context.Context) error {
	if a.fault == nil {
		a.fault = a.serve(ctx)
	}
	if a.fault != nil {
		a.member.SetFault(a.fault)
		a.admin.SetFault(a.fault)
	}
	return a.fault
}

func (a *agent) serve(ctx context.Context) (err error) {
	b, cfg := a.bridge, a.cfg
	a.followStore(ctx)
	a.adapters = a.newPool(ctx, b.graceOver, a.healthChanged)
	a.conversations = conversation.NewManager(conversation.Config{
		Spec: a.spec, Confined: cfg.Confine != launch.Off, MaxQueued: int(cfg.MaxQueued), IdleTimeout: cfg.IdleTimeout.Duration(),
		Turns: turn.Config{
			Timeout: cfg.TurnTimeout.Duration(), SilenceTimeout: cfg.SilenceTimeout.Duration(), Heartbeat: b.heartbeat,
			MaxOutputBytes: int64(cfg.MaxOutputBytes), Approvals: b.approvals, TraceParent: a.traces.TurnParent,
		},
		Pool: a.adapters, Workspaces: a.workspaces, Store: a.store, Saves: a.saves(), Spending: a.spending,
		Events: a.events, GraceOver: b.graceOver,
	})
	a.pruner = &retention.Pruner{Store: a.store, Workspaces: a.workspaces, Events: a.events, Retire: a.conversations.Retire, Limit: b.storage}
	if cfg.Replica() {
		a.pruner.AtHolder, a.pruner.SweepBlobs = a.pruneAtHolder, b.sweepBlobs
	}
	socket, err := admin.Listen(ctx, cfg.Dir(), b.admin, cfg.Agent)
	if err != nil {
		return err
	}

	tasks := &executor.Executor{Conversations: a.conversations, Events: a.events}
	options := a2aserver.Options{
		Executor: tasks, Store: tasks.Announcing(a.store),
		ParkedTimeout: cfg.ParkedTimeout.Duration(), ParkedTimeoutSetting: "ACP_PARKED_TIMEOUT_MS",
		MaxParked: int(cfg.MaxParked), MaxParkedSetting: "ACP_MAX_PARKED",
		// The agent's grace, its terminals' grace, and time to gather what it made.
		CancelTimeout: cfg.CancelGrace.Duration() + cfg.ForceKillAfter.Duration() + 30*time.Second,
		OnOutcome: func(outcome a2aserver.Outcome) {
			tasks.Record(context.WithoutCancel(ctx), outcome)
			b.storage.Changed()
		},
		Report: a.report, NoPushTo: b.leadsToConsole,
	}
	if cfg.Replica() {
		options.Forward = a.forward
	}
	if err := a.member.Open(ctx, options); err != nil {
		return errors.Join(err, socket.Close())
	}
	a.socket = socket
	b.storage.Add(a.pruner)
	for use := pool.Spare; use <= pool.Busy; use++ {
		a.metrics.Gauge("adapters", "Adapters that are starting, running or stopping.", map[string]string{"state": use.String()},
			func() int { return a.adapters.Count(use) })
	}
	a.metrics.Gauge("queue_depth", "Tasks that wait for an earlier task or for an adapter.", nil, a.conversations.Waiting)
	a.serving.Store(true)
	a.admin.Open(a.services())
	b.admin.Feed.Changed(domain.Ref{})
	a.announce()
	return nil
}

// run waits until the agent serves, and then looks after it until ctx ends.
func (a *agent) run(ctx context.Context) {
	if a.fault != nil {
		a.report(fmt.Errorf("%w\nThe bridge keeps trying", a.fault))
	}
	for waits := (&backoff.ExponentialBackOff{InitialInterval: time.Second, Multiplier: 2, MaxInterval: 30 * time.Second}); a.fault != nil; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(waits.NextBackOff()):
			_ = a.takeFolder(ctx) // both keep their error in a.fault
			_ = a.open(ctx)
		}
	}
	a.adapters.WarmUp()
	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() { a.reportDamage(ctx) })
	background.Go(func() { a.pruner.Run(ctx, a.cfg.Retention.Duration()) })
	background.Go(func() { a.keepReposListed(ctx) })
	background.Go(func() { a.trimCache(ctx) })
	background.Go(func() { a.bridge.admin.Feed.KeepUp(ctx, a.store, a.events.Mask) })
	<-ctx.Done()
	a.conversations.Close()
}

func (a *agent) announce() {
	started := telemetry.BridgeStarted{URL: a.bridge.server.URL(), Version: service.Version()}
	if a.cfg.Several() {
		started.URL += a.cfg.Agent + "/"
		a.bridge.rt.Narrate("%sserved at %s", a.prefix(), started.URL)
	}
	if a.launchable.Load() {
		for _, line := range a.launcher.Describe(a.credential) {
			a.bridge.rt.Narrate("%s%s", a.prefix(), line)
		}
		started.Credential, started.Confined, started.WhyUnconfined = a.credential.Kind, a.launcher.Confined(), a.launcher.WhyUnconfined()
	}
	a.events.Emit(started)
}

func (a *agent) storeHealth(ctx context.Context) error {
	if !a.serving.Load() {
		return errors.New("the agent does not have its folder")
	}
	if replica := a.bridge.replica; replica != nil {
		return replica.Health()
	}
	return a.own.Ping(ctx)
}

// health is nil if the agent could take a task now.
func (a *agent) health(ctx context.Context) error {
	if err := a.storeHealth(ctx); err != nil {
		return err
	}
	err := a.adapters.Health(ctx)
	if err != nil && !errors.Is(err, pool.ErrNotStarted) { // the pool keeps trying, so a restart would add nothing
		return fmt.Errorf("%w: %s", service.ErrNeedsOperator, a.events.Mask(err.Error()))
	}
	return err
}
