package acpagent

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
)

type session struct {
	id, cwd string
	// Guarded by the process's lock.
	mode, model string
	effort      string
	prompts     []string
	turn        *turn
}

// An utterance is a line of a session's file. Role is "user" or "agent".
type utterance struct {
	Role string `json:"role"`
	Text string `json:"text"`
}

func (p *process) open(pl *player, s *session) (any, *Error) {
	if p.script.AuthMethod != "" && !p.authenticated.Load() {
		return nil, errAuthRequired
	}
	if !filepath.IsAbs(s.cwd) {
		return nil, invalidParams("cwd %q is not an absolute path", s.cwd)
	}
	result := object{}
	if pl.exchange.request.Method == "session/new" {
		result["sessionId"] = s.id
	}
	if modes := p.script.Modes; len(modes) > 0 {
		s.mode = modes[0]
		if !p.script.ModeAsOption {
			result["modes"] = object{"currentModeId": s.mode, "availableModes": named("id", modes)}
		}
	}
	if len(p.script.Models) > 0 {
		s.model = p.script.Models[0]
	}
	if options := p.configOptions(s); len(options) > 0 {
		result["configOptions"] = options
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sessions[s.id], pl.session = s, s
	return result, nil
}

// restore opens a session from its file. One that was never prompted has no
// file, and real agents cannot restore such a session either.
func (p *process) restore(pl *player, in params, replay bool) (any, *Error) {
	data, err := os.ReadFile(p.sessionFile(in.SessionID))
	if err != nil {
		return nil, errNoSession
	}
	s := &session{id: in.SessionID, cwd: in.Cwd}
	var said []utterance
	for line := range bytes.Lines(data) {
		var u utterance
		if json.Unmarshal(line, &u) != nil {
			continue // cut short by a kill
		}
		if said = append(said, u); u.Role == "user" {
			s.prompts = append(s.prompts, u.Text)
		}
	}
	result, failure := p.open(pl, s)
	for _, u := range said {
		if replay && failure == nil && u.Text != "" {
			pl.update(chunk(u.Role+"_message_chunk", "", u.Text))
		}
	}
	return result, failure
}

// sessionFile gives "" for an agent that keeps no sessions.
func (p *process) sessionFile(id string) string {
	dir := p.script.Dir
	if p.script.SessionDir != "" {
		dir = expand(p.script.SessionDir, p.lookup, verbatim)
	}
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, "sessions", url.PathEscape(id)+".jsonl")
}

// remember does what it can: a confined agent may have nowhere to write.
func (p *process) remember(s *session, u utterance) {
	if file := openForAppend(p.sessionFile(s.id)); file != nil {
		_, _ = file.Write(append(mustJSON(u), '\n'))
		_ = file.Close()
	}
}

func (p *process) configOptions(s *session) []object {
	p.mu.Lock()
	defer p.mu.Unlock()
	options := []object{}
	add := func(id, current string, values []string) {
		options = append(options, object{
			"id": id, "name": id, "category": id, "type": "select", "currentValue": current, "options": named("value", values),
		})
	}
	if p.script.ModeAsOption && !p.script.NoModes {
		add("mode", s.mode, p.script.Modes)
	}
	if len(p.script.Models) > 0 {
		add("model", s.model, p.script.Models)
	}
	if efforts := p.script.Efforts[s.model]; len(efforts) > 0 {
		s.effort = cmp.Or(s.effort, efforts[0])
		add("thought_level", s.effort, efforts)
	}
	return options
}

func named(key string, values []string) []object {
	var list []object
	for _, value := range values {
		list = append(list, object{key: value, "name": value})
	}
	return list
}
