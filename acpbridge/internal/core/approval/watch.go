package approval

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
)

const (
	retryInterval = time.Second
	// secondThought is how long after a prompt was taken away a yes may still have
	// been meant for it.
	secondThought = 3 * time.Second
)

// news is one answer from the desk, or the lack of one.
type news struct {
	waiting []Pending
	err     error
}

// follow sends each new state of the desk until stop, which waits for it. It
// fails if there is no bridge to begin with, and outlasts restarts after that.
func (c *Client) follow(ctx context.Context) (updates <-chan news, stop func(), err error) {
	queue, err := c.Queue(ctx, 0)
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	out := make(chan news)
	var running sync.WaitGroup
	running.Go(func() {
		var err error
		for ctx.Err() == nil {
			select {
			case out <- news{queue.Waiting, err}:
			case <-ctx.Done():
			}
			if err != nil {
				select {
				case <-time.After(retryInterval):
				case <-ctx.Done():
				}
			}
			queue, err = c.Queue(ctx, queue.Version)
		}
	})
	return out, func() { cancel(); running.Wait() }, nil
}

// Stream writes each request as a line of JSON when it arrives, until ctx ends.
func (c *Client) Stream(ctx context.Context, out io.Writer) error {
	updates, stop, err := c.follow(ctx)
	if err != nil {
		return err
	}
	defer stop()
	var written []Pending
	for {
		select {
		case <-ctx.Done():
			return nil
		case n := <-updates:
			if n.err != nil {
				continue
			}
			for _, p := range n.waiting {
				if holds(written, p.ID) {
					continue
				}
				if err := WriteJSON(out, p); err != nil {
					return err
				}
			}
			written = n.waiting
		}
	}
}

// WriteJSON writes value as one line that is safe on a terminal. encoding/json
// escapes ESC, but not the one-character controls from U+007F up.
func WriteJSON(out io.Writer, value any) error {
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

func holds(list []Pending, id string) bool {
	return slices.ContainsFunc(list, func(p Pending) bool { return p.ID == id })
}

// Console is where Watch meets the operator.
type Console struct {
	In  io.Reader
	Out io.Writer
	// Typed says that In is a person's keyboard. What is typed while no request is
	// shown is then thrown away, rather than taken for the next one's answer.
	Typed bool
}

// Watch prompts for each request in turn, until ctx ends, the input does, or the
// operator quits. A read of console.In cannot be interrupted, so one may outlast it.
func (c *Client) Watch(ctx context.Context, console Console) error {
	updates, stop, err := c.follow(ctx)
	if err != nil {
		return err
	}
	defer stop()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	lines := readLines(ctx, console.In)

	w := &watcher{client: c, Console: console}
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

// watcher is the state of Watch's dialogue.
type watcher struct {
	Console
	client *Client

	waiting   []Pending
	passed    []string  // answered or skipped, and perhaps still listed
	shown     string    // the id at the prompt
	takenAway time.Time // when a prompt last ended unanswered
	lost      bool      // the bridge does not answer
}

func (w *watcher) say(format string, args ...any) { fmt.Fprintf(w.Out, format, args...) }

func (w *watcher) prompt() {
	w.say("Approve %s? [y]es, [n]o [reason], [s]kip, [q]uit: ", w.shown)
}

func (w *watcher) update(n news) {
	w.waiting = n.waiting
	w.passed = slices.DeleteFunc(w.passed, func(id string) bool { return !holds(w.waiting, id) })
	if w.shown != "" && !holds(w.waiting, w.shown) {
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
	next := slices.IndexFunc(w.waiting, func(p Pending) bool { return !slices.Contains(w.passed, p.ID) })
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
	case yes && w.Typed && time.Since(w.takenAway) < secondThought:
		w.takenAway = time.Time{}
		w.say("The request changed just before you answered. Look at it again.\n")
	case yes:
		done = "Approved"
		_, err = w.client.Approve(ctx, w.shown)
	case word == "n" || word == "no":
		done = "Denied"
		_, err = w.client.Deny(ctx, w.shown, strings.TrimSpace(reason))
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
