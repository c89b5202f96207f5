package main

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/ambassy/ambassy/fakes/acpagent"
)

const (
	providerKey = "dummy-key-for-the-soak"
	modelReply  = `data: {"type":"message_start","message":{"usage":{"input_tokens":100}}}` + "\n\n" +
		`data: {"type":"message_delta","usage":{"output_tokens":10}}` + "\n\n" + `data: {"type":"message_stop"}` + "\n\n"
)

// provide plays the model's provider. Only the gateway has its key.
func provide(w http.ResponseWriter, r *http.Request) {
	if _, err := io.Copy(io.Discard, r.Body); err != nil || r.Header.Get("X-Api-Key") != providerKey {
		http.Error(w, "no key", http.StatusUnauthorized)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.WriteString(w, modelReply)
}

// modelRequest has the agent send 100 KB through the gateway, and say the reply.
func modelRequest(ctx context.Context, t *turn) error {
	const body = `{"model":"claude-sonnet-4-5","stream":true,"messages":[{"role":"user","content":"%100000s"}]}`
	send := fmt.Sprintf(`printf '%s' Hello | curl -sS -H "X-Api-Key: $ANTHROPIC_API_KEY" -H 'Content-Type: application/json' --data-binary @- "$ANTHROPIC_BASE_URL/v1/messages"`, body)
	t.steps, t.want = append(t.steps, acpagent.Shell(send), acpagent.Say("{{result}}")), t.want+modelReply
	return t.stream(ctx, nil)
}
