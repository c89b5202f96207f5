package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"syscall"
	"time"

	"github.com/ambassy/ambassy/e2e/internal/cluster"
	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/e2e/internal/history"
)

// The kinds of fault.
const (
	kill         = "SIGKILL"
	freeze       = "SIGSTOP past the lease"
	partition    = "silent partition from the database"
	shortRestart = "crash of PostgreSQL, started again at once"
	longRestart  = "crash of PostgreSQL, away past the lease"
	drain        = "SIGTERM"
)

// A fault comes after at most this many events have reached the callers. Counting events, not
// time, lets the load get going again on a fast machine and a slow one alike.
const maxEvents = 120

// injectAll shuffles the same eight faults and one drain again and again.
func (r *trial) injectAll(ctx context.Context) {
	random, victim := rand.New(rand.NewPCG(r.seed, 0)), 0
	kinds := []string{kill, kill, freeze, freeze, partition, partition, shortRestart, longRestart, drain}
	for made := 0; made < r.faults; {
		random.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
		for _, kind := range kinds {
			if kind != drain && made == r.faults {
				continue
			}
			if !r.awaitEvents(ctx, 1+random.IntN(maxEvents)) {
				return
			}
			victim = (victim + 1 + random.IntN(2)) % len(r.cluster.Replicas) // the last one holds little yet
			r.inject(kind, r.cluster.Replicas[victim], r.lease+time.Duration(random.Int64N(int64(r.lease/2))))
			if kind != drain {
				made++
			}
		}
		fmt.Printf("%d faults so far\n", made)
	}
}

// inject returns when the fault is over and every replica is ready again.
func (r *trial) inject(kind string, victim *cluster.Replica, pastLease time.Duration) {
	fault := history.Fault{Kind: kind, Replica: victim.Env[replicaVariable], From: time.Now()}
	switch kind {
	case kill:
		victim.Kill()
		victim.Restart() // at once, as a supervisor would
		time.Sleep(time.Until(fault.From.Add(pastLease)))
	case freeze:
		victim.Signal(syscall.SIGSTOP)
		time.Sleep(pastLease)
		victim.Signal(syscall.SIGCONT)
	case partition:
		victim.Link.Cut()
		time.Sleep(pastLease)
		victim.Link.Heal()
	case shortRestart, longRestart:
		fault.Replica = ""
		if r.cluster.Server.Stop(); kind == longRestart {
			time.Sleep(pastLease)
		}
		harness.Check(r.t, r.cluster.Server.Start())
	case drain:
		victim.Restart()
	}
	fault.Until = time.Now()
	r.history.Faults = append(r.history.Faults, fault)
	for _, replica := range r.cluster.Replicas {
		replica.AwaitReady()
	}
}

func (r *trial) awaitEvents(ctx context.Context, count int) bool {
	for stalled := time.After(patience); count > 0; count-- {
		select {
		case <-r.events:
		case <-stalled:
			r.t.Errorf("the load stalled")
			return false
		case <-ctx.Done():
			return false
		}
	}
	return true
}
