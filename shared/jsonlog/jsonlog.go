// Package jsonlog keeps a service's logs as rotating JSON Lines files.
//
// A log is a folder with one file for each channel. Records are built with
// zerolog, and the message of a record is the name of its event:
//
//	calls.Info().Str("taskId", id).Msg("task.start")
//
// becomes
//
//	{"ts":"2026-01-02T15:04:05.000Z","level":"info","taskId":"…","event":"task.start"}
//
// zerolog names the message's key in a global, which belongs to the program.
// Unless that sets zerolog.MessageFieldName to [EventKey], as service.Main does,
// a record has the name under both keys.
//
// Logging never fails its caller. A fault is handed to [Options.Report], and
// the service carries on without the record.
package jsonlog

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/rs/zerolog"
)

// EventKey is the key of a record's event name.
const EventKey = "event"

const (
	defaultMaxBytes = 5_000_000
	defaultMaxFiles = 5
	// maxInstances bounds the search for a folder that no process owns.
	maxInstances = 1000
)

// Options says where a log goes and how much of it is kept.
type Options struct {
	// Dir is the parent of every service's folder.
	Dir string
	// Service names the folder. If another Log owns it, this one takes
	// Service-2, then Service-3, and so on.
	Service string
	// MaxBytes is the size that a file does not grow beyond, unless a single
	// record is larger. Zero means 5,000,000.
	MaxBytes int64
	// MaxFiles is how many files a channel keeps, the live one included. Zero
	// means 5.
	MaxFiles int
	// Level is the lowest level written. The zero value is debug.
	Level zerolog.Level
	// Report is told of the first record that could not be stored, and of the
	// first value that could not be encoded. It may be nil.
	Report func(error)
}

// Log is a folder of channels that one process owns. It is safe for concurrent
// use. A nil *Log discards everything.
type Log struct {
	options Options
	dir     string       // empty if no folder could be had
	lock    *flock.Flock // held until Close; the kernel frees it after a crash

	reportedStoring, reportedEncoding atomic.Bool

	mu       sync.Mutex
	channels map[string]*channel
	closed   bool
}

// Open claims a folder for the service. If there is none to be had, it reports
// why and returns a Log that discards its records.
func Open(options Options) *Log {
	options.MaxBytes = cmp.Or(max(options.MaxBytes, 0), defaultMaxBytes)
	options.MaxFiles = cmp.Or(max(options.MaxFiles, 0), defaultMaxFiles)
	l := &Log{options: options, channels: map[string]*channel{}}
	if err := l.claim(); err != nil {
		l.cannotStore(err)
	}
	return l
}

func (l *Log) claim() error {
	first := filepath.Join(l.options.Dir, l.options.Service)
	for n := 1; n <= maxInstances; n++ {
		dir := first
		if n > 1 {
			dir += "-" + strconv.Itoa(n)
		}
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		lock := flock.New(filepath.Join(dir, ".lock"))
		owned, err := lock.TryLock()
		if err != nil {
			return err
		}
		if owned {
			l.dir, l.lock = dir, lock
			return nil
		}
	}
	return fmt.Errorf("%d other processes log to %s", maxInstances, first)
}

// Dir returns the folder that holds the files, or "" if none could be had.
func (l *Log) Dir() string {
	if l == nil {
		return ""
	}
	return l.dir
}

// Channel returns the logger that writes to name.jsonl. The file appears with
// its first record. A record has reached the operating system when Msg returns,
// unless it is in a [Log.Batch].
func (l *Log) Channel(name string) zerolog.Logger { return l.KeptChannel(name, 0) }

// KeptChannel is [Log.Channel] for records that no amount of later ones may push out.
// Its files are kept for that long, even if there are more than MaxFiles.
func (l *Log) KeptChannel(name string, keep time.Duration) zerolog.Logger {
	c := l.channel(name, keep)
	if c == nil {
		return zerolog.Nop()
	}
	return zerolog.New(c).Level(l.options.Level).Hook(zerolog.HookFunc(addEvent))
}

// channel returns nil if the log discards its records.
func (l *Log) channel(name string, keep time.Duration) *channel {
	if l.Dir() == "" {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil
	}
	c, ok := l.channels[name]
	if !ok {
		c = newChannel(l, name, keep)
		l.channels[name] = c
	}
	return c
}

func addEvent(record *zerolog.Event, _ zerolog.Level, message string) {
	if zerolog.MessageFieldName != EventKey || message == "" {
		record.Str(EventKey, message)
	}
}

// Close closes the files and gives the folder up. Later records are dropped.
func (l *Log) Close() error {
	if l.Dir() == "" {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	var errs []error
	for _, c := range l.channels {
		errs = append(errs, c.close())
	}
	return errors.Join(append(errs, l.lock.Unlock())...)
}

func (l *Log) cannotStore(err error) {
	l.report(&l.reportedStoring, fmt.Errorf("log records are being lost: %w; make the folder writable, or set LOG_DIR to another", err))
}

func (l *Log) report(reported *atomic.Bool, err error) {
	if !reported.Swap(true) && l.options.Report != nil {
		l.options.Report(err)
	}
}
