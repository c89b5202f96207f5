package keeper

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"time"
)

const trialArg = "__try"

// An Attempt is something that a process in a sandbox tries to do.
type Attempt string

// Write tries to create a file.
func Write(path string) Attempt { return Attempt("write " + path) }

// Read tries to read a file.
func Read(path string) Attempt { return Attempt("read " + path) }

// Connect tries to open a TCP connection.
func Connect(address string) Attempt { return Attempt("connect " + address) }

// Try makes the attempts as a command in the sandbox, and says which succeeded.
func (s *Sandbox) Try(ctx context.Context, attempts ...Attempt) (map[Attempt]bool, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	argv := []string{self, trialArg}
	for _, attempt := range attempts {
		argv = append(argv, string(attempt))
	}
	p, err := Start(ctx, Command{Sandbox: s, Argv: argv})
	if err != nil {
		return nil, err
	}
	defer p.Close()
	defer p.Kill()
	defer context.AfterFunc(ctx, p.Kill)()
	out, _ := io.ReadAll(io.LimitReader(p.Stdout, 1024))
	if len(out) != len(attempts) || strings.Trim(string(out), "yn") != "" {
		return nil, fmt.Errorf("a trial command said %q", out)
	}
	succeeded := map[Attempt]bool{}
	for i, attempt := range attempts {
		succeeded[attempt] = out[i] == 'y'
	}
	return succeeded, nil
}

// runTrial prints y or n for each attempt.
func runTrial(attempts []string) {
	for _, attempt := range attempts {
		var err error
		switch verb, target, _ := strings.Cut(attempt, " "); verb {
		case "write":
			err = os.WriteFile(target, nil, 0o600)
		case "read":
			_, err = os.ReadFile(target)
		default:
			_, err = net.DialTimeout("tcp", target, 10*time.Second)
		}
		fmt.Print(map[bool]string{true: "y", false: "n"}[err == nil])
	}
}
