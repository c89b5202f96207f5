package acpagent

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// params holds every parameter that the agent looks at, whatever the method.
type params struct {
	SessionID string          `json:"sessionId"`
	Cwd       string          `json:"cwd"`
	MethodID  string          `json:"methodId"`
	ModeID    string          `json:"modeId"`
	ConfigID  string          `json:"configId"`
	Value     string          `json:"value"`
	Prompt    json.RawMessage `json:"prompt"`
}

// An exchange is a request from the client, which is answered once.
type exchange struct {
	conn    *conn
	request message
	// usual does what the request asks for, and gives the result.
	usual func() (any, *Error)
	// closing, if set, runs just before the response is sent.
	closing func()
	once    sync.Once
}

// respond gives the usual answer if answer is nil. At spawn there is no exchange.
func (e *exchange) respond(answer func() (any, *Error)) {
	if e == nil {
		return
	} else if answer == nil {
		answer = e.usual
	}
	e.once.Do(func() {
		response := message{ID: e.request.ID}
		if result, err := answer(); err != nil {
			response.Error = err
		} else {
			response.Result = mustJSON(result)
		}
		if e.closing != nil {
			e.closing()
		}
		e.conn.send(e.request.Method, response)
	})
}

func failing(err *Error) func() (any, *Error) { return func() (any, *Error) { return nil, err } }

// handle runs on the reading goroutine, so a cancel always finds the prompt
// that came before it. Whatever may block is left to another goroutine.
func (p *process) handle(m message) {
	var in params
	var err error
	if m.Params != nil {
		err = json.Unmarshal(m.Params, &in)
	}
	if m.ID == nil {
		if m.Method == "session/cancel" {
			p.cancelTurn(in.SessionID)
		}
		return
	}
	p.mu.Lock()
	s := p.sessions[in.SessionID]
	p.mu.Unlock()
	e := &exchange{conn: p.conn, request: m}
	pl := p.newPlayer(s, e)
	if in.Cwd != "" {
		pl.vars["cwd"] = in.Cwd
	}
	ctx := p.ctx
	var steps []Step
	switch {
	case err != nil:
		e.usual = failing(invalidParams("%v", err))
	case m.Method == "session/prompt" && s != nil:
		ctx, steps = p.beginTurn(pl, in.Prompt)
	default:
		steps, e.usual = p.route(m.Method, in, pl)
	}
	p.wg.Go(func() {
		pl.play(ctx, steps)
		e.respond(nil)
		if pl.turn != nil && ctx == pl.turn.cancelled { // else a background step may still wait for a real cancel
			pl.turn.cancel()
		}
	})
}

// route gives a method's scripted steps and its usual answer.
func (p *process) route(method string, in params, pl *player) ([]Step, func() (any, *Error)) {
	script := &p.script
	switch {
	case method == "initialize":
		return script.OnInitialize, p.initialize
	case method == "authenticate":
		return script.OnAuthenticate, func() (any, *Error) { return p.authenticate(in.MethodID) }
	case method == "session/new":
		return script.OnNewSession, func() (any, *Error) {
			return p.open(pl, &session{id: "session-" + strings.ToLower(rand.Text()[:12]), cwd: in.Cwd})
		}
	case method == "session/resume" && !script.NoResume:
		return script.OnResume, func() (any, *Error) { return p.restore(pl, in, false) }
	case method == "session/load" && !script.NoLoad:
		return script.OnLoad, func() (any, *Error) { return p.restore(pl, in, true) }
	case method == "session/close" && script.Close:
		return script.OnClose, func() (any, *Error) { return object{}, nil }
	case method == "_session/steering" && script.Steering:
		return script.OnSteer, func() (any, *Error) { return p.steer(pl.session, in.Prompt) }
	case !slices.Contains([]string{"session/prompt", "session/set_mode", "session/set_config_option"}, method):
		return nil, failing(errNoMethod)
	case pl.session == nil:
		return nil, failing(errNoSession)
	case method == "session/set_mode" && !script.NoModes && !script.ModeAsOption:
		return script.OnSetMode, func() (any, *Error) { return object{}, p.choose(&pl.session.mode, in.ModeID, script.Modes) }
	case method == "session/set_mode":
		return nil, failing(errNoMethod)
	case in.ConfigID == "mode" && script.ModeAsOption:
		return script.OnSetMode, p.setOption(pl.session, &pl.session.mode, in.Value, script.Modes)
	case in.ConfigID == "model":
		return nil, p.setOption(pl.session, &pl.session.model, in.Value, script.Models)
	case in.ConfigID == "thought_level":
		return nil, func() (any, *Error) {
			p.mu.Lock()
			efforts := script.Efforts[pl.session.model]
			p.mu.Unlock()
			return p.setOption(pl.session, &pl.session.effort, in.Value, efforts)()
		}
	}
	return nil, failing(invalidParams("no config option %q", in.ConfigID))
}

func (p *process) initialize() (any, *Error) {
	sessions, auth := object{}, []object{}
	if !p.script.NoResume {
		sessions["resume"] = object{}
	}
	if p.script.Close {
		sessions["close"] = object{}
	}
	if id := p.script.AuthMethod; id != "" {
		auth = append(auth, object{"id": id, "name": id})
	}
	return object{
		"protocolVersion": cmp.Or(p.script.ProtocolVersion, 1),
		"agentInfo":       object{"name": cmp.Or(p.script.Name, "fake-acp-agent"), "version": cmp.Or(p.script.Version, "1.0.0")},
		"agentCapabilities": object{
			"loadSession":         !p.script.NoLoad,
			"promptCapabilities":  object{"image": !p.script.NoImages, "embeddedContext": true},
			"sessionCapabilities": sessions,
			"mcpCapabilities":     object{"http": p.script.MCPOverHTTP},
		},
		"authMethods": auth,
		"_meta":       object{"steering": object{"supported": p.script.Steering}},
	}, nil
}

func (p *process) authenticate(method string) (any, *Error) {
	if method == "" || method != p.script.AuthMethod {
		return nil, invalidParams("no authentication method %q", method)
	}
	p.authenticated.Store(true)
	return object{}, nil
}

func (p *process) choose(field *string, value string, offered []string) *Error {
	if !slices.Contains(offered, value) {
		return invalidParams("%q is not one of %q", value, offered)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	*field = value
	return nil
}

func (p *process) setOption(s *session, field *string, value string, offered []string) func() (any, *Error) {
	return func() (any, *Error) {
		err := p.choose(field, value, offered)
		if err == nil && field == &s.model {
			p.mu.Lock()
			s.effort = ""
			p.mu.Unlock()
		}
		return object{"configOptions": p.configOptions(s)}, err
	}
}

// turn is a prompt that has not been answered.
type turn struct {
	cancelled context.Context // ends at session/cancel
	cancel    context.CancelFunc
	// Guarded by the process's lock.
	usage    json.RawMessage
	answer   strings.Builder
	steering []string // not yet read by a step
}

// beginTurn gives the steps of a prompt, and the context that a cancel ends.
func (p *process) beginTurn(pl *player, blocks json.RawMessage) (context.Context, []Step) {
	s, e := pl.session, pl.exchange
	text, steps, err := splitPrompt(promptText(blocks))
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case err != nil:
		e.usual = failing(invalidParams("%v", err))
		return p.ctx, nil
	case s.turn != nil:
		e.usual = failing(&Error{Code: -32603, Message: "Internal error: a turn is already running in this session"})
		return p.ctx, nil
	case steps != nil:
	case len(p.script.Turns) > 0:
		steps = p.script.Turns[min(len(s.prompts), len(p.script.Turns)-1)]
	default:
		steps = []Step{Say("{{prompt}}")}
	}

	t := new(turn)
	t.cancelled, t.cancel = context.WithCancel(p.ctx)
	ctx := t.cancelled
	if handlesCancel(steps) {
		ctx = p.ctx
	}
	pl.turn, s.turn = t, t
	pl.earlier = s.prompts
	s.prompts = append(s.prompts, text)
	pl.vars["prompt"], pl.vars["blocks"], pl.vars["turn"] = text, string(blocks), strconv.Itoa(len(s.prompts))
	p.remember(s, utterance{"user", text})

	e.usual = func() (any, *Error) {
		if ctx.Err() != nil {
			return pl.stopped("cancelled"), nil
		}
		return pl.stopped("end_turn"), nil
	}
	e.closing = func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		s.turn = nil
		p.remember(s, utterance{"agent", t.answer.String()})
	}
	return ctx, steps
}

func (p *process) cancelTurn(sessionID string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.sessions[sessionID]; s != nil && s.turn != nil {
		s.turn.cancel()
	}
}

// promptText joins the text blocks of a prompt, one a line.
func promptText(prompt json.RawMessage) string {
	var blocks []struct{ Type, Text string }
	_ = json.Unmarshal(prompt, &blocks) // a prompt of another shape has no text
	var texts []string
	for _, block := range blocks {
		if block.Type == "text" {
			texts = append(texts, block.Text)
		}
	}
	return strings.Join(texts, "\n")
}
