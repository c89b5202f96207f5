package state

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/ambassy/ambassy/shared/config"
)

// Token returns the bearer token that is kept in dir, and makes it on first use.
// Two processes that start at once end up with the same.
func Token(dir string) (string, error) {
	path := filepath.Join(dir, "token")
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = writeWhole(path, os.Link, func(file *os.File) error {
			_, err := fmt.Fprintln(file, rand.Text()+rand.Text())
			return errors.Join(err, file.Sync())
		})
		if err == nil || errors.Is(err, fs.ErrExist) {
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
