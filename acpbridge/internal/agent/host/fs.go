package host

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/policy"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/sandbox"
)

// ReadTextFile serves fs/read_text_file.
func (c *client) ReadTextFile(_ context.Context, params acp.ReadTextFileRequest) (acp.ReadTextFileResponse, error) {
	var content string
	resolved, err := c.resolve(params.Path, acp.ToolKindRead)
	if err == nil {
		content, err = c.folder.read(resolved, params.Line, params.Limit)
	}
	return acp.ReadTextFileResponse{Content: content}, c.fileOutcome("fs.read", params.Path, len(content), err)
}

// WriteTextFile serves fs/write_text_file, under the same policy as an edit.
func (c *client) WriteTextFile(ctx context.Context, params acp.WriteTextFileRequest) (acp.WriteTextFileResponse, error) {
	resolved, err := c.resolve(params.Path, acp.ToolKindEdit)
	if err == nil {
		// Both names are judged: the one given, and the one that will be opened.
		request := policy.WriteFile(params)
		if opened := filepath.Join(c.folder.dir, resolved); opened != params.Path {
			request.Paths = append(request.Paths, opened)
		}
		if verdict := c.Permit(ctx, request); verdict.Allow {
			err = c.folder.write(resolved, params.Content)
		} else {
			err = errors.New("refused: " + verdict.Reason)
		}
	}
	return acp.WriteTextFileResponse{}, c.fileOutcome("fs.write", params.Path, len(params.Content), err)
}

// resolve finds the file in the workspace that a path leads to. The bridge is
// not confined, so it holds itself to what the agent's sandbox would allow.
func (c *client) resolve(path string, kind acp.ToolKind) (string, error) {
	resolved, err := sandbox.Rel(c.folder.dir, path)
	if err == nil {
		err = c.sandbox.Permits(filepath.Join(c.folder.dir, resolved), kind == acp.ToolKindEdit)
	}
	if err != nil {
		c.Refuse(string(kind)+" "+path, kind, err.Error())
	}
	return resolved, err
}

// fileOutcome emits a file request, and gives its error the form that ACP wants.
func (c *client) fileOutcome(request, path string, bytes int, err error) error {
	missing := errors.Is(err, fs.ErrNotExist)
	c.emit(telemetry.FileRequested{Request: request, Path: path, Bytes: bytes, Missing: missing, Err: err})
	if missing {
		return acp.NewRequestError(resourceNotFound, "Resource not found", map[string]string{"uri": path})
	}
	return err
}
