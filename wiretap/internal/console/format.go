package console

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/ambassy/ambassy/shared/safetext"
	"github.com/ambassy/ambassy/wiretap/internal/trace"
	"github.com/ambassy/ambassy/wiretap/internal/wire"
)

// textBytes is how much of a message's text goes on its line.
const textBytes = 120

// The parameters of ANSI's "select graphic rendition".
const (
	plain  = ""
	bold   = "1"
	dim    = "2"
	red    = "31"
	green  = "32"
	yellow = "33"
	cyan   = "36"
)

// A line is being built. Every word goes through add, which disarms it.
type line struct {
	bytes []byte
	color bool
}

func (l *line) add(style, word string) {
	if word == "" {
		return
	}
	l.bytes = append(l.bytes, ' ')
	if word = safetext.Line(word); l.color && style != plain {
		word = "\x1b[" + style + "m" + word + "\x1b[0m"
	}
	l.bytes = append(l.bytes, word...)
}

func (o Options) format(to []byte, r *trace.Record) []byte {
	l := &line{bytes: r.Time.AppendFormat(to, "15:04:05.000"), color: o.Color}
	l.add(dim, "#"+strconv.FormatUint(r.Exchange, 10))
	switch r.Type {
	case trace.TypeRequest:
		l.add(cyan, "→")
		l.add(bold, r.Call)
		l.add(dim, r.Method+" "+safetext.Shorten(r.URL, textBytes))
		if r.Version != "" {
			l.add(dim, "v"+r.Version)
		}
		l.content(r)
	case trace.TypeResponse:
		l.add(cyan, "←")
		l.status(r)
		l.content(r)
		l.add(red, r.Cause)
	case trace.TypeFrame:
		l.add(cyan, "·")
		l.content(r)
	case trace.TypeEnd:
		l.add(cyan, "←")
		l.add(plain, "end of stream")
		l.add(dim, "frames="+strconv.Itoa(r.Frames))
		l.add(red, r.Cause)
	case trace.TypeFault:
		l.add(red, "! fault "+r.Fault+": "+r.Text)
	case trace.TypeNotice:
		l.add(yellow, "i "+r.Text)
	}
	if r.Truncated {
		l.add(yellow, "[truncated at TAP_CAPTURE_BYTES; "+strconv.FormatInt(r.Size, 10)+" bytes passed]")
	}
	if r.Type == trace.TypeResponse || r.Type == trace.TypeFrame || r.Type == trace.TypeEnd {
		l.add(dim, "+"+elapsed(r.Elapsed))
	}
	l.bytes = append(l.bytes, '\n')
	if o.Raw {
		l.raw(r)
	}
	return l.bytes
}

func (l *line) status(r *trace.Record) {
	switch {
	case r.Status >= 400:
		l.add(red, strconv.Itoa(r.Status))
	case r.Status != 0:
		l.add(green, strconv.Itoa(r.Status))
	}
	if r.Stream {
		l.add(plain, "stream")
	}
}

func (l *line) content(r *trace.Record) {
	if r.Kind == wire.KindError {
		l.add(red, "error "+r.Text)
		return
	}
	l.add(plain, string(r.Kind))
	l.add(stateStyle(r.State), r.State)
	if r.Kind == wire.KindArtifact && len(r.Artifacts) > 0 {
		l.add(bold, safetext.Shorten(cmp.Or(r.Artifacts[0].Name, r.Artifacts[0].ID), textBytes))
		if r.Append {
			l.add(plain, "append")
		}
		if r.LastChunk {
			l.add(plain, "last")
		}
	}
	if r.TaskID != "" && (r.Kind != "" || r.Type == trace.TypeRequest) {
		l.add(dim, "task="+r.TaskID)
	}
	if r.Text != "" {
		l.add(plain, `"`+safetext.Shorten(r.Text, textBytes)+`"`)
	}
}

// raw puts a bar before each line, so that a body cannot pass for the tap's own words.
func (l *line) raw(r *trace.Record) {
	add := func(text string) {
		l.bytes = append(l.bytes, "    │"...)
		l.add(plain, text)
		l.bytes = append(l.bytes, '\n')
	}
	for _, h := range r.Headers {
		add(h.Name + ": " + h.Value)
	}
	if len(r.Headers) > 0 && r.Body != "" {
		add("")
	}
	for text := range strings.Lines(r.Body) {
		add(strings.TrimSuffix(text, "\n"))
	}
}

func stateStyle(state string) string {
	switch event := (wire.Event{State: state}); {
	case state == "COMPLETED":
		return green
	case event.Terminal():
		return red
	case event.Interrupted():
		return yellow
	}
	return cyan
}

func elapsed(d time.Duration) string {
	if d < time.Second {
		return strconv.FormatFloat(d.Seconds()*1000, 'f', 1, 64) + "ms"
	}
	return d.Round(10 * time.Millisecond).String()
}
