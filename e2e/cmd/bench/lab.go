package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/ambassy/ambassy/e2e/internal/rig"
)

// A lab holds what one benchmark has started. Services get their default
// settings, so they log, store and confine as they do for a user.
type lab struct {
	options
	programs *rig.Programs
	web      *http.Client
	rigs     []*rig.Rig
	closers  []func()
}

func (l *lab) newRig() (*rig.Rig, error) {
	r, err := rig.New(l.programs)
	if err == nil {
		l.rigs = append(l.rigs, r)
	}
	return r, err
}

func (l *lab) close(ctx context.Context) (err error) {
	for _, closer := range l.closers {
		closer()
	}
	l.web.CloseIdleConnections()
	for _, r := range l.rigs {
		_ = r.Stop(ctx) // Node does not exit with 0
		err = errors.Join(err, r.Close())
	}
	return err
}

// start starts a service in folders of its own, and waits until it is ready.
func (l *lab) start(ctx context.Context, name string, env rig.Env) (*rig.Process, error) {
	r, err := l.newRig()
	if err != nil {
		return nil, err
	}
	p, err := r.Start(ctx, name, env)
	if err != nil {
		return nil, err
	}
	return p, p.AwaitReady(ctx)
}

// acpbridge starts one on the fake agent, which echoes and keeps no record.
func (l *lab) acpbridge(ctx context.Context) (*rig.Process, error) {
	agent, err := l.programs.Path(ctx, "fake-acp-agent")
	if err != nil {
		return nil, err
	}
	return l.start(ctx, "acpbridge", rig.Env{"ACP_AGENT": "custom", "ACP_COMMAND": strconv.Quote(agent), "ACP_MODE": "default"})
}

// A counter is revisor or the peer.
type counter struct {
	*rig.Process
	// startUp is the time from the start of its process to its card.
	startUp time.Duration
}

func (l *lab) revisor(ctx context.Context) (counter, error) {
	return l.counter(ctx, "revisor", rig.Env{"REVISOR_STEP_DELAY_MS": "0"})
}

func (l *lab) peer(ctx context.Context) (counter, error) {
	root, err := rig.Root()
	if err != nil {
		return counter{}, err
	}
	node, err := exec.LookPath("node")
	if err != nil {
		return counter{}, fmt.Errorf("the peer needs Node 24: %w", err)
	}
	return l.counter(ctx, node, rig.Env{"NODE_ENV": "production"}, filepath.Join(root, "e2e", "cmd", "bench", "peer", "server.js"))
}

func (l *lab) counter(ctx context.Context, program string, env rig.Env, args ...string) (counter, error) {
	r, err := l.newRig()
	if err != nil {
		return counter{}, err
	}
	// The port is chosen here, so that the card can be asked for from the first moment.
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return counter{}, err
	}
	address := free.Addr().(*net.TCPAddr)
	_ = free.Close()

	began := time.Now()
	p, err := r.Launch(ctx, program, env.With(rig.Env{"PORT": strconv.Itoa(address.Port)}), args...)
	if err != nil {
		return counter{}, err
	}
	p.URL = "http://" + address.String() + "/"
	for ; p.Running() && ctx.Err() == nil; time.Sleep(time.Millisecond / 2) {
		var card bytes.Buffer
		if l.fetch(ctx, p.At("/.well-known/agent-card.json"), "", &card) == nil {
			return counter{p, time.Since(began)}, contains(card.Bytes(), p.URL, `"JSONRPC"`)
		}
	}
	return counter{}, fmt.Errorf("%s served no card; \"make bench\" installs what the peer needs\n%s", program, p.Stderr())
}
