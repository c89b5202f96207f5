package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// openAI speaks POST /v1/responses.
type openAI struct{}

// openAITool is a tool, or a namespace of tools.
type openAITool struct {
	Type  string       `json:"type"`
	Name  string       `json:"name"`
	Tools []openAITool `json:"tools"`
}

func (r *Request) addTools(tools []openAITool) {
	for _, tool := range tools {
		if len(tool.Tools) > 0 {
			r.addTools(tool.Tools)
		} else {
			r.Tools = append(r.Tools, cmp.Or(tool.Name, tool.Type))
		}
	}
}

func (openAI) read(r *Request) error {
	var body struct {
		Model        string          `json:"model"`
		Stream       bool            `json:"stream"`
		Instructions string          `json:"instructions"`
		Input        json.RawMessage `json:"input"`
		Tools        []openAITool    `json:"tools"`
		Text         struct {
			Format struct {
				Type string `json:"type"`
			} `json:"format"`
		} `json:"text"`
	}
	if err := json.Unmarshal([]byte(r.Body), &body); err != nil {
		return err
	}
	r.Model, r.stream = body.Model, body.Stream
	r.Side = body.Text.Format.Type == "json_schema" // Codex offers tools even when it wants a title
	r.add(System, body.Instructions)
	r.addTools(body.Tools)

	var text string
	if len(body.Input) == 0 || json.Unmarshal(body.Input, &text) == nil {
		r.add(User, text)
		return nil
	}
	var items []struct {
		Type    string       `json:"type"`
		Role    Role         `json:"role"`
		Content content      `json:"content"`
		Output  content      `json:"output"`
		Tools   []openAITool `json:"tools"` // where Codex lists them for its newer models
	}
	if err := json.Unmarshal(body.Input, &items); err != nil {
		return err
	}
	for _, item := range items {
		r.addTools(item.Tools)
		switch {
		case strings.HasSuffix(item.Type, "_output"):
			r.add(Tool, item.Output.text())
		case item.Role == "developer":
			r.add(System, item.Content.text())
		case item.Role != "":
			r.add(item.Role, item.Content.text())
		}
	}
	return nil
}

func (openAI) failure(status int, message string) any {
	kind, code := "invalid_request_error", any(nil)
	switch {
	case status == http.StatusUnauthorized:
		code = "invalid_api_key"
	case status == http.StatusTooManyRequests:
		kind, code = "requests", "rate_limit_exceeded"
	case status >= http.StatusInternalServerError:
		kind = "server_error"
	}
	return object{"error": object{"message": message, "type": kind, "param": nil, "code": code}}
}

func (openAI) messageID(r reply) string { return fmt.Sprintf("msg_%d", r.id) }

func (o openAI) message(r reply, status string, parts ...object) object {
	return object{"type": "message", "id": o.messageID(r), "role": "assistant", "status": status, "content": append([]object{}, parts...)}
}

func (o openAI) output(r reply) []object {
	items := []object{}
	if len(r.chunks) > 0 {
		items = append(items, o.message(r, "completed", object{"type": "output_text", "text": r.text(), "annotations": []any{}}))
	}
	if r.call != nil {
		item := object{"id": fmt.Sprintf("fc_%d", r.id), "call_id": fmt.Sprintf("call_%d", r.id), "name": r.call.Tool, "status": "completed"}
		var text string
		if json.Unmarshal(r.call.Input, &text) == nil {
			item["type"], item["input"] = "custom_tool_call", text
		} else {
			item["type"], item["arguments"] = "function_call", string(r.call.Input)
		}
		items = append(items, item)
	}
	return items
}

func (openAI) response(r reply, status string) object {
	return object{"id": fmt.Sprintf("resp_%d", r.id), "object": "response", "created_at": 0, "model": r.model, "status": status}
}

func (o openAI) whole(r reply) any {
	response := o.response(r, "completed")
	response["output"] = o.output(r)
	response["usage"] = object{"input_tokens": inputTokens, "output_tokens": outputTokens, "total_tokens": inputTokens + outputTokens}
	return response
}

func (o openAI) begin(out *events, r reply) {
	out.send("response.created", object{"response": o.response(r, "in_progress")})
	if len(r.chunks) > 0 {
		out.send("response.output_item.added", object{"output_index": 0, "item": o.message(r, "in_progress")})
	}
}

func (o openAI) chunk(out *events, r reply, text string) {
	out.send("response.output_text.delta", object{"item_id": o.messageID(r), "output_index": 0, "content_index": 0, "delta": text})
}

func (o openAI) end(out *events, r reply) {
	for i, item := range o.output(r) {
		if item["type"] != "message" {
			out.send("response.output_item.added", object{"output_index": i, "item": item})
		}
		out.send("response.output_item.done", object{"output_index": i, "item": item})
	}
	out.send("response.completed", object{"response": o.whole(r)})
}
