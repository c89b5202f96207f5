package acpclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/dialect"
	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/safetext"
)

// opened is the response to session/new, and but for the id to session/resume and session/load.
type opened struct {
	acp.NewSessionResponse
	models *modelList
}

func (o *opened) UnmarshalJSON(text []byte) error {
	var older struct{ Models *modelList }
	if json.Unmarshal(text, &older) == nil {
		o.models = older.Models
	}
	return json.Unmarshal(text, &o.NewSessionResponse)
}

// quickly bounds calls that should be quick. The agent is killed if ctx ends before done is called.
func (a *Adapter) quickly(ctx context.Context) (_ context.Context, done func()) {
	ctx, cancel := a.cfg.withinStartup(ctx)
	// A write does not heed its context, so a kill is what ends one that is stuck.
	unwatch := context.AfterFunc(ctx, func() { a.abort(context.Cause(ctx)) })
	return ctx, func() { unwatch(); cancel() }
}

// open shakes hands and makes the session ready. With an error it returns the
// step that failed.
func (a *Adapter) open(ctx context.Context, opts Options) (step string, err error) {
	ctx, done := a.quickly(ctx)
	defer done()
	if err := a.initialize(ctx); err != nil {
		return acp.AgentMethodInitialize, err
	}
	if err := a.checkTransports(opts.MCPServers); err != nil {
		return StepMCP, err
	}
	if opts.Login != "" {
		if err := a.suggest(ctx, acp.AgentMethodAuthenticate, acp.AuthenticateRequest{MethodId: opts.Login}); err != nil {
			return acp.AgentMethodAuthenticate, err
		}
	}
	if opts.NoSession {
		return "", nil
	}
	return a.openSession(ctx, opts)
}

// suggest makes a request that only saves the agent some work, so it may decline.
func (a *Adapter) suggest(ctx context.Context, method string, params any) error {
	_, err := ask[json.RawMessage](ctx, a, &call{method: method, params: params})
	if _, declined := errors.AsType[*agentError](err); declined {
		return nil
	}
	return err
}

// Renew opens a session. It replaces one that was never prompted, so that the agent looks at its workspace afresh.
func (a *Adapter) Renew(ctx context.Context, opts Options) error {
	ctx, done := a.quickly(ctx)
	defer done()
	unused := a.Session
	if step, err := a.openSession(ctx, opts); err != nil {
		return &StartError{Step: step, cause: err}
	}
	if a.Capabilities.SessionCapabilities.Close != nil && unused != "" {
		a.background.Go(func() { // it only gives memory back
			_, _ = request[json.RawMessage](a.life, a.wire, &call{method: acp.AgentMethodSessionClose, params: acp.CloseSessionRequest{SessionId: unused}})
		})
	}
	return nil
}

func (a *Adapter) openSession(ctx context.Context, opts Options) (step string, err error) {
	var session opened
	a.inbox.locked(func() { a.inbox.session = "" }) // its first updates may come before its id
	if opts.Restore != "" {
		if step, session, err = a.restore(ctx, opts); err != nil {
			return step, err
		}
		a.Restored = step != ""
	}
	if a.Restored {
		a.cost.restore(opts.Spent)
	} else {
		step = acp.AgentMethodSessionNew
		session, err = a.askToOpen(ctx, step, acp.NewSessionRequest{
			Cwd: opts.Command.Dir, McpServers: opts.MCPServers, Meta: opts.SessionMeta,
		})
		if err != nil {
			return step, err
		}
		if session.SessionId == "" {
			return step, errors.New("the response has no session id")
		}
	}
	a.Session = session.SessionId
	a.inbox.locked(func() { a.inbox.session = session.SessionId })
	ids := a.events.IDs()
	ids.SessionID = string(a.Session)
	a.events.Set(ids)

	a.selectors.note(session.ConfigOptions, session.models)
	if err := a.setOperatorsModel(ctx, opts.Model); err != nil {
		return "model selection", err
	}
	if err := a.enterMode(ctx, session.NewSessionResponse); err != nil {
		return StepMode, err
	}
	if a.Profile.NeedsTitle && !a.Restored {
		if err := a.suggest(ctx, acp.AgentMethodSessionSetTitle, acp.UnstableSetSessionTitleRequest{SessionId: a.Session, Title: profile.SessionTitle}); err != nil {
			return acp.AgentMethodSessionSetTitle, err
		}
	}
	a.events.Emit(telemetry.SessionOpened{Method: step, Mode: a.Profile.Mode, Restored: a.Restored})
	return "", nil
}

func (a *Adapter) initialize(ctx context.Context) error {
	files := a.Profile.Files
	raw, err := ask[json.RawMessage](ctx, a, &call{method: acp.AgentMethodInitialize, params: acp.InitializeRequest{
		ProtocolVersion: acp.ProtocolVersionNumber,
		ClientInfo:      &acp.Implementation{Name: "acpbridge", Version: a.cfg.Version},
		ClientCapabilities: acp.ClientCapabilities{
			Fs:          acp.FileSystemCapabilities{ReadTextFile: files, WriteTextFile: files},
			Terminal:    true,
			Elicitation: &acp.ElicitationCapabilities{Form: &acp.ElicitationFormCapabilities{}},
			// Otherwise Claude and Codex put their warnings in the answer.
			Session: &acp.ClientSessionCapabilities{Notices: &acp.NoticeCapabilities{}, Compaction: &acp.CompactionCapabilities{}},
			// Only then does Claude give a command's exit code.
			Meta: acp.Meta{"terminal_output": []byte("true")},
		},
	}})
	if err != nil {
		return err
	}
	var response acp.InitializeResponse
	if err := json.Unmarshal(raw, &response); err != nil {
		return fmt.Errorf("the response could not be read: %w", err)
	}
	// The others get their login when they start. With authenticate, Codex may store its key, and Gemini delete a login.
	if a.Profile.Name == profile.Custom {
		a.logins = dialect.UnattendedLogins(raw)
	}
	if response.ProtocolVersion != acp.ProtocolVersionNumber {
		return fmt.Errorf("unsupported ACP protocol version %d: this bridge speaks version %d", response.ProtocolVersion, acp.ProtocolVersionNumber)
	}
	a.Capabilities, a.Steers = response.AgentCapabilities, offersSteering(response.Meta)
	if info := response.AgentInfo; info != nil {
		a.Name = safetext.Line(safetext.Shorten(info.Name+" "+info.Version, 200))
	}
	a.events.Emit(telemetry.Handshake{Agent: a.Name, ProtocolVersion: int(response.ProtocolVersion)})
	return nil
}

func (a *Adapter) setOption(id acp.SessionConfigId, value string) *call {
	return &call{method: acp.AgentMethodSessionSetConfigOption, params: acp.SetSessionConfigOptionRequest{
		ValueId: &acp.SetSessionConfigOptionValueId{SessionId: a.Session, ConfigId: id, Value: acp.SessionConfigValueId(value)},
	}}
}

// findOption goes by category, which is optional, or else by an id of the same name.
func findOption(options []acp.SessionConfigOption, category acp.SessionConfigOptionCategory) *acp.SessionConfigOptionSelect {
	i := slices.IndexFunc(options, func(o acp.SessionConfigOption) bool {
		return o.Select != nil && (string(o.Select.Id) == string(category) || (o.Select.Category != nil && *o.Select.Category == category))
	})
	if i < 0 {
		return nil
	}
	return options[i].Select
}

func values(option *acp.SessionConfigOptionSelect) []string {
	var flat []acp.SessionConfigSelectOption
	if option.Options.Ungrouped != nil {
		flat = *option.Options.Ungrouped
	} else if option.Options.Grouped != nil {
		for _, group := range *option.Options.Grouped {
			flat = append(flat, group.Options...)
		}
	}
	list := make([]string, len(flat))
	for i, choice := range flat {
		list[i] = string(choice.Value)
	}
	return list
}

func (a *Adapter) list(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	return a.events.Quote(strings.Join(names, ", "))
}
