package tools

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/ambassy/ambassy/mcpbridge/internal/relay"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/safetext"
)

const (
	// progressGap is the least time between two notifications.
	progressGap = 250 * time.Millisecond
	// maxProgressBytes bounds a notification's message. Progress is a preview:
	// all of it is in the result.
	maxProgressBytes = 1000
)

// progress turns a call's updates into notifications: the ids at once, then
// news at a bounded rate, and a heartbeat when there is none. It is silent
// until the ids are known, so that the first notification has them.
type progress struct {
	send      func(count int, message string)
	heartbeat time.Duration

	mu      sync.Mutex
	count   int
	latest  relay.Update
	status  string // news since the last notification
	output  string
	pending bool
	sent    time.Time
	timer   *time.Timer
	stopped bool
}

func (p *progress) watch(update relay.Update) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.latest = relay.Update{IDs: update.IDs, State: update.State}
	if update.Status != "" {
		p.status = safetext.Shorten(update.Status, maxProgressBytes)
	}
	if update.Artifact != nil {
		text := safetext.Tail(parts.TextOf(update.Artifact.Parts), maxProgressBytes)
		if update.Append {
			text = safetext.Tail(p.output+text, maxProgressBytes)
		}
		p.output = text
	}
	switch wait := progressGap - time.Since(p.sent); {
	case update.TaskID == "":
	case p.count == 0 || wait <= 0:
		p.notify()
	case !p.pending:
		p.pending = true
		p.timer.Reset(wait)
	}
}

func (p *progress) tick() {
	p.mu.Lock()
	defer p.mu.Unlock()
	// A tick that waited for the lock may find that watch has just spoken.
	if !p.stopped && time.Since(p.sent) >= min(progressGap, p.heartbeat) {
		p.notify()
	}
}

func (p *progress) notify() {
	var lines []string
	if p.count == 0 || p.status == "" && p.output == "" {
		u := p.latest
		lines = append(lines, safetext.Line(strings.TrimSuffix(fmt.Sprintf("agent: %s, taskId: %s, contextId: %s, state: %s",
			u.Agent, u.TaskID, u.ContextID, string(u.State)), ", state: ")))
	}
	for _, news := range []string{p.status, p.output} {
		if news != "" {
			lines = append(lines, safetext.Block(news))
		}
	}
	p.count++
	p.send(p.count, strings.Join(lines, "\n"))

	p.status, p.output, p.pending, p.sent = "", "", false, time.Now()
	if p.timer == nil {
		p.timer = time.AfterFunc(p.heartbeat, p.tick)
	} else {
		p.timer.Reset(p.heartbeat)
	}
}

// stop returns once nothing more can be sent.
func (p *progress) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopped = true
	if p.timer != nil {
		p.timer.Stop()
	}
}
