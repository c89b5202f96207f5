package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/ambassy/ambassy/shared/safetext"
)

// Interactive reports whether standard input is a terminal, at which a person can answer.
func (rt *Runtime) Interactive() bool {
	file, ok := rt.Stdin.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Ask puts a question on standard error, and returns the line that is typed.
func (rt *Runtime) Ask(ctx context.Context, question string) (string, error) {
	fmt.Fprint(rt.Stderr, safetext.Block(question), " ")
	typed := make(chan string, 1)
	go func() { // only the end of the process interrupts a read of the terminal
		defer close(typed)
		var line []byte
		// With a buffer, a line that was typed ahead for the next program would be lost.
		for b := make([]byte, 1); b[0] != '\n'; line = append(line, b[0]) {
			if _, err := io.ReadFull(rt.Stdin, b); err != nil {
				return
			}
		}
		typed <- strings.TrimSpace(string(line))
	}()
	select {
	case answer, ok := <-typed:
		if ok {
			return answer, nil
		}
	case <-ctx.Done():
	}
	fmt.Fprintln(rt.Stderr)
	return "", errDeclined
}

var errDeclined = usageError{errors.New("nothing was changed")}

// Confirm asks whether to go ahead. Its error for a no gives exit code 2.
func (rt *Runtime) Confirm(ctx context.Context) error {
	answer, err := rt.Ask(ctx, "Go ahead? [Y/n]")
	if answer = strings.ToLower(answer); err == nil && answer != "" && answer != "y" && answer != "yes" {
		return errDeclined
	}
	return err
}
