//go:build unix

package service_test

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

// Nobody reads the narration here, as when a terminal or a log pipe has gone.
func TestProcessOutlivesItsNarrationAndTwoSignalsButNotThree(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	reader.Close()
	defer writer.Close()

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, os.Args[0])
	cmd.Env = []string{asStuckService + "=1", "ENV_FILE=" + os.DevNull, "SHUTDOWN_TIMEOUT_MS=1h"}
	cmd.Stderr = writer
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}

	stages := bufio.NewScanner(stdout)
	for i, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGTERM} {
		if !stages.Scan() {
			t.Fatalf("it ended after %d signals: %v", i, cmd.Wait())
		}
		if err := cmd.Process.Signal(signal); err != nil {
			t.Error(err)
		}
	}
	if err := cmd.Wait(); err == nil || err.Error() != "signal: terminated" {
		t.Errorf("the third signal gave %v", err)
	}
}
