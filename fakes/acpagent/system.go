package acpagent

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"
)

// outcome sets {{result}} for a step that the agent carried out itself.
func (pl *player) outcome(output string, err error) bool {
	if err != nil {
		output += "error " + err.Error()
	}
	pl.vars["result"] = output
	return err == nil
}

func (pl *player) path(path string) string { return pl.text(absolute(path)) }

func (pl *player) putFile(s spec) error {
	path := pl.path(s.Path)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, append([]byte(pl.text(s.Text)), s.Data...), 0o644)
}

func (pl *player) run(ctx context.Context, argv []string) (string, error) {
	var args []string
	for _, arg := range argv {
		args = append(args, pl.text(arg))
	}
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir = pl.text("{{cwd}}")
	// A command that leaves a process behind must not hold the turn.
	cmd.WaitDelay = time.Second
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// spawn returns when the child is ready: its trap is set by the time that it
// prints its process id.
func (pl *player) spawn(child Child) error {
	sleep := fmt.Sprintf("sleep %.0f >/dev/null", longestLinger.Seconds())
	line := "echo $$; exec " + sleep
	if child.Orphan {
		line = sleep + " & echo $!"
	}
	if child.IgnoreTERM {
		line = "trap '' TERM; " + line
	}
	cmd := exec.Command("/bin/sh", "-c", line)
	if child.OwnSession {
		inOwnSession(cmd)
	}
	if child.HoldPipes {
		cmd.ExtraFiles = []*os.File{os.Stdout, os.Stderr}
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	var pid int
	_, err = fmt.Fscan(stdout, &pid)
	// Nobody waits for this goroutine: the child is meant to outlive the agent.
	go func() { _ = cmd.Wait() }()
	if err != nil {
		return fmt.Errorf("read the child's process id: %w", err)
	}
	pl.vars["child"] = strconv.Itoa(pid)
	pl.process.record.add(Entry{Kind: KindChild, Child: pid})
	return nil
}
