package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

const (
	a2aCallers, mcpCallers = 4, 2
	token                  = "the-token-of-the-callers-0123456789"

	// A kill comes after at most this many events have reached the callers. Counting events, not
	// time, spreads the kills over a task's life on a fast machine and a slow one alike.
	maxEvents = 40
	// patience bounds each task and each wait for the load. Only a hang should reach it.
	patience = 3 * time.Minute
)

// A trial is one run.
type trial struct {
	kills int
	seed  uint64

	t           *harness.Runner
	fixture     *harness.Fixture
	agent       *harness.Agent
	bridge, mcp *harness.Service
	a2a         *harness.A2A
	webhook     *httptest.Server

	events   chan struct{} // takes one for each event that a caller gets while a kill is due
	stopping atomic.Bool   // the callers are to begin nothing new

	mu   sync.Mutex
	jobs []*job // by number
}

func (r *trial) run(t *harness.Runner) {
	fmt.Printf("%d kills, with -seed %d. Building…\n", r.kills, r.seed)
	harness.Build(t, nil, "acpbridge", "mcpbridge", "fake-acp-agent")
	r.t, r.fixture, r.events = t, harness.New(t), make(chan struct{}, 1)
	t.Cleanup(r.keepEvidence)
	r.start()

	began := time.Now()
	ctx, cancel := context.WithCancel(t.Context())
	callers, ctx := errgroup.WithContext(ctx)
	defer func() { cancel(); _ = callers.Wait() }() // if a start fails, that is the fault to tell of
	for i := range a2aCallers + mcpCallers {
		c := &caller{trial: r, number: i, random: rand.New(rand.NewPCG(r.seed, uint64(i+1)))}
		if i >= a2aCallers {
			c.mcp = r.mcp.MCP()
		}
		callers.Go(func() error { return c.run(ctx) })
	}
	tally := r.killAll(ctx)
	r.stopping.Store(true)
	harness.Check(t, callers.Wait())
	r.audit(tally)
	fmt.Printf("\nIt took %v.\n", time.Since(began).Round(time.Second))
}

func (r *trial) start() {
	r.webhook = httptest.NewServer(r)
	r.t.Cleanup(r.webhook.Close)
	r.agent = r.fixture.FakeAgent(acpagent.Script{Turns: [][]acpagent.Step{{acpagent.Sleep(10 * time.Millisecond), acpagent.Say(laterTurn)}}})
	taken := map[string]bool{}
	r.bridge = r.fixture.Start("acpbridge", r.agent.Env().With(harness.Env{
		"PORT": harness.FreePort(r.t, taken), "A2A_TOKEN": token, "A2A_PUSH_HOSTS": r.webhook.Listener.Addr().String(), "ACP_WARM": "1",
	}))
	r.mcp = r.fixture.MCPBridge(r.bridge.URL, harness.Env{"MCP_PORT": harness.FreePort(r.t, taken), "A2A_TOKEN": token})
	r.a2a = r.bridge.A2A()
}

// killAll returns how often each kind of kill was made.
func (r *trial) killAll(ctx context.Context) map[string]int {
	random, tally := rand.New(rand.NewPCG(r.seed, 0)), map[string]int{}
	for kill := 1; kill <= r.kills && r.awaitEvents(ctx, 1+random.IntN(maxEvents)); kill++ {
		time.Sleep(time.Duration(random.IntN(5000)) * time.Microsecond)
		victim := r.bridge
		if random.IntN(4) == 0 {
			victim = r.mcp
		}
		victim.Kill()
		tally["kills of "+victim.Name]++
		if random.IntN(10) == 0 && kill < r.kills { // recovery has to survive a kill too
			starting := r.fixture.Launch(victim.Name, victim.Env)
			time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
			starting.Kill()
			tally["kills of "+victim.Name+" just after its launch"]++
			kill++
		}
		victim.Restart()
	}
	return tally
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

func (r *trial) countEvent() {
	select {
	case r.events <- struct{}{}:
	default:
	}
}

// keepEvidence saves what is needed to explain a failure, before the fixture goes.
func (r *trial) keepEvidence() {
	if r.fixture.Stop(); !r.t.Failed() || r.t.Context().Err() != nil {
		return
	}
	dir, err := os.MkdirTemp("", "ambassy-reliability-")
	harness.Check(r.t, err)
	harness.Check(r.t, os.Rename(r.fixture.Dir, filepath.Join(dir, "run")))
	fmt.Printf("\nThe state, the logs and the agents' record are in %s\n", dir)
}
