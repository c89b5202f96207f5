package acpclient

import (
	"bufio"
	"io"
	"strings"
	"sync/atomic"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/dialect"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/safetext"
)

const stderrTailBytes = 2000

// Stderr returns a sentence to append that quotes the end of the agent's standard error,
// and whether what it wrote there since the last prompt names a failure.
func (a *Adapter) Stderr() (sentence string, namesFailure bool) {
	recent := safetext.Tail(a.stderr.String(), int(min(a.stderrNew.Load(), stderrTailBytes)))
	return a.stderrTail(), dialect.TellsOfFailure(recent)
}

func (a *Adapter) stderrTail() string {
	// Masked before the cut, which could leave half a secret that no longer looks like one.
	tail := strings.TrimSpace(safetext.Tail(a.events.Mask(a.stderr.String()), stderrTailBytes))
	if tail == "" {
		return ""
	}
	return ". The end of its standard error:\n" + tail
}

type counter struct{ atomic.Int64 }

func (c *counter) Write(b []byte) (int, error) {
	c.Add(int64(len(b)))
	return len(b), nil
}

func (a *Adapter) readStderr() {
	a.logLines(io.TeeReader(a.process.Stderr, io.MultiWriter(a.stderr, &a.stderrNew)))
	close(a.stderrRead)
	a.logLines(a.process.Stderr.Rest())
}

func (a *Adapter) logLines(r io.Reader) {
	lines := bufio.NewReaderSize(r, 16<<10)
	for continued := false; ; {
		line, more, err := lines.ReadLine()
		if err != nil {
			return
		}
		if len(line) > 0 && !continued {
			a.events.Emit(telemetry.Stderr(line))
		}
		continued = more
	}
}
