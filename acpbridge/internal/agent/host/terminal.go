package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/policy"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/sandbox"
)

// CreateTerminal serves terminal/create, under the same policy and in the same
// sandbox as any shell command.
func (c *client) CreateTerminal(ctx context.Context, params acp.CreateTerminalRequest) (acp.CreateTerminalResponse, error) {
	request := policy.Terminal(params)
	deny := func(err error) (acp.CreateTerminalResponse, error) {
		c.emit(telemetry.TerminalDenied{Command: request.Command, Err: err})
		return acp.CreateTerminalResponse{}, err
	}

	dir := c.folder.dir
	if params.Cwd != nil {
		resolved, err := sandbox.Rel(dir, *params.Cwd)
		if err != nil {
			err = fmt.Errorf("cwd: %w", err)
			c.Refuse(request.Command, acp.ToolKindExecute, err.Error())
			return deny(err)
		}
		dir = filepath.Join(dir, resolved)
	}
	if verdict := c.Permit(ctx, request); !verdict.Allow {
		return deny(errors.New("refused: " + verdict.Reason))
	}
	argv := append([]string{params.Command}, params.Args...)
	if len(params.Args) == 0 {
		argv = []string{"/bin/sh", "-c", params.Command} // as policy reads it, and as some agents mean it
	}
	// Under the turn's context, a command is either in time for a cancel's StopTerminals or never starts.
	id, err := c.terminals.create(c.Context(), c.sandbox.TerminalCommand(argv, dir, request.Env), params.OutputByteLimit,
		telemetry.TerminalCreated{Command: request.Command, Dir: dir}, c.emit)
	if err != nil {
		return deny(err)
	}
	return acp.CreateTerminalResponse{TerminalId: id}, nil
}

// TerminalOutput serves terminal/output.
func (c *client) TerminalOutput(_ context.Context, params acp.TerminalOutputRequest) (acp.TerminalOutputResponse, error) {
	response, err := c.terminals.output(params.TerminalId)
	return response, c.terminalOutcome("terminal.output", params.TerminalId, response.ExitStatus, err)
}

// WaitForTerminalExit serves terminal/wait_for_exit.
func (c *client) WaitForTerminalExit(ctx context.Context, params acp.WaitForTerminalExitRequest) (acp.WaitForTerminalExitResponse, error) {
	defer c.Waiting()()
	status, err := c.terminals.wait(ctx, params.TerminalId)
	return acp.WaitForTerminalExitResponse{ExitCode: status.ExitCode, Signal: status.Signal},
		c.terminalOutcome("terminal.wait_for_exit", params.TerminalId, &status, err)
}

// KillTerminal serves terminal/kill.
func (c *client) KillTerminal(_ context.Context, params acp.KillTerminalRequest) (acp.KillTerminalResponse, error) {
	defer c.Waiting()()
	err := c.terminals.kill(params.TerminalId)
	return acp.KillTerminalResponse{}, c.terminalOutcome("terminal.kill", params.TerminalId, nil, err)
}

// ReleaseTerminal serves terminal/release.
func (c *client) ReleaseTerminal(_ context.Context, params acp.ReleaseTerminalRequest) (acp.ReleaseTerminalResponse, error) {
	defer c.Waiting()()
	err := c.terminals.release(params.TerminalId)
	return acp.ReleaseTerminalResponse{}, c.terminalOutcome("terminal.release", params.TerminalId, nil, err)
}

// terminalOutcome emits a terminal request, and gives its error the form that ACP wants.
func (c *client) terminalOutcome(request string, id acp.TerminalId, status *acp.TerminalExitStatus, err error) error {
	status = cmp.Or(status, &acp.TerminalExitStatus{})
	c.emit(telemetry.TerminalRequested{Request: request, ID: string(id), Code: status.ExitCode, Signal: status.Signal, Err: err})
	if status.ExitCode != nil {
		c.TerminalExited(id, int(*status.ExitCode))
	}
	if errors.Is(err, errUnknown) {
		return acp.NewRequestError(resourceNotFound, err.Error(), nil)
	}
	return err
}
