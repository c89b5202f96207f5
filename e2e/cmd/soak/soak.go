package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"golang.org/x/sync/errgroup"

	"github.com/ambassy/ambassy/e2e/internal/probe"
	"github.com/ambassy/ambassy/e2e/internal/rig"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// patience bounds each turn and each wait. Only a hang should reach it.
const patience = 3 * time.Minute

type soak struct {
	options
	rig              *rig.Rig
	bridge, tap, mcp *rig.Process

	web   *http.Client
	a2a   *a2aclient.Client
	tools *rig.MCPClient

	book   *book
	family *family
	// open counts the subscribers that have had their first event and not their last.
	open atomic.Int64
}

func (s *soak) run(ctx context.Context) error {
	if err := s.start(ctx); err != nil {
		return err
	}
	talks := make([]*conversation, s.conversations)
	for i := range talks {
		talks[i] = &conversation{
			soak: s, number: i, dice: rand.New(rand.NewPCG(s.seed, uint64(i))),
			subscribers: (s.streams + i) / s.conversations,
		}
	}

	if err := s.phase(ctx, "warm-up", talks, s.duration/10); err != nil {
		return err
	}
	before, err := s.settle(ctx, nil)
	if err != nil {
		return err
	}
	if err := s.phase(ctx, "load", talks, s.duration-s.duration/10); err != nil {
		return err
	}
	after, err := s.settle(ctx, before)
	s.book.print(os.Stdout)
	printLevels(os.Stdout, before, after)
	if err := errors.Join(err, s.audit(ctx)); err != nil {
		return err
	}
	return s.stop(ctx)
}

func (s *soak) start(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	agent, err := s.rig.FakeAgent(ctx, acpagent.Script{})
	if err != nil {
		return err
	}
	idle := min(max(s.duration/30, 4*time.Second), settling/2) // short enough to wait for
	// Confinement stays off, as in rig.AgentEnv: the agent must know its real id to be killed by it.
	if s.bridge, err = s.rig.ACPBridge(ctx, agent, rig.Env{
		"ACP_WARM": "1", "ACP_MAX_ADAPTERS": strconv.Itoa(s.conversations + 1), "ACP_IDLE_TIMEOUT_MS": idle.String(),
		"LOG_MAX_FILES": "1000", // the audit reads them all
	}); err != nil {
		return err
	}
	if s.tap, err = s.rig.Wiretap(ctx, s.bridge.URL); err != nil {
		return err
	}
	if s.mcp, err = s.rig.MCPBridge(ctx, s.tap.URL, rig.Env{"MCP_REQUEST_TIMEOUT_MS": patience.String()}); err != nil {
		return err
	}
	if s.a2a, err = rig.DialA2A(ctx, s.tap.URL, s.web); err != nil {
		return err
	}
	return s.bridge.AwaitReady(ctx)
}

// phase is a muster, and then random turns until the time is up.
func (s *soak) phase(ctx context.Context, name string, talks []*conversation, length time.Duration) (err error) {
	if s.tools, err = rig.DialMCP(ctx, s.mcp.URL, rig.MCPToken); err != nil {
		return err
	}
	defer s.tools.Close()
	end := time.Now().Add(length)
	all := &muster{dismissed: make(chan struct{})}
	var talking atomic.Int64
	talking.Store(int64(len(talks)))

	group, ctx := errgroup.WithContext(ctx)
	for _, c := range talks {
		group.Go(func() error {
			defer talking.Add(-1)
			return c.talk(ctx, all, end)
		})
	}
	group.Go(func() error {
		if err := rig.Poll(ctx, func() bool { return all.present.Load() == int64(len(talks)) }); err != nil {
			return err
		}
		fmt.Printf("%s: %d turns in flight, %d subscribers, %d processes under acpbridge\n", name, len(talks), s.open.Load(), s.family.census(s.bridge))
		close(all.dismissed)
		for second := 1; talking.Load() > 0 && pause(ctx, time.Second); second++ {
			if processes := s.family.census(s.bridge); second%30 == 0 {
				memory, _ := probe.Resident(ctx, s.bridge) // the conversations notice if it has gone
				fmt.Printf("%s: %d tasks, %d subscribers, %d processes, acpbridge at %d MiB\n", name, s.book.size(), s.open.Load(), processes, memory>>20)
			}
		}
		return nil
	})
	return group.Wait()
}

func (s *soak) stop(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	s.web.CloseIdleConnections()
	err := errors.Join(s.rig.Stop(ctx), rig.AwaitGone(ctx, s.family.known()...))
	for _, p := range s.rig.Processes() {
		if p.Crashed() {
			err = errors.Join(err, fmt.Errorf("%s narrated a panic or a data race", p.Name))
		}
	}
	return err
}

// keepEvidence saves what is needed to explain a failure, since the rig is about to go.
func (s *soak) keepEvidence(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "ambassy-soak-")
	if err != nil {
		return err
	}
	fmt.Println("The services' logs, stacks and heap profiles are in", dir)
	for _, p := range s.rig.Processes() {
		at := filepath.Join(dir, p.Name)
		if p.Running() {
			err = errors.Join(err, probe.Save(ctx, p, "goroutine?debug=1", at+".stacks"), probe.Save(ctx, p, "heap?gc=1", at+".heap"))
		}
		_ = os.Rename(p.LogDir(), at) // it may have logged nothing
		err = errors.Join(err, os.WriteFile(at+".stderr", []byte(p.Stderr()), 0o600))
	}
	return err
}

// pause reports whether ctx outlasted the time.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
