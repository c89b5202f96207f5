package autostart

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	pollInterval   = 20 * time.Millisecond
	maxQuotedBytes = 2000
)

// RunStarter is the starter's whole life. If the agent does not come, it says why on out.
func RunStarter(ctx context.Context, in io.Reader, out io.Writer) error {
	var r request
	if err := json.NewDecoder(in).Decode(&r); err != nil {
		return err
	}
	if err := r.startOnce(ctx); err != nil {
		_, err = io.WriteString(out, err.Error())
		return err
	}
	return nil
}

// A failure is kept for the starters that were waiting for the lock meanwhile.
type failure struct {
	Address, Text string
	Ended         time.Time
}

func (r request) startOnce(ctx context.Context) error {
	if err := os.MkdirAll(r.Dir, 0o700); err != nil {
		return fmt.Errorf("cannot run MCP_START_COMMAND: %w; check STATE_DIR", err)
	}
	// Whoever has the lock gives up after one Timeout.
	waiting, cancel := context.WithTimeout(ctx, 2*r.Timeout)
	defer cancel()
	lock := flock.New(filepath.Join(r.Dir, "start.lock"))
	if _, err := lock.TryLockContext(waiting, pollInterval); err != nil {
		return fmt.Errorf("waiting for another client to run MCP_START_COMMAND: %w", err)
	}
	defer lock.Close()
	if r.listening() {
		return nil
	}

	var last failure
	file := filepath.Join(r.Dir, "start.failure")
	if data, _ := os.ReadFile(file); json.Unmarshal(data, &last) == nil &&
		last.Address == r.Address && last.Ended.After(r.Asked) && last.Ended.Before(time.Now()) {
		return errors.New(last.Text)
	}
	err := r.run(ctx)
	if err != nil {
		data, _ := json.Marshal(failure{r.Address, err.Error(), time.Now()})
		_ = os.WriteFile(file, data, 0o600) // without it the next one tries for itself
	}
	return err
}

func (r request) listening() bool {
	conn, err := net.DialTimeout("tcp", r.Address, time.Second)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

// run takes a command that stays in the foreground, and one that hands over to a supervisor.
func (r request) run(ctx context.Context) error {
	output, err := r.newOutput()
	if err != nil {
		return fmt.Errorf("cannot run MCP_START_COMMAND: %w; check LOG_DIR", err)
	}
	defer output.Close()
	keepInheritedFilesFromChildren()
	cmd := exec.Command("/bin/sh", "-c", r.Command)
	// The client's folder is some project's, and may be deleted while the agent runs.
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = "/", r.Environ, output, output, ownSession()
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("cannot run MCP_START_COMMAND: %w", err)
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()

	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	for !r.listening() {
		select {
		case err := <-ended:
			if err != nil && !r.listening() {
				return fmt.Errorf("the agent was not running, and MCP_START_COMMAND failed (%w)%s", err, r.quoteOutput())
			}
		case <-ctx.Done():
			return fmt.Errorf("MCP_START_COMMAND was run, but nothing listens at %s after %s (MCP_DISCOVERY_TIMEOUT_MS)%s", r.Address, r.Timeout, r.quoteOutput())
		case <-time.After(pollInterval):
		}
	}
	return nil
}

// newOutput keeps the output of the run before, which may tell of a crash.
func (r request) newOutput() (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(r.Output), 0o700); err != nil {
		return nil, err
	}
	_ = os.Rename(r.Output, r.Output+".old")
	return os.OpenFile(r.Output, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
}

func (r request) quoteOutput() string {
	file, err := os.Open(r.Output)
	if err != nil {
		return ""
	}
	defer file.Close()
	_, _ = file.Seek(-maxQuotedBytes, io.SeekEnd) // a shorter file is read whole
	end, _ := io.ReadAll(io.LimitReader(file, maxQuotedBytes))
	text := strings.TrimSpace(strings.ToValidUTF8(string(end), ""))
	if text == "" {
		return "; it printed nothing"
	}
	return fmt.Sprintf("; its output is in %s, and ends: %s", r.Output, text)
}
