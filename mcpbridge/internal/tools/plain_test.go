package tools

import (
	"encoding/json"
	"testing"

	"github.com/ambassy/ambassy/fakes/a2aagent"
)

func TestAnAskOf20260728GetsTheAnswerThatTheLibraryWouldGive(t *testing.T) {
	r, _ := start(t, a2aagent.Script{})
	for _, members := range []string{
		`"arguments":{"txt":"no such argument"}`,
		`"arguments":null`,
		`"arguments":{"text":"one"},"arguments":{"text":"two"}`,
		`"Arguments":{"text":"one"}`,
		`"arguments":{"text":"one"},"requestState":7`,
	} {
		request := []byte(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a2a_ask",` + members +
			`,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`)
		want, _ := json.Marshal(r.server.MCP.HandleMessage(r.ctx, request))
		if got := r.exchange(r.ctx, request); string(got) != string(want) {
			t.Errorf("%s\n got %s\nwant %s", members, got, want)
		}
	}
}
