// Package console shows the traffic in a terminal, one line for each record.
package console

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/ambassy/ambassy/wiretap/internal/trace"
)

const (
	// maxPending bounds the lines that wait for a paused or slow terminal.
	maxPending = 4 << 20
	// pause gathers the lines of a busy tap into one write. The eye cannot tell.
	pause = 10 * time.Millisecond
)

// Options say how records are shown.
type Options struct {
	Raw   bool // also show headers and bodies
	Color bool
}

// A Console writes records without ever making the traffic wait: what its
// writer cannot take in time is dropped, and counted in a line of its own.
type Console struct {
	options Options
	out     io.Writer
	wake    chan struct{} // closed by Close
	done    chan struct{}

	mu      sync.Mutex
	pending []byte
	dropped int
}

// New starts a Console. The caller must close it.
func New(out io.Writer, options Options) *Console {
	c := &Console{options: options, out: out, wake: make(chan struct{}, 1), done: make(chan struct{})}
	go c.run()
	return c
}

// Show is a trace.Sink.
func (c *Console) Show(r *trace.Record) {
	c.mu.Lock()
	if len(c.pending) < maxPending {
		c.pending = c.options.format(c.pending, r)
	} else {
		c.dropped++
	}
	c.mu.Unlock()
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// Close writes what is pending; nothing may be shown afterwards. A write cannot be
// interrupted, so if ctx ends first, the goroutine is left in it until the exit.
func (c *Console) Close(ctx context.Context) {
	close(c.wake)
	select {
	case <-c.done:
	case <-ctx.Done():
	}
}

func (c *Console) run() {
	defer close(c.done)
	var lines []byte
	for range c.wake {
		c.mu.Lock()
		lines, c.pending = c.pending, lines[:0]
		if c.dropped > 0 {
			lines = fmt.Appendf(lines, "… %d lines not shown, as the output was not read in time; wire.jsonl has them\n", c.dropped)
			c.dropped = 0
		}
		c.mu.Unlock()
		_, _ = c.out.Write(lines) // there is nowhere to report it, and the log goes on
		time.Sleep(pause)
	}
}
