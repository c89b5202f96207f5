package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ambassy/ambassy/e2e/internal/cluster"
	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/e2e/internal/history"
	"github.com/ambassy/ambassy/fakes/pgserver"
)

const (
	callers = 9
	// patience bounds each round of jobs and each wait for the load. Only a hang should reach it.
	patience = 2 * time.Minute
	// replicaVariable tells an agent, and so its record, which replica has started it.
	replicaVariable = "REPLICA"
)

// A trial is one run.
type trial struct {
	faults int
	seed   uint64
	lease  time.Duration
	path   string

	t       *harness.Runner
	cluster *cluster.Cluster
	client  *harness.A2A

	events   chan struct{} // takes one for each event that a caller gets while a fault is due
	stopping atomic.Bool   // the callers are to begin nothing new

	mu      sync.Mutex
	history history.History
}

func (r *trial) run(t *harness.Runner) {
	fmt.Printf("%d faults, with -seed %d and a lease of %v. Building…\n", r.faults, r.seed, r.lease)
	r.t, r.events = t, make(chan struct{}, 1)
	r.start()
	evidence, err := os.MkdirTemp("", "ambassy-faults-")
	harness.Check(t, err)
	t.Cleanup(func() { r.keepEvidence(evidence) })

	began := time.Now()
	if err := r.load(); err != nil {
		t.Errorf("%v", err) // the history says more
	}
	if t.Context().Err() != nil {
		return
	}
	r.readStore()
	r.readWrites()
	r.readRecord()
	path := cmp.Or(r.path, filepath.Join(evidence, "history.json"))
	harness.Check(t, r.history.Save(path))
	check(t, path)
	fmt.Printf("\nIt took %v.\n", time.Since(began).Round(time.Second))
}

func (r *trial) start() {
	balancer := cluster.NewBalancer(r.t)
	server, err := pgserver.New("fsync=off") // its processes crash, but not the machine, and so a restart can be short
	harness.Check(r.t, err)
	r.t.Cleanup(func() { harness.Check(r.t, server.Close()) })
	harness.Build(r.t, nil, "acpbridge", "fake-acp-agent")
	// In the sandbox an agent's memory is in its conversation's own home, so only a save can bring it to another replica.
	r.cluster = cluster.Start(r.t, cluster.Config{Server: server, Script: script(), Env: balancer.Env().With(harness.Env{
		"ACP_CONFINE": "require", "ACP_PASS_ENV": replicaVariable,
		"ACP_LEASE_MS": fmt.Sprint(r.lease.Milliseconds()), "SHUTDOWN_TIMEOUT_MS": fmt.Sprint(r.lease.Milliseconds()),
	})})
	for _, name := range []string{"a", "b", "c"} {
		r.cluster.Add(harness.Env{replicaVariable: name})
	}
	r.cluster.SQL(witness)
	balancer.Start(r.cluster)
	r.client = balancer.A2A()
}

// load keeps the callers at work during the faults, and then lets them finish.
func (r *trial) load() error {
	ctx, cancel := context.WithCancel(r.t.Context())
	group, ctx := errgroup.WithContext(ctx)
	defer func() { cancel(); _ = group.Wait() }() // if a replica does not come back, that is the fault to tell of
	for i := range callers {
		c := &caller{trial: r, number: i, random: rand.New(rand.NewPCG(r.seed, uint64(i+1)))}
		group.Go(func() error { return c.run(ctx) })
	}
	r.injectAll(ctx)
	r.stopping.Store(true)
	return group.Wait()
}

func (r *trial) newJob(conversation string, canceled bool) *history.Job {
	r.mu.Lock()
	defer r.mu.Unlock()
	j := &history.Job{Name: fmt.Sprint("job-", len(r.history.Jobs)), Conversation: conversation, Canceled: canceled}
	r.history.Jobs = append(r.history.Jobs, j)
	return j
}

func (r *trial) countEvent() {
	select {
	case r.events <- struct{}{}:
	default:
	}
}

// keepEvidence saves what is needed to explain a failure, before the cluster goes.
func (r *trial) keepEvidence(dir string) {
	for _, replica := range r.cluster.Replicas {
		replica.Fixture.Stop()
	}
	if !r.t.Failed() || r.t.Context().Err() != nil {
		harness.Check(r.t, os.RemoveAll(dir))
		return
	}
	for _, replica := range r.cluster.Replicas {
		harness.Check(r.t, os.Rename(replica.Fixture.Dir, filepath.Join(dir, "replica-"+replica.Env[replicaVariable])))
	}
	harness.Check(r.t, os.Rename(r.cluster.Agent.Dir, filepath.Join(dir, "agent")))
	harness.Check(r.t, os.WriteFile(filepath.Join(dir, "postgres.log"), []byte(r.cluster.Server.Log()), 0o600))
	fmt.Printf("\nThe history, the logs and the agents' record are in %s\n", dir)
}
