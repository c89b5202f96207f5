package main

import (
	"bytes"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

// A setup holds what one benchmark has started. Services get their default
// settings, so they log, store and confine as they do for a user.
type setup struct {
	*harness.Runner
	options
	web      *http.Client
	tokens   sync.Map // by the URL of an acpbridge
	services []*harness.Service
}

// ready waits until a service is ready, and notes it for the profiles.
func (s *setup) ready(service *harness.Service) *harness.Service {
	service.AwaitReady()
	s.services = append(s.services, service)
	return service
}

// confine is ACP_CONFINE. A test turns it off on a machine that has no sandbox.
var confine string

// acpbridge starts one on the fake agent, which echoes and keeps no record.
func (s *setup) acpbridge(env ...harness.Env) *harness.Service {
	agent := strconv.Quote(harness.Program(s, "fake-acp-agent"))
	bridge := harness.New(s).Start("acpbridge", harness.Env{
		"ACP_AGENT": "custom", "ACP_COMMAND": agent, "ACP_MODE": "default", "ACP_CONFINE": confine, "ACP_LATE_TEXT_MS": "0",
	}.With(env...))
	s.tokens.Store(bridge.URL, bridge.Token())
	return s.ready(bridge)
}

// A counter is revisor or the peer.
type counter struct {
	*harness.Service
	// startUp is the time from the start of its process to its card.
	startUp time.Duration
}

func (s *setup) revisor() counter {
	return s.counter("revisor", harness.Env{"REVISOR_STEP_DELAY_MS": "0"})
}

func (s *setup) peer() counter {
	node, err := exec.LookPath("node")
	if err != nil {
		s.Fatalf("the peer needs Node 24: %v", err)
	}
	return s.counter(node, harness.Env{"NODE_ENV": "production"}, filepath.Join(harness.Root(s), "e2e", "cmd", "bench", "peer", "server.js"))
}

func (s *setup) counter(program string, env harness.Env, args ...string) counter {
	fixture := harness.New(s)
	// The port is chosen here, so that the card can be asked for from the first moment.
	free, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Check(s, err)
	address := free.Addr().(*net.TCPAddr)
	_ = free.Close()

	began := time.Now()
	p := fixture.Launch(program, env.With(harness.Env{"PORT": strconv.Itoa(address.Port)}), args...)
	s.Cleanup(p.Kill) // Node does not exit with 0
	p.URL, s.services = "http://"+address.String()+"/", append(s.services, p)
	var card bytes.Buffer
	for s.fetch(s.Context(), p.At("/.well-known/agent-card.json"), "", &card) != nil {
		if !p.Running() || s.Context().Err() != nil {
			s.Fatalf("%s served no card; \"make bench\" installs what the peer needs\n%s", program, p.Stderr())
		}
		time.Sleep(time.Millisecond / 2)
	}
	started := counter{p, time.Since(began)}
	harness.Check(s, contains(card.Bytes(), p.URL, `"JSONRPC"`))
	return started
}
