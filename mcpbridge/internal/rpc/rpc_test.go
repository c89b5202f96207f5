package rpc

import (
	"context"
	"encoding/json"
	"testing"
)

func FuzzRouter(f *testing.F) {
	for _, seed := range []string{
		`{"jsonrpc":"2.0","id":1,"method":"own","params":{"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}}}`,
		`[{"jsonrpc":"2.0","id":1,"method":"own"},{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}},7,null]`,
		`{"id":"a","result":{}}`, `[]`, `[`, ``,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		router := Router{Own: func(Client, *Message) Method {
			return func(context.Context, *Message) (any, *Error) { return struct{}{}, nil }
		}}
		in, answer := Parse(text, "")
		if answer == nil {
			answer = router.Accept(t.Context(), Client{Session: "s"}, in, func(context.Context, *Message) []byte { return nil })()
		}
		if answer != nil && !json.Valid(answer) {
			t.Errorf("%s got %s", text, answer)
		}
		for open := range router.open.Range {
			t.Errorf("%s left %v open", text, open)
		}
	})
}
