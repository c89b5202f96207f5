// Package app puts acpbridge together, and takes it apart again in the right order.
// A bridge is the process: its ports, its log and its limits. It serves one or more agents.
package app

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/api/console/access"
	"github.com/ambassy/ambassy/acpbridge/internal/core/approval"
	"github.com/ambassy/ambassy/acpbridge/internal/core/notify"
	"github.com/ambassy/ambassy/acpbridge/internal/core/pool"
	"github.com/ambassy/ambassy/acpbridge/internal/core/replica"
	"github.com/ambassy/ambassy/acpbridge/internal/core/retention"
	"github.com/ambassy/ambassy/acpbridge/internal/core/traffic"
	"github.com/ambassy/ambassy/acpbridge/internal/settings"
	"github.com/ambassy/ambassy/acpbridge/internal/store/postgres"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace/saved"
	"github.com/ambassy/ambassy/shared/a2aserver"
	"github.com/ambassy/ambassy/shared/jsonlog"
	"github.com/ambassy/ambassy/shared/localtoken"
	"github.com/ambassy/ambassy/shared/service"
	"github.com/ambassy/ambassy/shared/tracing/export"
)

// bridge is what all agents share.
type bridge struct {
	rt        *service.Runtime
	cfg       *settings.Config
	heartbeat time.Duration

	tokenFolder localtoken.Folder // if the token was made
	agents      []*agent

	slots     *pool.Slots
	approvals *approval.Queue
	notifier  *notify.Notifier
	ledger    traffic.Ledger
	storage   *retention.Limit
	server    *a2aserver.Group
	traces    trace.TracerProvider
	admin     *admin.API

	// These are nil without ACP_DATABASE_URL.
	db      *postgres.DB
	replica *replica.Replica
	blobs   saved.Bucket

	console    *access.Listener // nil if it is off
	consoleURL string           // ends in a slash, or is empty

	// graceOver ends when a shutdown has no more time.
	graceOver context.Context

	refresh   chan os.Signal // asks it to stop for a new set-up
	refreshed bool           // it has done so
}

// Serve runs the bridge until ctx ends.
func Serve(ctx context.Context, rt *service.Runtime, cfg *settings.Config) error {
	return (&bridge{rt: rt, cfg: cfg, heartbeat: time.Minute}).runRegistered(ctx)
}

// run goes through the steps, and then takes what only one bridge can hold.
func (b *bridge) run(ctx context.Context) (err error) {
	var flush func()
	b.traces, flush = export.Start(ctx, b.rt.Name, b.cfg.Env, b.rt.Report)
	defer flush()
	if err := runSteps(ctx, b, bridgeSteps); err != nil {
		return err
	}
	if b.cfg.Replica() {
		if err := b.openDatabase(ctx); err != nil {
			return err
		}
		defer b.db.Close()
		b.ledger.Elsewhere = b.db.SpentElsewhere
	}
	for _, cfg := range b.cfg.Each() {
		b.agents = append(b.agents, &agent{bridge: b, cfg: cfg})
	}
	if err := b.forAgents(func(a *agent) error { return a.prepare(ctx) }); err != nil {
		return err
	}
	defer func() {
		for _, a := range b.agents {
			err = errors.Join(err, a.closeFolder())
		}
	}()
	if err := b.forAgents(func(a *agent) error { return a.takeFolder(ctx) }); err != nil {
		return err
	}
	log := b.rt.OpenLog(b.cfg)
	defer log.Close()
	return b.serve(ctx, log)
}

// forAgents does one stage of the start for each agent. It fails only if that fails for all of them.
func (b *bridge) forAgents(stage func(*agent) error) error {
	var faults []error
	for _, a := range b.agents {
		if err := stage(a); err != nil {
			faults = append(faults, err)
		}
	}
	if len(faults) < len(b.agents) {
		return nil
	}
	if !slices.ContainsFunc(faults, func(err error) bool { return err.Error() != faults[0].Error() }) {
		return faults[0]
	}
	for i, a := range b.agents {
		faults[i] = fmt.Errorf("%s%w", a.prefix(), faults[i])
	}
	return errors.Join(faults...)
}

// serve runs until told ends. A replica serves on while it drains.
func (b *bridge) serve(told context.Context, log *jsonlog.Log) (err error) {
	ctx, cfg, registry := told, b.cfg, telemetry.NewRegistry()
	if cfg.Replica() {
		ctx = context.WithoutCancel(told)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	graceOver, endGrace := context.WithCancel(context.WithoutCancel(ctx))
	defer endGrace()
	b.graceOver, b.slots, b.approvals = graceOver, pool.NewSlots(int(cfg.MaxAdapters), cfg.CountCallers()), approval.NewQueue(cfg.ApprovalTimeout.Duration())
	b.storage = retention.NewLimit()
	b.admin = &admin.API{Callers: b.callers(), SignsIn: cfg.SignsIn, Mcpbridge: b.mcpbridgeCommand(), Caps: b.agents[0].caps(), Approvals: b.approvals}
	b.server, err = a2aserver.NewGroup(ctx, a2aserver.Options{
		Settings: cfg.Settings, TokenFolder: b.tokenFolder, Report: b.rt.Report, TracerProvider: b.traces,
		Routes: map[string]http.Handler{"GET /metrics": registry.Handler()},
	})
	if err != nil {
		return err
	}
	if cfg.Replica() {
		b.replica = b.newReplica()
		b.shareAdmin()
		b.rt.Health.ServeUntil(ctx)
	}
	err = b.bindConsole(ctx)
	defer b.closeConsole()
	b.notifier = b.newNotifier()
	for _, a := range b.agents {
		err = errors.Join(err, a.join(log, registry))
		defer a.traces.Close()
	}
	if err == nil {
		b.rt.Narrate("acpbridge's %s", b.describeToken().text)
		b.announceConsole()
		err = b.forAgents(func(a *agent) error { return a.open(ctx) })
	}
	if err != nil {
		return errors.Join(err, b.server.Shutdown(ctx))
	}
	b.rt.Health.Add("store", b.anyAgent((*agent).storeHealth))
	b.rt.Health.Add("adapter", b.anyAgent((*agent).health))

	var agents, background sync.WaitGroup
	defer background.Wait()
	defer stop()
	if cfg.Replica() {
		background.Go(func() {
			defer stop()
			b.runReplica(told, endGrace)
		})
		defer b.rt.Stop()
	}
	for _, a := range b.agents {
		agents.Go(func() { a.run(ctx) })
		background.Go(func() { a.doctor.run(ctx) })
	}
	background.Go(func() { b.serveConsole(ctx) })
	if b.notifier != nil {
		background.Go(func() { b.notifier.Run(ctx) })
	}
	background.Go(func() { b.stopWhenAskedAndIdle(ctx) })
	background.Go(func() { b.runJobs(ctx) })
	if !cfg.Replica() { // the replicas' store announces them
		background.Go(func() { b.admin.Feed.FollowApprovals(ctx, b.approvals) })
	}
	background.Go(func() {
		<-ctx.Done()
		b.rt.Stop()
		// What is left is killed early enough for its task to be settled within the grace.
		defer time.AfterFunc(cfg.ShutdownTimeout.Duration()*7/10, endGrace).Stop()
		defer context.AfterFunc(b.rt.Grace(), endGrace)()
		agents.Wait()
	})
	return b.server.Run(ctx, b.rt)
}

// anyAgent makes a check that passes while one agent does, so that no supervisor stops the rest for one that is broken.
func (b *bridge) anyAgent(check func(*agent, context.Context) error) func(context.Context) error {
	return func(ctx context.Context) (err error) {
		for _, a := range b.agents {
			if err = check(a, ctx); err == nil {
				break
			}
		}
		return err
	}
}
