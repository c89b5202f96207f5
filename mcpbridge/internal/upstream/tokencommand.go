package upstream

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/safetext"
)

const (
	tokenCommandTimeout = 20 * time.Second
	// tokenLasts is the longest that a token is used, whatever it says of itself.
	tokenLasts = 5 * time.Minute
	// tokenMargin allows for the way to the agent, and for its clock.
	tokenMargin = 30 * time.Second
)

// A TokenCommand gets a short-lived token, such as an identity provider's JWT,
// from a shell command. It is safe for concurrent use, and nil gives no token.
type TokenCommand struct {
	command, setting string

	running chan struct{} // holds a value while the command runs
	last    atomic.Pointer[printedToken]
}

type printedToken struct {
	text  string
	until time.Time
}

// NewTokenCommand runs nothing yet. setting names the command in errors.
func NewTokenCommand(command, setting string) *TokenCommand {
	c := &TokenCommand{command: command, setting: setting, running: make(chan struct{}, 1)}
	c.last.Store(&printedToken{})
	return c
}

// token returns the last token, which [TokenCommand.renew] keeps fit for use.
func (c *TokenCommand) token() string {
	if c == nil {
		return ""
	}
	return c.last.Load().text
}

// expire has the next request run the command again.
func (c *TokenCommand) expire() {
	if c != nil {
		c.last.Store(&printedToken{text: c.token()})
	}
}

func (c *TokenCommand) renew(ctx context.Context) error {
	if c == nil {
		return nil
	}
	select {
	case c.running <- struct{}{}:
		defer func() { <-c.running }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if time.Now().Before(c.last.Load().until) {
		return nil
	}
	token, err := c.run(ctx)
	if err != nil {
		return &faultError{Refused, c.setting + " gave no token, so nothing was sent: " + err.Error(), errDenied}
	}
	c.last.Store(&printedToken{token, useUntil(token)})
	return nil
}

func (c *TokenCommand) run(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, tokenCommandTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", c.command)
	cmd.WaitDelay = time.Second
	detach(cmd)
	printed, err := cmd.Output()
	var token config.Secret
	switch exit, failed := errors.AsType[*exec.ExitError](err); {
	case ctx.Err() != nil:
		return "", errors.New("it did not end in time; if it waits for a login, run it in a terminal first")
	case failed:
		return "", errors.New(safetext.Shorten(safetext.Line(cmp.Or(strings.TrimSpace(string(exit.Stderr)), exit.Error())), 500))
	case err != nil && !errors.Is(err, exec.ErrWaitDelay): // it may leave an agent of its own running
		return "", err
	case token.Decode(strings.TrimSpace(string(printed))) != nil || token == "":
		return "", errors.New("it must print the token and nothing else")
	}
	return string(token), nil
}

// useUntil reads a JWT's end. Checking it is the agent's job.
func useUntil(token string) time.Time {
	until := time.Now().Add(tokenLasts).Round(0) // by the wall clock, which goes on while a laptop sleeps
	var claims struct{ Exp float64 }
	if parts := strings.Split(token, "."); len(parts) == 3 {
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
		_ = json.Unmarshal(payload, &claims) // a token need not be a JWT
	}
	if end := time.Unix(int64(claims.Exp), 0).Add(-tokenMargin); claims.Exp > 0 && end.Before(until) {
		return end
	}
	return until
}
