// Command smoke walks the two-turn A2A cycle against a running agent, prints it,
// and exits with 1 at the first thing that is not as it should be.
//
//	AGENT_URL=http://127.0.0.1:41241 go run ./e2e/cmd/smoke
package main

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/shared/safetext"
)

const usage = `Usage: smoke

Walks the two-turn cycle against revisor or acpbridge, and checks each step.

  AGENT_URL  the agent's base URL (default http://127.0.0.1:41241)
  A2A_TOKEN  its bearer token, unless it is an acpbridge that made its own
  STATE_DIR  where acpbridge keeps that (default ~/.local/state/ambassy)
`

// A real coding agent may need a cold start and a slow model.
const deadline = 5 * time.Minute

func main() { os.Exit(run()) }

func run() int {
	if len(os.Args) > 1 {
		fmt.Fprint(os.Stderr, usage)
		return 2
	}
	base := strings.TrimRight(cmp.Or(os.Getenv("AGENT_URL"), "http://127.0.0.1:41241"), "/") + "/"
	if u, err := url.Parse(base); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		fmt.Fprintln(os.Stderr, "smoke: AGENT_URL must be an http(s) URL, such as http://127.0.0.1:41241")
		return 2
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()
	if err := harness.Run(ctx, func(t *harness.Runner) {
		env := harness.Env{}
		for _, name := range []string{"A2A_TOKEN", "STATE_DIR", "XDG_STATE_HOME", "HOME"} {
			env[name] = os.Getenv(name)
		}
		token, base := harness.FindToken(t, env, base)
		walk{t, base, harness.DialA2A(t, base, token)}.run()
	}); err != nil {
		fmt.Fprintln(os.Stderr, "FAILED:", safetext.Line(err.Error()))
		return 1
	}
	fmt.Println("\nPASSED")
	return 0
}
