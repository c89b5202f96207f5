package app

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/confine/keeper"
	"github.com/ambassy/ambassy/acpbridge/internal/core/replica"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/store/postgres"
	"github.com/ambassy/ambassy/shared/service"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// This file is for a bridge with ACP_DATABASE_URL.

// openDatabase lets the start go on through an outage: the replica joins when that is over.
func (b *bridge) openDatabase(ctx context.Context) (err error) {
	if b.db, err = postgres.New(string(b.cfg.DatabaseURL)); err != nil {
		return service.Usagef("%w", err)
	}
	if err := b.db.Prepare(ctx); err != nil && !errors.Is(err, taskstore.ErrUnavailable) && ctx.Err() == nil {
		b.db.Close()
		return service.Usagef("%w", databaseFault(err))
	}
	return nil
}

func databaseFault(err error) error {
	return fmt.Errorf("the database of ACP_DATABASE_URL cannot be used: %w", postgres.Detailed(err))
}

func (b *bridge) replicaName() string {
	host, _ := os.Hostname()              // the name is only for people
	bound, _ := url.Parse(b.server.URL()) // it is valid
	return net.JoinHostPort(host, bound.Port())
}

func (b *bridge) newReplica() *replica.Replica {
	keeper.KillIfFrozenFor(b.cfg.Lease.Duration())
	r := replica.New(replica.Config{
		Store: b.db, Worker: worker{b}, Lease: b.cfg.Lease.Duration(), Narrate: b.rt.Narrate,
		Self: domain.Replica{Name: b.replicaName(), Version: service.Version(), Slots: int(b.cfg.MaxAdapters)},
	})
	b.server.RefuseWhile(r.Health)
	return r
}

func (a *agent) addReplicaMetrics() {
	r := a.bridge.replica
	a.metrics.Gauge("conversations_held", "Conversations whose lease this replica has.", nil, func() int { return r.Held(a.cfg.Agent) })
	a.metrics.Gauge("database_up", "1 while this replica is a member and renews its leases.", nil, func() int {
		if r.Health() != nil {
			return 0
		}
		return 1
	})
}

// runReplica keeps the bridge a member until told ends, and returns when it has handed over its conversations.
func (b *bridge) runReplica(told context.Context, endGrace func()) {
	for _, a := range b.agents {
		a.addReplicaMetrics()
	}
	var member sync.WaitGroup
	defer member.Wait()
	staying, leave := context.WithCancel(b.rt.Grace())
	defer leave()
	member.Go(func() { b.replica.Run(staying) })
	member.Go(func() { b.mentionUnmigrated(told) })

	<-told.Done()
	b.rt.Stop()
	b.rt.Narrate("this replica hands over its conversations")
	// Of the time that running turns do not get, half is for their agents to stop and half to save.
	timeout := b.cfg.ShutdownTimeout.Duration()
	reserve := min(timeout*4/10, time.Minute)
	defer time.AfterFunc(timeout-reserve/2, endGrace).Stop()
	defer context.AfterFunc(b.rt.Grace(), endGrace)()
	patience, cancel := context.WithTimeout(staying, timeout-reserve)
	defer cancel()
	b.replica.Drain(staying, patience)
	b.awaitQuiet(patience, func() bool { return true }) // callers here may be waiting for turns elsewhere
}
