package acpclient

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/dialect"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/safetext"
)

// inbox is what the agent's output has shown, besides its content.
type inbox struct {
	mu      sync.Mutex // held while an update is passed on, so that it is exact which turn gets it
	session acp.SessionId
	updates dialect.Updates

	turn       *Ending     // nil between turns
	client     Client      // the turn's
	unreadable func(error) // likewise
	responded  time.Time   // when the last prompt was answered; zero while one is open
	lastChunk  time.Time
	lateBytes  int // of text that came between turns
}

func (in *inbox) locked(change func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	change()
}

// notice has the caller of the turn in flight told. There is one notice for each opening.
func (in *inbox) notice(opening, detail string) {
	if in.turn != nil && !slices.ContainsFunc(in.turn.Notices, func(told string) bool { return strings.HasPrefix(told, opening) }) {
		in.turn.Notices = append(in.turn.Notices, opening+detail)
	}
}

// notified passes a session update on. Other notifications, and updates of a kind
// that this version of ACP does not have, are signs of life and no more.
func (a *Adapter) notified(method string, params json.RawMessage) {
	a.noteMessage()
	if method != acp.ClientMethodSessionUpdate {
		return
	}
	in := &a.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	updates, err := in.updates.Read(params, in.session)
	for _, update := range updates {
		a.pass(update)
	}
	if err != nil {
		a.events.Emit(telemetry.UnknownUpdate(params))
	}
	switch {
	case errors.Is(err, dialect.ErrAnswer):
		a.noteUnreadable(string(params))
	case errors.Is(err, dialect.ErrProgress):
		in.notice("An update from the agent could not be read, and is left out: ", a.excerpt(string(params)))
	case errors.Is(err, dialect.ErrForeign):
		in.notice("The agent sent updates for another session, which are left out.", "")
	}
}

func (a *Adapter) pass(update acp.SessionUpdate) {
	in, text := &a.inbox, ""
	speaks := update.AgentMessageChunk != nil
	if speaks && update.AgentMessageChunk.Content.Text != nil {
		text = update.AgentMessageChunk.Content.Text.Text
		speaks = strings.TrimSpace(text) != ""
	}
	if !in.responded.IsZero() && (update.AgentMessageChunk != nil || update.AgentThoughtChunk != nil) {
		in.lastChunk = time.Now()
		if speaks {
			a.cfg.LateText.note(time.Since(in.responded))
		}
		if speaks && in.turn == nil {
			in.lateBytes += max(1, len(text))
			a.events.Emit(telemetry.LateText(text))
		}
	}
	if in.turn != nil && (speaks || update.ToolCall != nil || update.ToolCallUpdate != nil) {
		in.turn.Empty = false
	}
	a.watchMode(update)
	if changed := update.ConfigOptionUpdate; changed != nil {
		a.selectors.note(changed.ConfigOptions, nil)
	}
	a.cost.observe(update)
	if in.turn != nil {
		in.client.Update(update)
	} else {
		a.idle.Update(update)
	}
}

// stray takes what the agent's output has besides its messages.
func (a *Adapter) stray(frame dialect.Frame) {
	if frame.Junk != "" {
		a.events.Emit(telemetry.Junk(frame.Junk))
	}
	a.inbox.locked(func() {
		if frame.Damaged {
			a.noteUnreadable(frame.Junk)
		}
		if unattributed(frame) && frame.Message.Method == acp.ClientMethodSessionUpdate {
			a.inbox.notice("An update that names no session stood behind other text, and is left out: ", a.excerpt(string(frame.Message.Params)))
		}
		if frame.Copy {
			a.inbox.notice("The agent wrote a message twice, once as a line of its log. It was read once.", "")
		} else if frame.Twice {
			a.inbox.notice("The agent wrote a message twice, once behind other text. It was read twice.", "")
		}
	})
}

func (a *Adapter) noteUnreadable(message string) {
	if turn := a.inbox.turn; turn != nil && turn.Unreadable == nil {
		turn.Unreadable = fmt.Errorf("the answer may lack a part, because a message from the agent could not be read: %s", a.excerpt(message))
		if a.inbox.unreadable != nil {
			a.inbox.unreadable(turn.Unreadable)
		}
	}
}

func (a *Adapter) excerpt(message string) string {
	return safetext.Line(safetext.Shorten(a.events.Quote(message), 300))
}
