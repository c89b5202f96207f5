package conversation

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/host"
	"github.com/ambassy/ambassy/acpbridge/internal/confine/keeper"
	"github.com/ambassy/ambassy/acpbridge/internal/policy"
	"github.com/ambassy/ambassy/shared/sandbox"
)

// CreateTerminal serves terminal/create, under the same policy and in the same
// sandbox as any shell command.
func (c *client) CreateTerminal(ctx context.Context, params acp.CreateTerminalRequest) (acp.CreateTerminalResponse, error) {
	var response acp.CreateTerminalResponse
	request := policy.Terminal(params)
	command := c.journal.Quote(request.Command)
	deny := func(err error) (acp.CreateTerminalResponse, error) {
		c.work().Str("command", command).Str("reason", c.journal.Quote(err.Error())).Msg("terminal.denied")
		return response, err
	}

	spec, err := c.terminalSpec(params)
	if err != nil {
		c.refuse(command, acp.ToolKindExecute, c.journal.Quote(err.Error()))
		return deny(err)
	}
	if verdict := c.permit(ctx, request); !verdict.Allow {
		return deny(errors.New("refused: " + verdict.Reason))
	}
	// Under the turn's context, a command is either in time for a cancel's StopAll or never starts.
	id, pid, err := c.agent.terminals.Create(c.turn.ctx, spec, params.OutputByteLimit)
	if err != nil {
		return deny(err)
	}
	c.work().Str("terminalId", string(id)).Str("command", command).Str("cwd", c.journal.Quote(spec.Dir)).Int("pid", pid).Msg("terminal.create")
	response.TerminalId = id
	return response, nil
}

func (c *client) terminalSpec(params acp.CreateTerminalRequest) (keeper.Command, error) {
	spec := c.agent.cell.TerminalCommand(append([]string{params.Command}, params.Args...), c.agent.rules.Workspace, nil)
	if len(params.Args) == 0 {
		spec.Argv = []string{"/bin/sh", "-c", params.Command} // as policy reads it, and as some agents mean it
	}
	for _, variable := range params.Env {
		spec.Env = append(spec.Env, variable.Name+"="+variable.Value)
	}
	if params.Cwd != nil {
		resolved, err := sandbox.Rel(spec.Dir, *params.Cwd)
		if err != nil {
			return spec, fmt.Errorf("cwd: %w", err)
		}
		spec.Dir = filepath.Join(spec.Dir, resolved)
	}
	return spec, nil
}

// TerminalOutput serves terminal/output.
func (c *client) TerminalOutput(_ context.Context, params acp.TerminalOutputRequest) (acp.TerminalOutputResponse, error) {
	response, err := c.agent.terminals.Output(params.TerminalId)
	return response, c.terminalOutcome("terminal.output", params.TerminalId, response.ExitStatus, err)
}

// WaitForTerminalExit serves terminal/wait_for_exit.
func (c *client) WaitForTerminalExit(ctx context.Context, params acp.WaitForTerminalExitRequest) (acp.WaitForTerminalExitResponse, error) {
	defer c.waiting()()
	status, err := c.agent.terminals.Wait(ctx, params.TerminalId)
	return acp.WaitForTerminalExitResponse{ExitCode: status.ExitCode, Signal: status.Signal},
		c.terminalOutcome("terminal.wait_for_exit", params.TerminalId, &status, err)
}

// KillTerminal serves terminal/kill.
func (c *client) KillTerminal(_ context.Context, params acp.KillTerminalRequest) (acp.KillTerminalResponse, error) {
	defer c.waiting()()
	err := c.agent.terminals.Kill(params.TerminalId)
	return acp.KillTerminalResponse{}, c.terminalOutcome("terminal.kill", params.TerminalId, nil, err)
}

// ReleaseTerminal serves terminal/release.
func (c *client) ReleaseTerminal(_ context.Context, params acp.ReleaseTerminalRequest) (acp.ReleaseTerminalResponse, error) {
	defer c.waiting()()
	err := c.agent.terminals.Release(params.TerminalId)
	return acp.ReleaseTerminalResponse{}, c.terminalOutcome("terminal.release", params.TerminalId, nil, err)
}

func (c *client) waiting() (done func()) {
	if c.turn == nil {
		return func() {}
	}
	return c.turn.waiting()
}

// terminalOutcome logs a terminal request, and gives its error the form that ACP wants.
func (c *client) terminalOutcome(event string, id acp.TerminalId, status *acp.TerminalExitStatus, err error) error {
	record := c.work().Str("terminalId", c.journal.Quote(string(id))).Err(err)
	if status != nil && status.Signal != nil {
		record = record.Str("signal", *status.Signal)
	} else if status != nil && status.ExitCode != nil {
		record = record.Int64("code", *status.ExitCode)
	}
	record.Msg(event)
	if errors.Is(err, host.ErrUnknown) {
		return acp.NewRequestError(resourceNotFound, err.Error(), nil)
	}
	return err
}
