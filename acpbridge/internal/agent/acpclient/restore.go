package acpclient

import (
	"context"
	"errors"
	"fmt"
	"slices"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/dialect"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

// restore brings an earlier session back, and returns the method that it ended on:
// none if the agent can never restore it. session/load replays the history, which
// goes to the idle client and so stays out of the next answer.
func (a *Adapter) restore(ctx context.Context, opts Options) (method string, session opened, err error) {
	var attempts []*call
	if a.Capabilities.SessionCapabilities.Resume != nil {
		attempts = append(attempts, &call{method: acp.AgentMethodSessionResume, params: acp.ResumeSessionRequest{
			SessionId: opts.Restore, Cwd: opts.Command.Dir, McpServers: opts.MCPServers, Meta: opts.SessionMeta,
		}})
	}
	if a.Capabilities.LoadSession {
		attempts = append(attempts, &call{method: acp.AgentMethodSessionLoad, params: acp.LoadSessionRequest{
			SessionId: opts.Restore, Cwd: opts.Command.Dir, McpServers: opts.MCPServers, Meta: opts.SessionMeta,
		}})
	}
	for _, attempt := range attempts {
		restored, failure := a.askToOpen(ctx, attempt.method, attempt.params)
		restored.SessionId = opts.Restore
		switch refusal, declined := errors.AsType[*agentError](failure); {
		case !declined:
			return attempt.method, restored, failure
		case dialect.SessionIsGone(&refusal.RequestError, opts.Restore), dialect.SessionMayBeGone(&refusal.RequestError) && a.unlisted(ctx, opts):
			a.events.Emit(telemetry.Trouble{Kind: telemetry.SessionLost, Err: failure})
		case err == nil: // it is gone only if each way says so
			method, err = attempt.method, fmt.Errorf("its memory of this conversation is kept, but could not be restored now; try again, or start a new conversation: %w", failure)
		}
	}
	return method, session, err
}

// unlisted reports whether the agent gives a whole list of the workspace's sessions that lacks the one to restore.
func (a *Adapter) unlisted(ctx context.Context, opts Options) bool {
	if a.Capabilities.SessionCapabilities.List == nil {
		return false
	}
	list, err := ask[acp.ListSessionsResponse](ctx, a, &call{method: acp.AgentMethodSessionList, params: acp.ListSessionsRequest{Cwd: &opts.Command.Dir}})
	return err == nil && list.NextCursor == nil && !slices.ContainsFunc(list.Sessions, func(s acp.SessionInfo) bool { return s.SessionId == opts.Restore })
}
