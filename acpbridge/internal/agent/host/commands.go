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
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

const (
	// maxOpen bounds the terminals of one agent that are not yet released.
	maxOpen = 32
	// maxOutputBytes bounds what one terminal keeps, whatever the agent asks for.
	maxOutputBytes = 1 << 20
)

// errUnknown is wrapped by the error for an id that was released or never given out.
var errUnknown = errors.New("no such terminal")

// terminals is the commands that one agent has had the bridge start.
type terminals struct {
	// A command that is stopped gets grace between SIGTERM and SIGKILL, or less once graceOver is done.
	grace     time.Duration
	graceOver context.Context

	mu      sync.Mutex
	closed  bool
	made    int
	open    map[acp.TerminalId]*terminal
	reading sync.WaitGroup
}

type terminal struct {
	process *keeper.Process
	output  *keeper.Tail
	// ended is closed when the command has exited and all its output has been read.
	ended    chan struct{}
	released bool
}

// create starts a command, keeping the last outputLimit bytes that it prints. It emits created, then the output, then the exit.
func (s *terminals) create(ctx context.Context, command keeper.Command, outputLimit *int64, created telemetry.TerminalCreated, emit func(telemetry.Event)) (id acp.TerminalId, err error) {
	limit := maxOutputBytes
	if outputLimit != nil {
		limit = int(max(0, min(*outputLimit, maxOutputBytes)))
	}
	// The lock is held through the start, so that stopAll misses nothing.
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case s.closed:
		return "", errors.New("the agent is being stopped")
	case len(s.open) >= maxOpen:
		return "", fmt.Errorf("%d terminals are open: release one first", maxOpen)
	}
	process, err := keeper.Start(ctx, command)
	if err != nil {
		return "", err
	}
	t := &terminal{process: process, output: keeper.NewTail(limit), ended: make(chan struct{})}
	s.made++
	id = acp.TerminalId("term-" + strconv.Itoa(s.made))
	s.open[id] = t
	created.ID, created.PID = string(id), process.PID()
	emit(created)
	output := io.MultiWriter(t.output, printing{created.ID, emit})
	s.reading.Go(func() {
		_, _ = io.Copy(output, process.Stdout)
		<-process.Exited()
		emit(telemetry.TerminalExited{ID: created.ID, Signal: process.Exit().Signal, Code: process.Exit().Code})
		close(t.ended)
		_, _ = io.Copy(output, process.Stdout.Rest())
	})
	return id, nil
}

// printing emits what is written to it as a terminal's output.
type printing struct {
	id   string
	emit func(telemetry.Event)
}

func (p printing) Write(text []byte) (int, error) {
	p.emit(telemetry.TerminalPrinted{ID: p.id, Text: string(text)})
	return len(text), nil
}

func (s *terminals) find(id acp.TerminalId, release bool) (*terminal, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.open[id]
	if t == nil || t.released {
		return nil, fmt.Errorf("%w: %.40q was released or never existed", errUnknown, id)
	}
	t.released = release
	return t, nil
}

// output returns what the command has printed, and how it ended if it has.
func (s *terminals) output(id acp.TerminalId) (acp.TerminalOutputResponse, error) {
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

// wait returns when the command has ended.
func (s *terminals) wait(ctx context.Context, id acp.TerminalId) (acp.TerminalExitStatus, error) {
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

// kill ends the command and its descendants, and returns when they are gone. The
// output stays readable.
func (s *terminals) kill(id acp.TerminalId) error {
	t, err := s.find(id, false)
	if err == nil {
		s.stop(t)
	}
	return err
}

// release is kill, and the id is refused from then on.
func (s *terminals) release(id acp.TerminalId) error {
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

// close ends every terminal, and refuses new ones.
func (s *terminals) close() {
	for _, t := range s.stopAll(true) {
		t.process.Close()
	}
	s.reading.Wait()
}

func (s *terminals) stopAll(closing bool) []*terminal {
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

func (s *terminals) stop(t *terminal) {
	t.process.Stop(s.graceOver, s.grace)
	<-t.ended
}

func (t *terminal) status() acp.TerminalExitStatus {
	exit := t.process.Exit()
	if exit.Signal != "" {
		return acp.TerminalExitStatus{Signal: &exit.Signal}
	}
	return acp.TerminalExitStatus{ExitCode: new(int64(exit.Code))}
}
