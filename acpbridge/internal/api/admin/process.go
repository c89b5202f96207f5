package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// RefreshSignal asks a bridge to stop as soon as no task is running.
const RefreshSignal = syscall.SIGUSR1

const stoppingSuffix = ".stopping"

// A Process is a running bridge. It keeps a file under STATE_DIR locked until it has
// let go of its ports and databases. So it is found under changed settings too, and a
// process id that is left over from a crash is never signalled.
type Process struct {
	PID    int
	Port   int
	Agents []string
	// Setup differs between bridges that were started from another program or env file.
	Setup string

	Stopping bool `json:"-"`
	file     *os.File
}

func processDir(stateDir string) string { return filepath.Join(stateDir, "running") }

// Register makes this process known until release. From the end of ctx it counts as stopping.
func (p Process) Register(ctx context.Context, stateDir string) (release func(), err error) {
	p.PID = os.Getpid()
	if err := os.MkdirAll(processDir(stateDir), 0o700); err != nil {
		return nil, err
	}
	// The file gets its name only when it is locked and whole.
	file, err := os.CreateTemp(processDir(stateDir), ".new-")
	if err != nil {
		return nil, err
	}
	path := filepath.Join(processDir(stateDir), strconv.Itoa(p.PID)+strings.TrimPrefix(filepath.Base(file.Name()), ".new"))
	if err := errors.Join(syscall.Flock(int(file.Fd()), syscall.LOCK_EX), json.NewEncoder(file).Encode(p), os.Rename(file.Name(), path)); err != nil {
		_, _ = os.Remove(path), file.Close()
		return nil, err
	}
	keepName := context.AfterFunc(ctx, func() { _ = os.Rename(path, path+stoppingSuffix) })
	return func() {
		keepName()
		_, _, _ = os.Remove(path), os.Remove(path+stoppingSuffix), file.Close()
	}, nil
}

// Rivals returns the running bridges that have p's port or one of its agents.
// The caller closes each.
func (p Process) Rivals(stateDir string) (rivals []Process, err error) {
	entries, err := os.ReadDir(processDir(stateDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; check STATE_DIR", err)
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		other := Process{Stopping: strings.HasSuffix(entry.Name(), stoppingSuffix)}
		if other.file, err = os.Open(filepath.Join(processDir(stateDir), entry.Name())); err != nil {
			continue // it has just gone
		}
		if other.ended() {
			_ = os.Remove(other.file.Name())
		} else if json.NewDecoder(other.file).Decode(&other) == nil && (p.Port != 0 && other.Port == p.Port ||
			slices.ContainsFunc(other.Agents, func(agent string) bool { return slices.Contains(p.Agents, agent) })) {
			rivals = append(rivals, other)
			continue
		}
		other.Close()
	}
	return rivals, nil
}

func (p Process) ended() bool {
	return syscall.Flock(int(p.file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) == nil
}

// Signal sends a signal, unless the bridge has ended.
func (p Process) Signal(signal syscall.Signal) error {
	if p.ended() {
		return nil
	}
	if err := syscall.Kill(p.PID, signal); err != nil && !p.ended() {
		return fmt.Errorf("cannot signal acpbridge (process %d): %w", p.PID, err)
	}
	return nil
}

// Wait reports whether the bridge ends within the limit, and before ctx does.
func (p Process) Wait(ctx context.Context, limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for !p.ended() {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(20 * time.Millisecond):
		}
	}
	return true
}

// Close lets go of a process that [Process.Rivals] found.
func (p Process) Close() { _ = p.file.Close() }
