// Package host runs the commands that an agent starts with ACP's terminal/*
// methods. Whether a command may run is decided before it gets here.
package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/confine/keeper"
)

const (
	// maxOpen bounds the terminals of one agent that are not yet released.
	maxOpen = 32
	// maxOutputBytes bounds what one terminal keeps, whatever the agent asks for.
	maxOutputBytes = 1 << 20
)

// ErrUnknown is wrapped by the error for an id that was released or never given out.
var ErrUnknown = errors.New("no such terminal")

// Terminals is the terminals of one agent.
type Terminals struct {
	hurry context.Context //nolint:containedctx // outlives every request: it ends when the bridge has no more time
	grace time.Duration

	mu     sync.Mutex
	closed bool
	made   int
	open   map[acp.TerminalId]*terminal
	tasks  sync.WaitGroup
}

type terminal struct {
	process *keeper.Process
	output  *keeper.Tail
	// ended is closed when the command has exited and all its output has been read.
	ended    chan struct{}
	released bool
}

// NewTerminals returns an empty set. A command that is stopped gets grace between
// SIGTERM and SIGKILL, or less once hurry is done.
func NewTerminals(hurry context.Context, grace time.Duration) *Terminals {
	return &Terminals{hurry: hurry, grace: grace, open: map[acp.TerminalId]*terminal{}}
}

// Create starts a command, keeping the last outputLimit bytes that it prints.
func (s *Terminals) Create(ctx context.Context, spec keeper.Command, outputLimit *int64) (id acp.TerminalId, pid int, err error) {
	limit := maxOutputBytes
	if outputLimit != nil {
		limit = int(max(0, min(*outputLimit, maxOutputBytes)))
	}
	// The lock is held through the start, so that StopAll and Close miss nothing.
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case ctx.Err() != nil:
		return "", 0, context.Cause(ctx)
	case s.closed:
		return "", 0, errors.New("the agent is being stopped")
	case len(s.open) >= maxOpen:
		return "", 0, fmt.Errorf("%d terminals are open: release one first", maxOpen)
	}
	process, err := keeper.Start(ctx, spec)
	if err != nil {
		return "", 0, err
	}
	t := &terminal{process: process, output: keeper.NewTail(limit), ended: make(chan struct{})}
	s.made++
	id = acp.TerminalId("term-" + strconv.Itoa(s.made))
	s.open[id] = t
	s.tasks.Go(func() {
		_, _ = io.Copy(t.output, process.Stdout)
		<-process.Exited()
		close(t.ended)
		_, _ = io.Copy(t.output, process.Stdout.Rest())
	})
	return id, process.PID(), nil
}

func (s *Terminals) find(id acp.TerminalId, release bool) (*terminal, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.open[id]
	if t == nil || t.released {
		return nil, fmt.Errorf("%w: %.40q was released or never existed", ErrUnknown, id)
	}
	t.released = release
	return t, nil
}

// Output returns what the command has printed, and how it ended if it has.
func (s *Terminals) Output(id acp.TerminalId) (acp.TerminalOutputResponse, error) {
	var response acp.TerminalOutputResponse
	t, err := s.find(id, false)
	if err != nil {
		return response, err
	}
	select {
	case <-t.ended:
		response.ExitStatus = new(t.status())
	default:
	}
	response.Output, response.Truncated = t.output.Text()
	return response, nil
}

// Wait returns when the command has ended.
func (s *Terminals) Wait(ctx context.Context, id acp.TerminalId) (acp.TerminalExitStatus, error) {
	t, err := s.find(id, false)
	if err != nil {
		return acp.TerminalExitStatus{}, err
	}
	select {
	case <-t.ended:
		return t.status(), nil
	case <-ctx.Done():
		return acp.TerminalExitStatus{}, context.Cause(ctx)
	}
}

// Kill ends the command and its descendants, and returns when they are gone. The
// output stays readable.
func (s *Terminals) Kill(id acp.TerminalId) error {
	t, err := s.find(id, false)
	if err == nil {
		s.stop(t)
	}
	return err
}

// Release is Kill, and the id is refused from then on.
func (s *Terminals) Release(id acp.TerminalId) error {
	t, err := s.find(id, true)
	if err != nil {
		return err
	}
	s.stop(t)
	t.process.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, id)
	return nil
}

// StopAll is Kill for every terminal at once.
func (s *Terminals) StopAll() { s.stopAll(false) }

// Close ends every terminal, and refuses new ones.
func (s *Terminals) Close() {
	for _, t := range s.stopAll(true) {
		t.process.Close()
	}
	s.tasks.Wait()
}

func (s *Terminals) stopAll(closing bool) []*terminal {
	s.mu.Lock()
	s.closed = s.closed || closing
	all := slices.Collect(maps.Values(s.open))
	s.mu.Unlock()
	var stopping sync.WaitGroup
	for _, t := range all {
		stopping.Go(func() { s.stop(t) })
	}
	stopping.Wait()
	return all
}

func (s *Terminals) stop(t *terminal) {
	t.process.Stop(s.hurry, s.grace)
	<-t.ended
}

func (t *terminal) status() acp.TerminalExitStatus {
	exit := t.process.Exit()
	if exit.Signal != "" {
		return acp.TerminalExitStatus{Signal: &exit.Signal}
	}
	return acp.TerminalExitStatus{ExitCode: new(int64(exit.Code))}
}
