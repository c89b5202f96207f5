package config

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const newFileText = `# Settings for Ambassy. The environment wins over this file.
# "<service> config" lists every setting and the value in effect.

# acpbridge and revisor ask for this token and mcpbridge sends it, so that
# neither the coding agent nor another local user can call them.
A2A_TOKEN=%s
`

var errNoHome = errors.New("there is no home folder for the env file; name one with --env-file or ENV_FILE")

// CreateFile makes an env file that only its owner can read, holding a new
// A2A_TOKEN. It leaves an existing file alone, and then returns false.
func CreateFile(path string) (created bool, err error) {
	if path == "" {
		return false, errNoHome
	}
	if _, err := os.Lstat(path); err == nil {
		return false, nil
	}
	err = createFile(path, fmt.Sprintf(newFileText, rand.Text()))
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("create the env file %s: %w", path, err)
	}
	return true, nil
}

// KeepToken returns the bearer token that is kept in a file, and makes it on
// first use. Processes that start at once end up with the same. An error
// suggests the setting that would take the file's place.
func KeepToken(path, setting string) (string, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = createFile(path, rand.Text()+rand.Text()+"\n"); err == nil || errors.Is(err, fs.ErrExist) {
			content, err = os.ReadFile(path)
		}
	}
	if err == nil {
		err = os.Chmod(path, 0o600) // a restored backup may have lost the mode
	}
	if err != nil {
		return "", fmt.Errorf("cannot keep a token: %w; check STATE_DIR, or set %s", err, setting)
	}
	var token Secret
	if text := strings.TrimSpace(string(content)); text == "" || token.Decode(text) != nil {
		return "", fmt.Errorf("%s holds no usable token; delete it to have a new one made", path)
	}
	return string(token), nil
}

// createFile links a finished file into place. A service that starts meanwhile
// therefore never reads an empty one and serves without a token. renameio would
// replace a file that another service has just made, and with it the token.
func createFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".draft-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(text)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Link(draft.Name(), path)
}
