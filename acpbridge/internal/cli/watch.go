package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/cenkalti/backoff/v5"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/core/approval"
)

// recentlyGone is how long after a prompt was taken away a yes may still have been meant for it.
const recentlyGone = 3 * time.Second

// poll is one answer from the bridge, or the lack of one.
type poll struct {
	waiting []approval.Pending
	err     error
}

// follow sends each new state of the approval queue until stop, which waits for it.
// It fails if there is no bridge to begin with, and outlasts restarts after that.
func follow(ctx context.Context, bridge *admin.Client) (updates <-chan poll, stop func(), err error) {
	snapshot, err := bridge.Approvals(ctx, 0)
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	out := make(chan poll)
	send := func(p poll) {
		select {
		case out <- p:
		case <-ctx.Done():
		}
	}
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil {
			send(poll{waiting: snapshot.Waiting})
			snapshot, _ = backoff.Retry(ctx, func() (next approval.Snapshot, err error) {
				if next, err = bridge.Approvals(ctx, snapshot.Version); err != nil && ctx.Err() == nil {
					snapshot.Version = 0 // a new bridge counts from the start
					send(poll{err: err})
				}
				return next, err
			}, backoff.WithBackOff(backoff.NewConstantBackOff(time.Second)), backoff.WithMaxElapsedTime(0))
		}
	})
	return out, func() { cancel(); running.Wait() }, nil
}

// streamApprovals writes each request as a line of JSON when it arrives, until ctx ends.
func streamApprovals(ctx context.Context, bridge *admin.Client, out io.Writer) error {
	updates, stop, err := follow(ctx, bridge)
	if err != nil {
		return err
	}
	defer stop()
	var written []approval.Pending
	for {
		select {
		case <-ctx.Done():
			return nil
		case n := <-updates:
			if n.err != nil {
				continue
			}
			for _, p := range n.waiting {
				if lists(written, p.ID) {
					continue
				}
				if err := writeJSON(out, p); err != nil {
					return err
				}
			}
			written = n.waiting
		}
	}
}

// writeJSON writes value as one line that is safe on a terminal. encoding/json
// escapes ESC, but not the one-character controls from U+007F up.
func writeJSON(out io.Writer, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	var line strings.Builder
	for _, r := range string(encoded) {
		if unicode.IsPrint(r) {
			line.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&line, `\u%04x`, unit)
		}
	}
	_, err = fmt.Fprintln(out, line.String())
	return err
}

func lists(list []approval.Pending, id string) bool {
	return slices.ContainsFunc(list, func(p approval.Pending) bool { return p.ID == id })
}

// terminal is where watchApprovals meets the operator.
type terminal struct {
	In  io.Reader
	Out io.Writer
	// Typed says that In is a person's keyboard. What is typed while no request is
	// shown is then thrown away, rather than taken for the next one's answer.
	Typed bool
}

// watchApprovals prompts for each request in turn, until ctx ends, the input does, or the
// operator quits. A read of t.In cannot be interrupted, so one may outlast it.
func watchApprovals(ctx context.Context, bridge *admin.Client, t terminal) error {
	updates, stop, err := follow(ctx, bridge)
	if err != nil {
		return err
	}
	defer stop()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	lines := readLines(ctx, t.In)

	w := &watcher{bridge: bridge, terminal: t}
	w.say("Watching for requests. Ctrl-C ends this and leaves them waiting.\n")
	for {
		input := lines
		if w.shown == "" && !w.Typed {
			input = nil
		}
		select {
		case <-ctx.Done():
			w.say("\n")
			return nil
		case n := <-updates:
			w.update(n)
		case line, ok := <-input:
			if !ok {
				w.say("\n")
				return nil
			}
			if quit := w.answer(ctx, line); quit {
				return nil
			}
		}
		w.showNext()
	}
}

func readLines(ctx context.Context, in io.Reader) <-chan string {
	lines := make(chan string)
	go func() {
		defer close(lines)
		for scanner := bufio.NewScanner(in); scanner.Scan(); {
			select {
			case lines <- scanner.Text():
			case <-ctx.Done():
				return
			}
		}
	}()
	return lines
}

// watcher is the state of the dialogue with the operator.
type watcher struct {
	terminal
	bridge *admin.Client

	waiting   []approval.Pending
	passed    []string  // answered or skipped, and perhaps still listed
	shown     string    // the id at the prompt
	takenAway time.Time // when a prompt last ended unanswered
	lost      bool      // the bridge does not answer
}

func (w *watcher) say(format string, args ...any) { fmt.Fprintf(w.Out, format, args...) }

func (w *watcher) prompt() {
	w.say("Approve %s? [y]es, [n]o [reason], [s]kip, [q]uit: ", w.shown)
}

func (w *watcher) update(n poll) {
	w.waiting = n.waiting
	w.passed = slices.DeleteFunc(w.passed, func(id string) bool { return !lists(w.waiting, id) })
	if w.shown != "" && !lists(w.waiting, w.shown) {
		w.say("\n%s no longer waits: it was withdrawn, timed out, or was answered elsewhere.\n", w.shown)
		w.shown, w.takenAway = "", time.Now()
	}
	switch {
	case n.err != nil && !w.lost:
		w.say("The bridge has gone. Waiting for it to come back.\n")
	case n.err == nil && w.lost:
		w.say("The bridge is back.\n")
	}
	w.lost = n.err != nil
}

func (w *watcher) showNext() {
	next := slices.IndexFunc(w.waiting, func(p approval.Pending) bool { return !slices.Contains(w.passed, p.ID) })
	if w.shown != "" || next < 0 {
		return
	}
	w.shown = w.waiting[next].ID
	w.say("\n%s", w.waiting[next].Describe(time.Now()))
	w.prompt()
}

func (w *watcher) answer(ctx context.Context, line string) (quit bool) {
	word, reason, _ := strings.Cut(strings.TrimSpace(line), " ")
	word = strings.ToLower(word)
	if word == "q" || word == "quit" {
		return true
	}
	if w.shown == "" {
		w.say("No request is shown, so that was not taken for an answer.\n")
		return false
	}

	var (
		done string
		err  error
	)
	switch yes := (word == "y" || word == "yes") && reason == ""; {
	case yes && w.Typed && time.Since(w.takenAway) < recentlyGone:
		w.takenAway = time.Time{}
		w.say("The request changed just before you answered. Look at it again.\n")
	case yes:
		done = "Approved"
		_, err = w.bridge.Answer(ctx, approval.Answer{ID: w.shown, Approve: true})
	case word == "n" || word == "no":
		done = "Denied"
		_, err = w.bridge.Answer(ctx, approval.Answer{ID: w.shown, Reason: strings.TrimSpace(reason)})
	case word == "s" || word == "skip":
		done = "Skipped"
	}
	switch {
	case done == "":
		w.prompt()
		return false
	case err != nil:
		w.say("%v\n", err)
	default:
		w.say("%s %s.\n", done, w.shown)
	}
	w.passed, w.shown = append(w.passed, w.shown), ""
	return false
}
