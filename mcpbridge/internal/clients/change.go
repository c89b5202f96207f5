package clients

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2/maybe"
)

const (
	commandTimeout = time.Minute
	byteOrderMark  = "\uFEFF"
)

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (c Client) file(getenv func(string) string) string {
	files := c.files(getenv)
	if i := slices.IndexFunc(files, exists); i >= 0 {
		return files[i]
	}
	return files[len(files)-1]
}

// Found reports whether the user has the client. An editor may not be on PATH, but has its folder.
func (c Client) Found(getenv func(string) string) bool {
	if _, err := exec.LookPath(c.program); err == nil {
		return true
	}
	if c.add != nil {
		return exists(c.file(getenv))
	}
	return exists(filepath.Dir(c.file(getenv)))
}

// A Change adds, replaces or removes the bridge's entry in one client.
type Change struct {
	Client Client
	File   string
	// Had says that the file has an entry now, and Needed that it is not as it should be.
	Had, Needed bool

	want   *entry // nil removes it
	secret bool   // it may hold a token
}

// Plan compares the client's settings with the server that it should have, which is nil for none.
func (c Client) Plan(s *Server, getenv func(string) string) (Change, error) {
	change := Change{Client: c, File: c.file(getenv), Needed: s != nil}
	if s != nil {
		change.want, change.secret = new(c.entry(*s)), s.Secret
	}
	for _, file := range c.files(getenv) {
		_, settings, err := read(file)
		if err != nil {
			return change, err
		}
		if servers, _ := settings[c.section].(object); servers[serverName] != nil {
			change.File, change.Had, change.Needed = file, true, s == nil || !holds(servers[serverName], *change.want)
			break
		}
	}
	return change, nil
}

// object is a part of a client's settings, whose schema is the client's business.
type object = map[string]any

// holds reports whether an entry has all that we would write. The user may have added to it.
func holds(found any, want entry) bool {
	has := asObject(found)
	for key, value := range asObject(want) {
		if !reflect.DeepEqual(has[key], value) {
			return false
		}
	}
	return true
}

// read takes a missing file for an empty one.
func read(file string) (text string, settings object, err error) {
	data, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", nil, err
	}
	decode := decodeJSON
	if isTOML(file) {
		decode = decodeTOML
	}
	if settings, err = decode(strings.TrimPrefix(string(data), byteOrderMark)); err != nil {
		return "", nil, fmt.Errorf("%s cannot be understood, and is left as it is: %w", file, err)
	}
	return string(data), settings, nil
}

// Apply makes the change.
func (c Change) Apply(ctx context.Context, environ []string) error {
	if c.secret && exists(c.File) {
		if err := os.Chmod(c.File, 0o600); err != nil {
			return err
		}
	}
	if c.Client.add == nil || c.secret { // every user can read a command's arguments
		return c.editFile()
	}
	if c.Had { // the command that adds refuses to replace
		if err := c.run(ctx, environ, c.Client.remove); err != nil {
			return err
		}
	}
	if c.want == nil {
		return nil
	}
	return c.run(ctx, environ, c.Client.add(*c.want))
}

func (c Change) run(ctx context.Context, environ, args []string) error {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, c.Client.program, args...)
	// Away from any project, whose settings the client would load.
	cmd.Dir, cmd.Env, cmd.WaitDelay = "/", environ, time.Second
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("`%s %s` failed (%w) %.1000s", c.Client.program, strings.Join(args[:2], " "), err, bytes.TrimSpace(out))
	}
	return nil
}

// editFile changes the text of our entry alone, so comments and layout stay.
func (c Change) editFile() error {
	text, _, err := read(c.File)
	if err != nil {
		return err
	}
	edit := editJSON
	if isTOML(c.File) {
		edit = editTOML
	}
	body := strings.TrimPrefix(text, byteOrderMark)
	edited, err := edit(body, c.Client.section, c.want)
	if err != nil {
		return fmt.Errorf("%s is left as it is: %w", c.File, err)
	}
	file := c.File
	if target, err := filepath.EvalSymlinks(file); err == nil { // a link into a repository of dotfiles stays one
		file = target
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return maybe.WriteFile(file, []byte(text[:len(text)-len(body)]+edited), 0o600) // an existing file keeps its mode
}

// newlineOf gives the line end that a text uses.
func newlineOf(text string) string {
	if strings.Contains(text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}
