package serve

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/ambassy/ambassy/mcpbridge/internal/settings"
	"github.com/ambassy/ambassy/shared/config"
)

// Token returns the bearer token of the HTTP listener: MCP_TOKEN, or else the
// one kept under STATE_DIR, which it makes on first use.
func Token(cfg *settings.Config) (string, error) {
	if cfg.Token != "" {
		return string(cfg.Token), nil
	}
	path := filepath.Join(cfg.Dir(), "token")
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = makeToken(path); err == nil {
			content, err = os.ReadFile(path)
		}
	}
	if err == nil {
		err = os.Chmod(path, 0o600) // a restored backup may have lost the mode
	}
	if err != nil {
		return "", fmt.Errorf("cannot keep a token: %w; check STATE_DIR, or set MCP_TOKEN", err)
	}
	var token config.Secret
	if text := strings.TrimSpace(string(content)); text == "" || token.Decode(text) != nil {
		return "", fmt.Errorf("%s holds no usable token; delete it to have a new one made", path)
	}
	return string(token), nil
}

// makeToken links a finished file into place, so that of two processes starting
// at once neither sees half a token and both end up with the same.
func makeToken(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "token-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	_, err = fmt.Fprintln(draft, rand.Text()+rand.Text())
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
