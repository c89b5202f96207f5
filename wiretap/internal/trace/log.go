package trace

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/tidwall/gjson"

	"github.com/ambassy/ambassy/shared/safetext"
	"github.com/ambassy/ambassy/wiretap/internal/capture"
	"github.com/ambassy/ambassy/wiretap/internal/wire"
)

// LogChannel names wire.jsonl.
const LogChannel = "wire"

// LogTo returns the sink that writes wire.jsonl.
func LogTo(log zerolog.Logger) Sink {
	return func(r *Record) {
		level := zerolog.InfoLevel
		if r.Type == TypeFault || r.Outcome == Broken || r.Outcome == Unreachable || r.Outcome == Refused {
			level = zerolog.WarnLevel
		}
		log.WithLevel(level).Func(r.logFields).Msg(string(r.Type))
	}
}

func (r *Record) logFields(e *zerolog.Event) {
	text := func(key, value string) {
		if value != "" {
			e.Str(key, value)
		}
	}
	e.Str("run", r.Run).Uint64("number", r.Number).Uint64("exchange", r.Exchange).Float64("elapsedMs", float64(r.Elapsed.Microseconds())/1000)
	text("call", r.Call)
	text("contextId", r.ContextID)
	text("taskId", r.TaskID)
	text("method", r.Method)
	text("url", r.URL)
	text("version", r.Version)
	if r.Status != 0 {
		e.Int("status", r.Status)
	}
	text("kind", string(r.Kind))
	text("state", r.State)
	text("fault", r.Fault)
	text("outcome", string(r.Outcome))
	text("cause", r.Cause)
	if r.Type == TypeEnd {
		e.Int("frames", r.Frames)
	}
	if r.Body == "" || r.Truncated { // or it would say the same twice
		text("text", r.Text)
	}
	if len(r.Headers) > 0 {
		e.Object("headers", headerObject(r.Headers))
	}
	if r.Size > 0 {
		e.Int64("size", r.Size)
	}
	if r.Truncated {
		e.Bool("truncated", true)
	}
	text("body", r.Body)
}

type headerObject []Header

func (h headerObject) MarshalZerologObject(e *zerolog.Event) {
	for _, header := range h {
		e.Str(header.Name, header.Value)
	}
}

// ReadLog returns a run's records between two numbers from the log in dir: those
// that lead up to before with none missing, as far back as maxBytes of lines go.
// If before is 0, they lead up to the run's end.
func ReadLog(dir, run string, after, before uint64, maxBytes int) ([]*Record, error) {
	if dir == "" {
		return nil, nil
	}
	var lines []string
	var size int
	var last uint64
	keep := func(line string) {
		number := gjson.Get(line, "number").Uint()
		if number <= after || before > 0 && number >= before || gjson.Get(line, "run").Str != run {
			return
		}
		if number != last+1 {
			lines, size = nil, 0
		}
		lines, size, last = append(lines, line), size+len(line), number
		for size > maxBytes && len(lines) > 1 {
			size -= len(lines[0])
			lines[0], lines = "", lines[1:]
		}
	}
	folder := os.DirFS(dir)
	names, _ := fs.Glob(folder, LogChannel+"*.jsonl") // by name, which is oldest first; the pattern is well formed
	for _, name := range names {
		if err := eachLine(folder, name, keep); err != nil && !errors.Is(err, fs.ErrNotExist) { // it may just have been pruned
			return nil, err
		}
	}
	if before > 0 && last != before-1 {
		return nil, nil
	}
	records := make([]*Record, len(lines))
	for i, line := range lines {
		var err error
		if records[i], err = readLine(line); err != nil {
			return nil, err
		}
	}
	return records, nil
}

// eachLine leaves out a last line that is still being written.
func eachLine(folder fs.FS, name string, do func(line string)) error {
	file, err := folder.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	for reader := bufio.NewReader(file); ; {
		line, err := reader.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		do(line)
	}
}

// readLine undoes logFields. What the log leaves out is read from the body again.
func readLine(line string) (*Record, error) {
	var logged struct {
		Record
		Event     Type            `json:"event"`
		ElapsedMs float64         `json:"elapsedMs"`
		Headers   json.RawMessage `json:"headers"`
	}
	if err := json.Unmarshal([]byte(line), &logged); err != nil {
		return nil, err
	}
	r := &logged.Record
	r.Type, r.Elapsed = logged.Event, time.Duration(logged.ElapsedMs*float64(time.Millisecond))
	for name, value := range gjson.ParseBytes(logged.Headers).ForEach {
		r.Headers = append(r.Headers, Header{name.Str, value.Str})
	}
	r.Stream = r.Type == TypeResponse && r.Outcome == ""
	body := r.Body
	if r.Truncated {
		body = wire.CloseString(body)
	}
	if r.Type == TypeRequest {
		path, _, _ := strings.Cut(r.URL, "?")
		call := wire.ReadCall(r.Method, path, body)
		r.Sends, r.Message, r.Text = wire.Sends(r.Call), call.Message, call.Text
	} else if body != "" {
		if r.Type != TypeResponse {
			body = capture.Payload(body)
		}
		event := wire.ReadEvent(body)
		event.Kind, event.State, event.Text = r.Kind, r.State, cmp.Or(r.Text, event.Text) // these may be from beyond the capture
		r.setEvent(event)
		r.quoteUnread(body)
	}
	r.Text = safetext.Shorten(r.Text, maxText)
	return r, nil
}
