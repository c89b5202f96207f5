package main

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/shared/safetext"
)

// Codes for the terminal's Select Graphic Rendition.
const (
	plain = "0"
	bold  = "1"
	faint = "2"
	red   = "31"
	green = "32"
	cyan  = "36"
)

// screen prints the demo.
type screen struct {
	t      *harness.Runner
	out    io.Writer
	colour bool
	// delay is the pause that lets a person follow. It is zero when nobody watches.
	delay time.Duration

	mu   sync.Mutex // progress arrives on another goroutine
	last string
}

func (s *screen) print(style, lead, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last = text
	for line := range strings.Lines(safetext.Block(strings.TrimSpace(text))) {
		line = strings.TrimRight(lead+line, "\n ")
		if s.colour {
			line = "\x1b[" + style + "m" + line + "\x1b[0m"
		}
		fmt.Fprintln(s.out, line)
		lead = strings.Repeat(" ", len([]rune(lead)))
	}
}

// justShown keeps a result from repeating the progress message right above it.
func (s *screen) justShown(text string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Contains(s.last, strings.TrimSpace(text))
}

func (s *screen) title(text string) {
	time.Sleep(3 * s.delay)
	fmt.Fprintln(s.out)
	s.print(bold, "", text)
}

func (s *screen) note(text string)     { s.print(faint, "  ", text) }
func (s *screen) sent(text string)     { s.print(cyan, "  → ", text) }
func (s *screen) progress(text string) { s.print(faint, "    · ", text) }
func (s *screen) received(text string) { s.print(plain, "  ← ", text) }

// check shows a claim with its verdict. One that is false fails the demo.
func (s *screen) check(claim string, holds bool) {
	if holds {
		s.print(green, "  ✓ ", claim)
		return
	}
	s.print(red, "  ✗ ", claim)
	s.t.Errorf("not true: %s", claim)
}
