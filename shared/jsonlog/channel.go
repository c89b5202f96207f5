package jsonlog

import (
	"bytes"
	"encoding/json"
	"sync"
	"time"
)

const (
	timeFormat = "2006-01-02T15:04:05.000Z"
	// maxScratch keeps one huge record from pinning its buffer for ever.
	maxScratch = 64 << 10
)

var (
	messageKey = []byte(`"message":"`)
	// zerolog returns no error for a value that it cannot marshal. It writes
	// this in the value's place.
	marshalingError = []byte(`:"marshaling error: json: `)
)

// channel turns zerolog's records into lines of one file. zerolog's key names
// and time format are globals, which belong to the importing program, so ts and
// event are put in here.
type channel struct {
	log *Log

	mu      sync.Mutex
	file    *file
	scratch []byte
	closed  bool
}

// Write stores one record. It returns no error, because zerolog would print
// each one to standard error.
func (c *channel) Write(record []byte) (int, error) {
	event, fields := splitRecord(record)
	switch {
	case !json.Valid(record):
		// Only RawJSON can do this. Keep the evidence, as a string.
		quoted, _ := json.Marshal(string(fields))
		fields = append([]byte(`"unencodable":`), quoted...)
		c.log.cannotEncode(event)
	case bytes.Contains(fields, marshalingError):
		c.log.cannotEncode(event)
	}
	if err := c.store(event, fields); err != nil {
		c.log.cannotStore(err)
	}
	return len(record), nil
}

// store takes the time under the lock, so that a file is in the order of ts.
func (c *channel) store(event, fields []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil
	}
	line := appendLine(c.scratch[:0], time.Now(), event, fields)
	if cap(line) <= maxScratch {
		c.scratch = line
	}
	return c.file.append(line)
}

func (c *channel) close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	return c.file.close()
}

// splitRecord takes a zerolog record apart into its message, still quoted, and
// the fields before it, without their braces.
func splitRecord(record []byte) (event, fields []byte) {
	body := bytes.TrimSuffix(bytes.TrimPrefix(record, []byte("{")), []byte("}\n"))
	if at := bytes.LastIndex(body, messageKey); at == 0 || at > 0 && body[at-1] == ',' {
		if value := body[at+len(messageKey)-1:]; json.Valid(value) {
			return value, body[:max(at-1, 0)]
		}
	}
	return []byte(`""`), body
}

func appendLine(line []byte, now time.Time, event, fields []byte) []byte {
	line = append(line, `{"ts":"`...)
	line = now.UTC().AppendFormat(line, timeFormat)
	line = append(line, `","event":`...)
	line = append(line, event...)
	if len(fields) > 0 {
		line = append(line, ',')
		line = append(line, fields...)
	}
	// In valid JSON a line break is only ever white space, from indented RawJSON.
	for _, lineBreak := range []byte("\r\n") {
		for rest := line; ; {
			at := bytes.IndexByte(rest, lineBreak)
			if at < 0 {
				break
			}
			rest[at] = ' '
			rest = rest[at+1:]
		}
	}
	return append(line, "}\n"...)
}
