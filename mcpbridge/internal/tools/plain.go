package tools

import (
	"cmp"
	"context"
	"encoding/json"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/ambassy/ambassy/mcpbridge/internal/rpc"
)

// plainAsk returns the method for an ask of 2026-07-28 that has only the usual members, each once.
// It has no session for mcp-go to check, which would read it four times and write its result twice.
// For any other it returns nil, so that mcp-go serves that, or says what is wrong with it.
func (s *Server) plainAsk(m *rpc.Message) rpc.Method {
	var call struct {
		JSONRPC string          `json:"jsonrpc"`
		ID      json.RawMessage `json:"id"`
		Method  string          `json:"method"`
		Params  struct {
			Name      string          `json:"name"`
			Arguments json.RawMessage `json:"arguments"`
			Meta      *mcp.Meta       `json:"_meta"`
		} `json:"params"`
	}
	if jsonv2.Unmarshal(m.Raw, &call, jsonv2.RejectUnknownMembers(true)) != nil {
		return nil
	}
	return func(ctx context.Context, _ *rpc.Message) (any, *rpc.Error) {
		answer, _ := s.serveAsk(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{Name: askName, RawArguments: call.Params.Arguments, Meta: call.Params.Meta}})
		answer.ResultType = cmp.Or(answer.ResultType, mcp.ResultTypeComplete)
		answer.EnsureResultMeta().SetServerInfo(mcp.Implementation{Name: s.Name, Version: s.Version})
		return answer, nil
	}
}
