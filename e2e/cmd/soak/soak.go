package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/e2e/internal/probe"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// waitTimeout bounds each turn and each wait. Only a hang should reach it.
const waitTimeout = 3 * time.Minute

type soak struct {
	options
	t                *harness.Runner
	fixture          *harness.Fixture
	bridge, tap, mcp *harness.Service
	agent            *harness.Agent
	a2a              *harness.A2A
	tools            *harness.MCP

	ended     endedTasks
	processes processes
	helpers   helpers
	// open counts the subscribers that have had their first event and not their last.
	open atomic.Int64
}

func (s *soak) run(t *harness.Runner) {
	fmt.Printf("%d conversations and %d streams for %v, with -seed %d. Building…\n", s.conversations, s.streams, s.duration, s.seed)
	probe.Build(t, "acpbridge", "wiretap", "mcpbridge", "fake-acp-agent")
	s.t, s.fixture = t, harness.New(t)
	t.Cleanup(s.keepEvidence)
	s.start()
	conversations := make([]*conversation, s.conversations)
	for i := range conversations {
		conversations[i] = &conversation{
			soak: s, number: i, random: rand.New(rand.NewPCG(s.seed, uint64(i))),
			subscribers: (s.streams + i) / s.conversations,
		}
	}

	s.phase("warm-up", conversations, s.duration/10)
	before, err := s.settle(nil)
	harness.Check(t, err)
	s.phase("load", conversations, s.duration-s.duration/10)
	after, err := s.settle(before)
	s.ended.print()
	printLevels(before, after)
	harness.Check(t, errors.Join(err, s.audit(), s.printMemory()))

	s.a2a.HTTP.CloseIdleConnections()
	s.fixture.Stop()
	harness.AwaitGone(t, s.processes.alive()...)
}

func (s *soak) start() {
	idle := min(max(s.duration/30, 4*time.Second), settling/2) // short enough to wait for
	provider := httptest.NewServer(http.HandlerFunc(provide))
	s.t.Cleanup(provider.Close)
	s.bridge, s.agent = s.fixture.ACPBridge(acpagent.Script{}, harness.Env{
		// The fake stands for Claude, since an unknown agent gets no gateway.
		"ACP_AGENT": "claude", "ANTHROPIC_API_KEY": providerKey, "ANTHROPIC_BASE_URL": provider.URL,
		"ACP_CONFINE": "", "ACP_MODE": "", "ACP_LATE_TEXT_MS": "",
		"ACP_WARM": "1", "ACP_MAX_ADAPTERS": strconv.Itoa(s.conversations + 1), "ACP_IDLE_TIMEOUT_MS": idle.String(),
		"LOG_MAX_FILES": "1000", // the audit reads them all
	})
	s.tap = s.fixture.Wiretap(s.bridge.URL)
	s.mcp = s.fixture.MCPBridge(s.tap.URL, harness.Env{"MCP_REQUEST_TIMEOUT_MS": waitTimeout.String()})
	s.a2a = s.tap.A2A()
	s.bridge.AwaitReady()
}

// phase is a mass cancel, and then random turns until the time is up.
func (s *soak) phase(name string, conversations []*conversation, length time.Duration) {
	s.tools = s.mcp.MCP()
	defer s.tools.Close()
	end := time.Now().Add(length)
	all := &massCancel{start: make(chan struct{})}
	var talking atomic.Int64
	talking.Store(int64(len(conversations)))

	group, ctx := errgroup.WithContext(s.t.Context())
	for _, c := range conversations {
		group.Go(func() error {
			defer talking.Add(-1)
			return c.talk(ctx, all, end)
		})
	}
	group.Go(func() error {
		if err := harness.Poll(ctx, func() bool { return all.ready.Load() == int64(len(conversations)) }); err != nil {
			return err
		}
		fmt.Printf("%s: %d turns in flight, %d subscribers, %d processes under acpbridge\n", name, len(conversations), s.open.Load(), s.processes.count(s.bridge))
		s.helpers = helpersOf(s.bridge)
		if err := s.saveProfiles(ctx, name+"-start"); err != nil {
			return err
		}
		close(all.start)
		for second := 1; talking.Load() > 0 && pause(ctx, time.Second); second++ {
			if processes := s.processes.count(s.bridge); second%30 == 0 {
				memory, _ := probe.Resident(ctx, s.bridge) // the conversations notice if it has gone
				fmt.Printf("%s: %d tasks, %d subscribers, %d processes, acpbridge at %d MiB\n", name, s.ended.count(), s.open.Load(), processes, memory/mib)
				if err := s.saveProfiles(ctx, name); err != nil {
					return err
				}
			}
		}
		return nil
	})
	harness.Check(s.t, group.Wait())
}

// keepEvidence saves what is needed to explain a failure, before the fixture goes.
func (s *soak) keepEvidence() {
	if !s.t.Failed() || s.t.Context().Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "ambassy-soak-")
	harness.Check(s.t, err)
	fmt.Println("The services' logs, stacks and heap profiles are in", dir)
	for _, p := range s.fixture.Services() {
		at := filepath.Join(dir, p.Name)
		if p.Running() {
			err = errors.Join(err, probe.Save(ctx, p, "goroutine?debug=1", at+".stacks"), probe.Save(ctx, p, "heap?gc=1", at+".heap"))
		}
		_ = os.Rename(p.LogDir(), at) // it may have logged nothing
		err = errors.Join(err, os.WriteFile(at+".stderr", []byte(p.Stderr()), 0o600))
	}
	harness.Check(s.t, err)
}

// pause reports whether ctx outlasted the time.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
