package conversation

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/host"
	"github.com/ambassy/ambassy/acpbridge/internal/policy"
	"github.com/ambassy/ambassy/shared/sandbox"
)

// resourceNotFound is ACP's error code for a missing file.
const resourceNotFound = -32002

// ReadTextFile serves fs/read_text_file.
func (c *client) ReadTextFile(_ context.Context, params acp.ReadTextFileRequest) (acp.ReadTextFileResponse, error) {
	var content string
	resolved, err := c.resolve(params.Path, acp.ToolKindRead)
	if err == nil {
		content, err = c.folder().Read(resolved, params.Line, params.Limit)
	}
	return acp.ReadTextFileResponse{Content: content}, c.fileOutcome("fs.read", params.Path, len(content), err)
}

// WriteTextFile serves fs/write_text_file, under the same policy as an edit.
func (c *client) WriteTextFile(ctx context.Context, params acp.WriteTextFileRequest) (acp.WriteTextFileResponse, error) {
	resolved, err := c.resolve(params.Path, acp.ToolKindEdit)
	if err == nil {
		// Both names are judged: the one given, and the one that will be opened.
		request := policy.WriteFile(params)
		if opened := filepath.Join(c.agent.rules.Workspace, resolved); opened != params.Path {
			request.Paths = append(request.Paths, opened)
		}
		if verdict := c.permit(ctx, request); verdict.Allow {
			err = c.folder().Write(resolved, params.Content)
		} else {
			err = errors.New("refused: " + verdict.Reason)
		}
	}
	return acp.WriteTextFileResponse{}, c.fileOutcome("fs.write", params.Path, len(params.Content), err)
}

// resolve finds the place in the workspace that a path leads to. The bridge is
// not confined, so it holds itself to what the agent's sandbox would allow.
func (c *client) resolve(path string, kind acp.ToolKind) (string, error) {
	root := c.agent.rules.Workspace
	resolved, err := sandbox.Rel(root, path)
	if err == nil {
		err = c.agent.cell.Permits(filepath.Join(root, resolved), kind == acp.ToolKindEdit)
	}
	if err != nil {
		c.refuse(c.journal.Quote(string(kind)+" "+path), kind, c.journal.Quote(err.Error()))
	}
	return resolved, err
}

func (c *client) folder() host.Folder {
	return host.Folder{Dir: c.agent.rules.Workspace, MaxBytes: c.agent.manager.cfg.MaxFileBytes}
}

// fileOutcome logs a file request, and gives its error the form that ACP wants.
func (c *client) fileOutcome(event, path string, bytes int, err error) error {
	record := c.work().Str("path", c.journal.Quote(path))
	switch {
	case err == nil:
		record.Int("bytes", bytes).Msg(event)
	case errors.Is(err, fs.ErrNotExist):
		record.Bool("missing", true).Msg(event)
		return acp.NewRequestError(resourceNotFound, "Resource not found", map[string]string{"uri": path})
	default:
		record.Str("request", event).Str("reason", c.journal.Quote(err.Error())).Msg("fs.denied")
	}
	return err
}
