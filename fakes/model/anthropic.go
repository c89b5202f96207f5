package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
)

// anthropic speaks POST /v1/messages.
type anthropic struct{}

func (anthropic) read(r *Request) error {
	var body struct {
		Model    string  `json:"model"`
		Stream   bool    `json:"stream"`
		System   content `json:"system"`
		Messages []struct {
			Role    Role    `json:"role"`
			Content content `json:"content"`
		} `json:"messages"`
		Tools []struct {
			Name string `json:"name"`
		} `json:"tools"`
	}
	if err := json.Unmarshal([]byte(r.Body), &body); err != nil {
		return err
	}
	r.Model, r.stream = body.Model, body.Stream
	r.add(System, body.System.text())
	for _, message := range body.Messages {
		for _, b := range message.Content {
			r.add(message.Role, b.Text)
			if b.Type == "tool_result" {
				r.add(Tool, b.Content.text())
			}
		}
	}
	for _, tool := range body.Tools {
		r.Tools = append(r.Tools, tool.Name)
	}
	return nil
}

func (anthropic) failure(status int, message string) any {
	kind := cmp.Or(map[int]string{
		http.StatusBadRequest:      "invalid_request_error",
		http.StatusUnauthorized:    "authentication_error",
		http.StatusForbidden:       "permission_error",
		http.StatusNotFound:        "not_found_error",
		http.StatusTooManyRequests: "rate_limit_error",
		529:                        "overloaded_error",
	}[status], "api_error")
	return object{"type": "error", "error": object{"type": kind, "message": message}}
}

func (anthropic) message(r reply, blocks []object, stopReason any, output int) object {
	return object{
		"id": fmt.Sprintf("msg_%d", r.id), "type": "message", "role": "assistant", "model": r.model,
		"content": blocks, "stop_reason": stopReason, "stop_sequence": nil,
		"usage": object{"input_tokens": inputTokens, "output_tokens": output},
	}
}

func (anthropic) toolUse(r reply, input any) object {
	return object{"type": "tool_use", "id": fmt.Sprintf("toolu_%d", r.id), "name": r.call.Tool, "input": input}
}

func (anthropic) stopReason(r reply) string {
	if r.call != nil {
		return "tool_use"
	}
	return "end_turn"
}

func (a anthropic) whole(r reply) any {
	blocks := []object{}
	if len(r.chunks) > 0 {
		blocks = append(blocks, object{"type": "text", "text": r.text()})
	}
	if r.call != nil {
		blocks = append(blocks, a.toolUse(r, r.call.Input))
	}
	return a.message(r, blocks, a.stopReason(r), outputTokens)
}

func (a anthropic) begin(out *events, r reply) {
	out.send("message_start", object{"message": a.message(r, []object{}, nil, 0)})
	if len(r.chunks) > 0 {
		out.send("content_block_start", object{"index": 0, "content_block": object{"type": "text", "text": ""}})
	}
}

func (anthropic) chunk(out *events, _ reply, text string) {
	out.send("content_block_delta", object{"index": 0, "delta": object{"type": "text_delta", "text": text}})
}

func (a anthropic) end(out *events, r reply) {
	index := 0
	if len(r.chunks) > 0 {
		out.send("content_block_stop", object{"index": index})
		index++
	}
	if r.call != nil {
		out.send("content_block_start", object{"index": index, "content_block": a.toolUse(r, object{})})
		out.send("content_block_delta", object{"index": index, "delta": object{"type": "input_json_delta", "partial_json": string(r.call.Input)}})
		out.send("content_block_stop", object{"index": index})
	}
	out.send("message_delta", object{
		"delta": object{"stop_reason": a.stopReason(r), "stop_sequence": nil},
		"usage": object{"output_tokens": outputTokens},
	})
	out.send("message_stop", object{})
}
