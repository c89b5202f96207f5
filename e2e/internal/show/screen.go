// Package show prints a demonstration, and checks each claim that it makes.
package show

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

// A Screen prints one demonstration.
type Screen struct {
	T   *harness.Runner
	Out io.Writer
	// Keyboard is nil if nobody is there.
	Keyboard io.Reader
	// Delay is the pause that lets a person follow. It is zero when nobody watches.
	Delay time.Duration

	colour bool
	mu     sync.Mutex // progress arrives on another goroutine
	last   string
}

func (s *Screen) print(style, lead, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last = text
	for line := range strings.Lines(safetext.Block(strings.TrimSpace(text))) {
		line = strings.TrimRight(lead+line, "\n ")
		if s.colour {
			line = "\x1b[" + style + "m" + line + "\x1b[0m"
		}
		fmt.Fprintln(s.Out, line)
		lead = strings.Repeat(" ", len([]rune(lead)))
	}
}

// JustShown keeps a result from repeating the progress message right above it.
func (s *Screen) JustShown(text string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Contains(s.last, strings.TrimSpace(text))
}

// Title opens a scene.
func (s *Screen) Title(text string) {
	time.Sleep(3 * s.Delay)
	fmt.Fprintln(s.Out)
	s.print(bold, "", text)
}

// Note is a remark.
func (s *Screen) Note(text string) { s.print(faint, "  ", text) }

// Sent is a request.
func (s *Screen) Sent(text string) { s.print(cyan, "  → ", text) }

// Progress is what arrives before the result.
func (s *Screen) Progress(text string) { s.print(faint, "    · ", text) }

// Received is a result.
func (s *Screen) Received(text string) { s.print(plain, "  ← ", text) }

// Link is an address to open.
func (s *Screen) Link(url string) { s.print(cyan, "  ", url) }

// Ask is something for the spectator to do.
func (s *Screen) Ask(text string) { s.print(bold, "  ", text) }

// Check shows a claim with its verdict. One that is false fails the run.
func (s *Screen) Check(claim string, holds bool) {
	if holds {
		s.print(green, "  ✓ ", claim)
		return
	}
	s.print(red, "  ✗ ", claim)
	s.T.Errorf("not true: %s", claim)
}
