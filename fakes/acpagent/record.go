package acpagent

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const recordName = "record.jsonl"

// Kind says what an [Entry] is about.
type Kind string

// The kinds of entry.
const (
	KindStart Kind = "start" // a process began: Args, Env, Cwd
	KindIn    Kind = "in"    // a message from the client
	KindOut   Kind = "out"   // a message to the client
	KindMark  Kind = "mark"  // a Mark step, or a shutdown that was ignored: Text
	KindChild Kind = "child" // a Spawn step: Child
	KindExit  Kind = "exit"  // the process ended of its own accord: Code
)

// Entry is one line of the record.
type Entry struct {
	Time time.Time `json:"time"`
	// PID is the agent's process id as it sees it, which differs inside a PID namespace.
	PID int `json:"pid"`
	// Start says which start of the agent wrote the entry, from 1.
	Start int  `json:"start"`
	Kind  Kind `json:"kind"`

	// Method is set on a response too, to that of its request.
	Method   string          `json:"method,omitempty"`
	Response bool            `json:"response,omitempty"`
	ID       json.RawMessage `json:"id,omitempty"`
	Params   json.RawMessage `json:"params,omitempty"`
	Result   json.RawMessage `json:"result,omitempty"`
	Error    *Error          `json:"error,omitempty"`
	// Text is a mark, a line that is no message, or a word on output too large to record.
	Text string `json:"text,omitempty"`

	Args  []string `json:"args,omitempty"`
	Env   []string `json:"env,omitempty"`
	Cwd   string   `json:"cwd,omitempty"`
	Child int      `json:"child,omitempty"`
	Code  int      `json:"code,omitempty"`
}

// Decode decodes a response's result, or another message's params. For a
// response that is an error, it gives that error.
func (e Entry) Decode(into any) error {
	switch {
	case e.Error != nil:
		return e.Error
	case e.Response:
		return json.Unmarshal(e.Result, into)
	}
	return json.Unmarshal(e.Params, into)
}

// Getenv looks a variable up in the environment of a start entry.
func (e Entry) Getenv(name string) (value string, ok bool) {
	for _, pair := range e.Env {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value, true
		}
	}
	return "", false
}

// Record is what all the starts of an agent saw and did, in order.
type Record []Entry

// ReadRecord reads the record in a Script.Dir, also while it is being written.
func ReadRecord(dir string) (Record, error) {
	data, err := os.ReadFile(filepath.Join(dir, recordName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var record Record
	for line := range bytes.Lines(data[:bytes.LastIndexByte(data, '\n')+1]) {
		var entry Entry
		if err := json.Unmarshal(wholeEntry(line), &entry); err != nil {
			return record, fmt.Errorf("%s, line %d: %w", filepath.Join(dir, recordName), len(record)+1, err)
		}
		record = append(record, entry)
	}
	return record, nil
}

// wholeEntry drops from a line the entries that a kill cut short: SIGKILL can end
// a write part way, and the next entry then lands on the same line.
func wholeEntry(line []byte) []byte {
	for !json.Valid(line) {
		next := bytes.Index(line[1:], []byte(`{"time":`))
		if next < 0 {
			break
		}
		line = line[1+next:]
	}
	return line
}

// Where gives the entries that match.
func (r Record) Where(match func(Entry) bool) Record {
	var found Record
	for _, entry := range r {
		if match(entry) {
			found = append(found, entry)
		}
	}
	return found
}

func (r Record) messages(kind Kind, response bool, method string) Record {
	return r.Where(func(e Entry) bool { return e.Kind == kind && e.Response == response && e.Method == method })
}

// Received gives the client's requests or notifications with a method.
func (r Record) Received(method string) Record { return r.messages(KindIn, false, method) }

// Sent gives the agent's requests or notifications with a method.
func (r Record) Sent(method string) Record { return r.messages(KindOut, false, method) }

// Answers gives the client's responses to the agent's requests with a method.
func (r Record) Answers(method string) Record { return r.messages(KindIn, true, method) }

// Starts gives the first entry of each process.
func (r Record) Starts() Record { return r.Where(func(e Entry) bool { return e.Kind == KindStart }) }

// Marks gives the marks with this text.
func (r Record) Marks(text string) Record {
	return r.Where(func(e Entry) bool { return e.Kind == KindMark && e.Text == text })
}

// Prompts gives the text of each prompt, less its steps.
func (r Record) Prompts() []string {
	var prompts []string
	for _, entry := range r.Received("session/prompt") {
		// A prompt that cannot be read is listed with whatever text it has.
		var in params
		_ = entry.Decode(&in)
		text, _, _ := splitPrompt(promptText(in.Prompt))
		prompts = append(prompts, text)
	}
	return prompts
}

// PIDs gives the process id of each start of the agent and of each child that it spawned.
func (r Record) PIDs() []int {
	var pids []int
	for _, entry := range r {
		switch entry.Kind {
		case KindStart:
			pids = append(pids, entry.PID)
		case KindChild:
			pids = append(pids, entry.Child)
		}
	}
	return pids
}

// recorder appends each entry in one write, so processes can share the file.
// With no file it records nothing.
type recorder struct {
	file  *os.File
	start int
}

func openRecorder(dir string) *recorder {
	r := &recorder{start: 1}
	if dir == "" {
		return r
	}
	r.file = openForAppend(filepath.Join(dir, recordName))
	// Appending is atomic, so the offset after one more byte numbers this start
	// even among processes that start at once.
	if starts := openForAppend(filepath.Join(dir, "starts")); starts != nil {
		defer starts.Close()
		if _, err := starts.WriteString("."); err == nil {
			offset, _ := starts.Seek(0, io.SeekCurrent)
			r.start = max(int(offset), 1)
		}
	}
	return r
}

// openForAppend gives nil where there is no path, or it cannot be written.
func openForAppend(path string) *os.File {
	if path == "" || os.MkdirAll(filepath.Dir(path), 0o700) != nil {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil
	}
	return file
}

func (r *recorder) add(entry Entry) {
	if r.file != nil {
		entry.Time, entry.PID, entry.Start = time.Now(), os.Getpid(), r.start
		_, _ = r.file.Write(append(mustJSON(entry), '\n')) // the agent works without its record
	}
}

func (r *recorder) message(kind Kind, method string, m message) {
	r.add(Entry{Kind: kind, Method: method, Response: m.Method == "", ID: m.ID, Params: m.Params, Result: m.Result, Error: m.Error})
}
