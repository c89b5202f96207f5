package acpagent

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"
)

const pollInterval = 10 * time.Millisecond

// A player runs steps, in one goroutine.
type player struct {
	process  *process
	exchange *exchange // nil at spawn
	session  *session  // nil until there is one
	turn     *turn     // nil outside a prompt
	earlier  []string  // the prompts before this turn's
	vars     map[string]string
}

func (p *process) newPlayer(s *session, e *exchange) *player {
	return &player{process: p, session: s, exchange: e, vars: map[string]string{"result": "", "answer": ""}}
}

// fork gives a player for another goroutine.
func (pl *player) fork() *player {
	pl.process.mu.Lock()
	defer pl.process.mu.Unlock()
	other := *pl
	other.vars = maps.Clone(pl.vars)
	return &other
}

// state gives the session as it is now. Before there is one, only cwd is set.
func (pl *player) state() session {
	pl.process.mu.Lock()
	defer pl.process.mu.Unlock()
	if pl.session == nil {
		return session{cwd: "."}
	}
	return *pl.session
}

func (pl *player) play(ctx context.Context, steps []Step) {
	for _, step := range steps {
		if ctx.Err() != nil {
			return
		}
		if pl.do(ctx, step.spec) {
			pl.play(ctx, step.spec.Then)
		} else {
			pl.play(ctx, step.spec.Else)
		}
	}
}

// do runs one step, and reports whether it succeeded.
func (pl *player) do(ctx context.Context, s spec) bool {
	p := pl.process
	switch s.Do {
	// What the agent tells the client.
	case "say":
		text := pl.text(s.Text)
		pl.editTurn(func(t *turn) { t.answer.WriteString(text) })
		pl.update(chunk("agent_message_chunk", s.ID, text))
	case "think":
		pl.update(chunk("agent_thought_chunk", s.ID, pl.text(s.Text)))
	case "flood":
		p.record.add(Entry{Kind: KindOut, Text: fmt.Sprintf("flood of %d chunks", s.Count)})
		pl.flood(ctx, s.Count)
	case "update":
		pl.update(pl.json(s.Params))
	case "notify":
		p.conn.notify(s.Method, pl.withSession(pl.json(s.Params)))
	case "usage":
		pl.editTurn(func(t *turn) { t.usage = s.Params })
	case "mode":
		pl.switchMode(s.ID)

	// What it asks of the client.
	case "request":
		return pl.request(ctx, s.Method, pl.json(s.Params), nil)
	case "permission":
		return pl.permission(ctx, s)
	case "ask":
		return pl.ask(ctx, s)
	case "awaitOutput":
		return pl.awaitOutput(ctx, pl.text(s.Text))

	// What it does itself.
	case "putFile":
		return pl.outcome("", pl.putFile(s))
	case "getFile":
		data, err := os.ReadFile(pl.path(s.Path))
		return pl.outcome(string(data), err)
	case "run":
		return pl.outcome(pl.run(ctx, s.Argv))
	case "spawn":
		return pl.outcome("", pl.spawn(s.Child))
	case "mark":
		p.record.add(Entry{Kind: KindMark, Text: pl.text(s.Text)})

	// How it answers the current request.
	case "stop":
		pl.exchange.respond(func() (any, *Error) { return pl.stopped(s.Text), nil })
	case "fail":
		pl.exchange.respond(failing(&Error{Code: s.Code, Message: pl.text(s.Text), Data: pl.json(s.Params)}))
	case "reply":
		pl.exchange.respond(func() (any, *Error) { return pl.json(s.Params), nil })
	case "proceed":
		pl.exchange.respond(nil)

	// Groups of steps.
	case "steps":
		pl.play(ctx, s.Steps)
	case "together":
		defer p.conn.hold()()
		pl.play(ctx, s.Steps)
	case "parallel":
		var wg sync.WaitGroup
		for _, step := range s.Steps {
			branch := pl.fork()
			wg.Go(func() { branch.play(ctx, []Step{step}) })
		}
		wg.Wait()
	case "background":
		branch := pl.fork()
		p.wg.Go(func() { branch.play(p.ctx, s.Steps) })
	case "repeat":
		for i := 0; i < s.Count && ctx.Err() == nil; i++ {
			pl.play(ctx, s.Steps)
		}
	case "firstStarts", "afterStarts":
		if first := p.record.start <= s.Count; first == (s.Do == "firstStarts") {
			pl.play(ctx, s.Steps)
		}

	// Waits.
	case "sleep":
		pause(ctx.Done(), time.Duration(s.MS*float64(time.Millisecond)))
	case "stall", "waitForCancel":
		if s.Do == "waitForCancel" && pl.turn != nil {
			ctx = pl.turn.cancelled
		}
		pause(ctx.Done(), longestStall)
	case "awaitSteering":
		return pl.awaitSteering(ctx)
	case "waitForFile":
		for path := pl.path(s.Path); ctx.Err() == nil; pause(ctx.Done(), pollInterval) {
			if _, err := os.Lstat(path); err == nil {
				break
			}
		}

	// Misbehaviour.
	case "stderr":
		fmt.Fprintln(p.stderr, pl.text(s.Text))
	case "junk":
		line := pl.text(s.Text)
		p.record.add(Entry{Kind: KindOut, Text: line})
		_ = p.conn.write([]byte(line + "\n"))
	case "oversize":
		p.record.add(Entry{Kind: KindOut, Text: fmt.Sprintf("chunk of %d bytes", s.Count)})
		head, tail := pl.chunkLine()
		_ = p.conn.write(slices.Concat(head, bytes.Repeat([]byte("x"), max(s.Count, 0)), tail))
	case "stopReading":
		p.conn.unread.Store(true)
	case "closeStdout":
		_ = p.conn.out.Close()
	case "ignoreShutdown":
		p.ignoresShutdown.Store(true)
		p.ignoreTERM()
	case "exit":
		p.exit(s.Code)
	}
	return true
}

// stopped gives the result of a prompt.
func (pl *player) stopped(reason string) any {
	result := struct {
		StopReason string          `json:"stopReason"`
		Usage      json.RawMessage `json:"usage,omitempty"`
	}{StopReason: reason}
	pl.editTurn(func(t *turn) { result.Usage = t.usage })
	return result
}

func (pl *player) editTurn(edit func(*turn)) {
	pl.process.mu.Lock()
	defer pl.process.mu.Unlock()
	if pl.turn != nil {
		edit(pl.turn)
	}
}
