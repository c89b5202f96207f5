package console

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode"

	"github.com/ambassy/ambassy/wiretap/internal/trace"
	"github.com/ambassy/ambassy/wiretap/internal/wire"
)

func TestLines(t *testing.T) {
	for want, r := range map[string]trace.Record{
		`→ message/send POST / v0.3 task=t "hi"`:                        {Type: trace.TypeRequest, Call: "message/send", Method: "POST", URL: "/", Version: "0.3", TaskID: "t", Text: "hi"},
		`← 200 stream +1.5ms`:                                           {Type: trace.TypeResponse, Status: 200, Stream: true, Elapsed: 1500 * time.Microsecond},
		`· status WORKING task=t "two\nlines" +1m1.2s`:                  {Type: trace.TypeFrame, Kind: wire.KindStatus, State: "WORKING", TaskID: "t", Text: "two\nlines", Elapsed: 61200 * time.Millisecond},
		`· artifact a append last +0.0ms`:                               {Type: trace.TypeFrame, Kind: wire.KindArtifact, Artifacts: []wire.Artifact{{ID: "a"}}, Append: true, LastChunk: true},
		`← 200 [truncated at TAP_CAPTURE_BYTES; 9 bytes passed] +0.0ms`: {Type: trace.TypeResponse, Status: 200, Truncated: true, Size: 9},
		`← end of stream frames=3 the client left +0.0ms`:               {Type: trace.TypeEnd, Frames: 3, Cause: "the client left"},
	} {
		r.Exchange = 7
		if got := string(Options{}.format(nil, &r)); got != "00:00:00.000 #7 "+want+"\n" {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestNoFieldCanSteerTheTerminal(t *testing.T) {
	const evil = "\x1b]0;x\a\u009b2J\r\n"
	for _, kind := range []trace.Type{trace.TypeRequest, trace.TypeResponse, trace.TypeFrame, trace.TypeEnd, trace.TypeFault, trace.TypeNotice} {
		r := &trace.Record{
			Type: kind, Kind: wire.KindArtifact, Call: evil, TaskID: evil, Method: evil, URL: evil, State: evil, Text: evil, Cause: evil, Body: evil + evil,
			Headers: []trace.Header{{Name: evil, Value: evil}}, Artifacts: []wire.Artifact{{Name: evil}},
		}
		for i, line := range strings.Split(strings.TrimSuffix(string(Options{Raw: true}.format(nil, r)), "\n"), "\n") {
			if strings.ContainsFunc(line, unicode.IsControl) || i > 0 && !strings.HasPrefix(line, "    │") {
				t.Errorf("%s: %q", kind, line)
			}
		}
	}
}

// Somebody pressed Ctrl-S, or piped the tap into a pager.
func TestPausedTerminalDropsLinesAndSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		screen, out := io.Pipe()
		c := New(out, Options{})
		for range 3 * maxPending / 1000 {
			c.Show(&trace.Record{Type: trace.TypeNotice, Text: strings.Repeat("x", 1000)})
		}
		go func() {
			c.Close(t.Context())
			_ = out.Close()
		}()
		if shown, _ := io.ReadAll(screen); len(shown) > 2*maxPending+5000 || !strings.Contains(string(shown), "lines not shown") {
			t.Errorf("%d bytes, ending in %q", len(shown), shown[len(shown)-100:])
		}
	})
}
