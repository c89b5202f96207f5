package model

import (
	"cmp"
	"encoding/json"
	"net/http"
	"path"
	"strings"
)

// gemini speaks POST /v1beta/models/NAME:generateContent and :streamGenerateContent.
type gemini struct{}

type geminiContent struct {
	Role  string `json:"role"`
	Parts []struct {
		Text             string `json:"text"`
		FunctionResponse struct {
			Response json.RawMessage `json:"response"`
		} `json:"functionResponse"`
	} `json:"parts"`
}

func (gemini) read(r *Request) error {
	var body struct {
		SystemInstruction geminiContent   `json:"systemInstruction"`
		Contents          []geminiContent `json:"contents"`
		Tools             []struct {
			FunctionDeclarations []struct {
				Name string `json:"name"`
			} `json:"functionDeclarations"`
		} `json:"tools"`
	}
	if err := json.Unmarshal([]byte(r.Body), &body); err != nil {
		return err
	}
	name, method, _ := strings.Cut(path.Base(r.Path), ":")
	r.Model, r.stream = name, method == "streamGenerateContent"
	for _, part := range body.SystemInstruction.Parts {
		r.add(System, part.Text)
	}
	for _, entry := range body.Contents {
		role := User
		if entry.Role == "model" {
			role = Assistant
		}
		for _, part := range entry.Parts {
			r.add(role, part.Text)
			r.add(Tool, string(part.FunctionResponse.Response))
		}
	}
	for _, tool := range body.Tools {
		for _, function := range tool.FunctionDeclarations {
			r.Tools = append(r.Tools, function.Name)
		}
	}
	return nil
}

func (gemini) failure(status int, message string) any {
	kind := cmp.Or(map[int]string{
		http.StatusBadRequest:         "INVALID_ARGUMENT",
		http.StatusUnauthorized:       "UNAUTHENTICATED",
		http.StatusForbidden:          "PERMISSION_DENIED",
		http.StatusTooManyRequests:    "RESOURCE_EXHAUSTED",
		http.StatusServiceUnavailable: "UNAVAILABLE",
	}[status], "INTERNAL")
	return object{"error": object{"code": status, "message": message, "status": kind}}
}

// last is the response that ends a reply, with the text that has not been sent yet.
func (gemini) last(r reply, text string) object {
	parts := []object{{"text": text}}
	if r.call != nil {
		parts = append(parts, object{"functionCall": object{"name": r.call.Tool, "args": r.call.Input}})
	}
	return object{
		"candidates":    []object{{"index": 0, "content": object{"role": "model", "parts": parts}, "finishReason": "STOP"}},
		"usageMetadata": object{"promptTokenCount": inputTokens, "candidatesTokenCount": outputTokens, "totalTokenCount": inputTokens + outputTokens},
		"modelVersion":  r.model,
	}
}

func (g gemini) whole(r reply) any { return g.last(r, r.text()) }

func (gemini) begin(*events, reply) {}

func (gemini) chunk(out *events, _ reply, text string) {
	out.send("", object{"candidates": []object{{"index": 0, "content": object{"role": "model", "parts": []object{{"text": text}}}}}})
}

func (g gemini) end(out *events, r reply) { out.send("", g.last(r, "")) }
