// Package autostart runs MCP_START_COMMAND when the agent on this machine is not there.
//
// The work is done by a short-lived copy of mcpbridge, the starter. It holds the lock
// even if the client that asked is killed. Once it has gone, the agent descends from
// no client, so one that ends its whole process tree leaves the agent alone.
package autostart

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

// StarterCommand is the hidden command of mcpbridge that calls [RunStarter].
const StarterCommand = "__start"

// Config says how the agent is started.
type Config struct {
	Command string   // for /bin/sh
	Environ []string // of that command
	Dir     string   // holds the lock, and the last failure
	Output  string   // the file that takes what the command prints
	Timeout time.Duration
}

// request is what the starter reads on its standard input.
type request struct {
	Config
	Address string
	Asked   time.Time
}

// Start returns once something listens at address, a host:port, or with the reason
// why nothing does. The end of ctx ends the wait, not the start.
func (c Config) Start(ctx context.Context, address string) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	input, _ := json.Marshal(request{c, address, time.Now()}) // strings and numbers
	var failure strings.Builder
	starter := exec.Command(program, StarterCommand)
	starter.Stdin, starter.Stdout, starter.SysProcAttr = bytes.NewReader(input), &failure, ownSession()
	ended := make(chan error, 1)
	go func() { ended <- starter.Run() }()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case err := <-ended:
		switch {
		case failure.Len() > 0:
			return errors.New(failure.String())
		case err != nil:
			return fmt.Errorf("cannot run MCP_START_COMMAND through %s: %w", program, err)
		}
		return nil
	}
}
