package acpagent

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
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
	switch s.Do {
	case "request":
		return pl.request(ctx, s.Method, pl.json(s.Params), nil)
	case "permission":
		return pl.permission(ctx, s)
	case "ask":
		return pl.ask(ctx, s)
	case "awaitOutput":
		return pl.awaitOutput(ctx, pl.text(s.Text))
	case "putFile":
		return pl.outcome("", pl.putFile(s))
	case "getFile":
		data, err := os.ReadFile(pl.path(s.Path))
		return pl.outcome(string(data), err)
	case "run":
		return pl.outcome(pl.run(ctx, s.Argv))
	case "spawn":
		return pl.outcome("", pl.spawn(s.Child))
	case "say", "think", "flood", "oversize", "update", "mode", "usage", "notify":
		pl.tell(ctx, s)
	case "stop", "fail", "reply", "proceed":
		pl.respond(s)
	case "steps", "together", "parallel", "background", "repeat", "firstStarts", "afterStarts":
		pl.compose(ctx, s)
	case "sleep", "stall", "waitForFile", "waitForCancel":
		pl.wait(ctx, s)
	default:
		pl.misbehave(s)
	}
	return true
}

func (pl *player) respond(s spec) {
	if pl.exchange == nil {
		return
	}
	answer := pl.exchange.usual
	switch s.Do {
	case "stop":
		answer = func() (any, *Error) { return pl.stopped(s.Text), nil }
	case "fail":
		answer = failing(&Error{Code: s.Code, Message: pl.text(s.Text), Data: pl.json(s.Params)})
	case "reply":
		answer = func() (any, *Error) { return pl.json(s.Params), nil }
	}
	pl.exchange.respond(answer)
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

func (pl *player) compose(ctx context.Context, s spec) {
	p := pl.process
	switch s.Do {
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
	default:
		if first := p.start <= s.Count; s.Do == "steps" || first == (s.Do == "firstStarts") {
			pl.play(ctx, s.Steps)
		}
	}
}

func (pl *player) wait(ctx context.Context, s spec) {
	switch {
	case s.Do == "sleep":
		pause(ctx.Done(), time.Duration(s.MS*float64(time.Millisecond)))
	case s.Do == "waitForFile":
		for path := pl.path(s.Path); ctx.Err() == nil; pause(ctx.Done(), pollInterval) {
			if _, err := os.Lstat(path); err == nil {
				return
			}
		}
	case s.Do == "waitForCancel" && pl.turn != nil:
		select {
		case <-pl.turn.cancelled:
		case <-ctx.Done():
		}
	default:
		pause(ctx.Done(), longestStall)
	}
}

func (pl *player) misbehave(s spec) {
	p := pl.process
	switch s.Do {
	case "mark":
		p.record.add(Entry{Kind: KindMark, Text: pl.text(s.Text)})
	case "stderr":
		fmt.Fprintln(p.stderr, pl.text(s.Text))
	case "junk":
		line := pl.text(s.Text)
		p.record.add(Entry{Kind: KindOut, Text: line})
		_ = p.conn.write([]byte(line + "\n"))
	case "stopReading":
		p.conn.deaf.Store(true)
	case "closeStdout":
		_ = p.conn.out.Close()
	case "ignoreShutdown":
		p.stubborn.Store(true)
		p.ignoreTERM()
	case "exit":
		p.exit(s.Code)
	}
}
