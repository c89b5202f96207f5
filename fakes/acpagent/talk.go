package acpagent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

func chunk(kind, messageID, text string) object {
	update := object{"sessionUpdate": kind, "content": object{"type": "text", "text": text}}
	if messageID != "" {
		update["messageId"] = messageID
	}
	return update
}

func (pl *player) update(update any) {
	pl.process.conn.notify("session/update", object{"sessionId": pl.state().id, "update": update})
}

func (pl *player) switchMode(mode string) {
	p := pl.process
	p.mu.Lock()
	s := pl.session
	if s != nil {
		s.mode = mode
	}
	p.mu.Unlock()
	if s != nil && p.script.ModeAsOption {
		pl.update(object{"sessionUpdate": "config_option_update", "configOptions": p.configOptions(s)})
	} else {
		pl.update(object{"sessionUpdate": "current_mode_update", "currentModeId": mode})
	}
}

// chunkLine gives what stands before and after the text in the line of an answer chunk.
func (pl *player) chunkLine() (head, tail []byte) {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":%s,`+
			`"update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"`, mustJSON(pl.state().id)),
		[]byte(`"}}}}` + "\n")
}

// flood is the source of benchmarks, so it encodes nothing and writes in blocks.
func (pl *player) flood(ctx context.Context, count int) {
	const blockSize = 32 << 10
	head, tail := pl.chunkLine()
	var block []byte
	for i := range count {
		block = strconv.AppendInt(append(block, head...), int64(i), 10)
		block = append(append(block, `\n`...), tail...)
		if len(block) >= blockSize || i == count-1 {
			if pl.process.conn.write(block) != nil || ctx.Err() != nil {
				return
			}
			block = block[:0]
		}
	}
}

// withSession adds the session's id to params that are an object without one.
func (pl *player) withSession(params json.RawMessage) any {
	var fields map[string]json.RawMessage
	if len(params) > 0 && json.Unmarshal(params, &fields) != nil {
		return params
	}
	if fields == nil {
		fields = map[string]json.RawMessage{}
	}
	if id := pl.state().id; fields["sessionId"] == nil && id != "" {
		fields["sessionId"] = mustJSON(id)
	}
	return fields
}

// request calls the client, sets {{result}}, and decodes the result into result.
// What does not decode stays zero, and counts as a refusal where it matters.
func (pl *player) request(ctx context.Context, method string, params json.RawMessage, result any) bool {
	response := pl.process.conn.call(ctx, method, pl.withSession(params))
	if response.Error != nil {
		pl.vars["result"] = "error " + string(mustJSON(response.Error))
		return false
	}
	pl.vars["result"] = string(response.Result)
	if result != nil {
		_ = json.Unmarshal(response.Result, result)
	}
	if method == "terminal/create" {
		var created struct{ TerminalID string }
		_ = json.Unmarshal(response.Result, &created)
		pl.vars["terminal"] = created.TerminalID
	}
	return true
}

func (pl *player) permission(ctx context.Context, s spec) bool {
	if modes := pl.process.script.Modes; len(modes) > 0 && pl.state().mode != modes[len(modes)-1] {
		pl.vars["answer"], pl.vars["result"] = "unasked", "unasked"
		return true
	}
	var params struct {
		ToolCall json.RawMessage `json:"toolCall"`
		Options  []Option        `json:"options"`
	}
	if err := json.Unmarshal(pl.json(s.Params), &params); err != nil {
		return pl.outcome("", err)
	}
	if params.Options == nil {
		params.Options = usualOptions
	}
	var result struct {
		Outcome struct{ Outcome, OptionID string }
	}
	pl.request(ctx, "session/request_permission", mustJSON(params), &result)
	chosen := result.Outcome
	pl.vars["answer"] = cmp.Or(chosen.OptionID, chosen.Outcome, pl.vars["result"])
	return chosen.Outcome == "selected" && slices.ContainsFunc(params.Options, func(o Option) bool {
		return o.ID == chosen.OptionID && strings.HasPrefix(o.Kind, "allow")
	})
}

func (pl *player) ask(ctx context.Context, s spec) bool {
	if s.Params == nil {
		s.Params = Ask("").spec.Params
	}
	var result struct {
		Action  string
		Content object
	}
	params := object{"mode": "form", "message": pl.text(s.Text), "requestedSchema": pl.json(s.Params)}
	pl.request(ctx, "elicitation/create", mustJSON(params), &result)
	accepted := result.Action == "accept"
	pl.vars["answer"] = cmp.Or(result.Action, pl.vars["result"])
	if accepted {
		pl.vars["answer"] = string(mustJSON(result.Content))
		for _, value := range result.Content {
			if text, ok := value.(string); ok && len(result.Content) == 1 {
				pl.vars["answer"] = text
			}
		}
	}
	if s.Then == nil && s.Else == nil {
		pl.play(ctx, []Step{Say("{{answer}}")})
	}
	return accepted
}

func (pl *player) awaitOutput(ctx context.Context, text string) bool {
	for ; ctx.Err() == nil; pause(ctx.Done(), pollInterval) {
		var result struct {
			Output     string
			ExitStatus *struct{}
		}
		ok := pl.request(ctx, "terminal/output", pl.json(TerminalOutput().spec.Params), &result)
		if found := strings.Contains(result.Output, text); found || !ok || result.ExitStatus != nil {
			return ok && found
		}
	}
	return false
}
