package app

import (
	"context"
	"fmt"
	"os"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/launch"
	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
	"github.com/ambassy/ambassy/acpbridge/internal/core/traffic"
	"github.com/ambassy/ambassy/acpbridge/internal/settings"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/localtoken"
	"github.com/ambassy/ambassy/shared/service"
)

// step gets hold of one thing that serving needs. An error stops a start. The
// finding is what the doctor prints otherwise.
type step struct {
	name string
	run  func(*bridge, context.Context) (finding, error)
}

// steps are the same for a start and for the doctor, so they take nothing that a
// running bridge holds. One that builds on a step which failed finds nothing.
var steps = []step{
	{"state", (*bridge).checkState},
	{"token", (*bridge).findToken},
	{"logs", (*bridge).checkLogs},
	{"workspaces", (*bridge).openWorkspaces},
	{"adapter", (*bridge).findAdapter},
	{"confinement", (*bridge).confine},
	{"login", (*bridge).findCredential},
	{"spend", (*bridge).checkCaps},
}

type finding struct {
	grade grade
	text  string
}

type grade string

const (
	good    grade = "ok"
	warning grade = "warn"
	skipped grade = "skip"
	bad     grade = "FAIL"
)

func (g grade) because(format string, args ...any) finding {
	return finding{g, fmt.Sprintf(format, args...)}
}

// operatorsFault marks an error that no restart will mend.
func operatorsFault(err error) (finding, error) { return finding{}, service.Usagef("%w", err) }

func (b *bridge) checkState(context.Context) (finding, error) {
	found, err := tryWriting("STATE_DIR", b.cfg.Dir())
	if err != nil {
		return operatorsFault(err)
	}
	return found, nil
}

// findToken makes a token if the operator has set none. It is that of the caller
// with no name, who also owns what was stored while no token was asked for.
func (b *bridge) findToken(context.Context) (finding, error) {
	if b.cfg.Token == "" && len(b.cfg.Tokens) == 0 {
		folder := localtoken.Folder(b.cfg.StateDir)
		token, err := folder.Make()
		if err != nil {
			return finding{}, err
		}
		b.cfg.Token, b.tokenFolder = config.Secret(token), folder
	}
	return b.describeToken(), nil
}

func (b *bridge) describeToken() finding {
	switch {
	case b.tokenFolder != "":
		return good.because("callers need the token in %s", b.tokenFolder.Path())
	case len(b.cfg.Tokens) > 0:
		return good.because("callers need a token of A2A_TOKENS")
	case b.cfg.Token == localtoken.None:
		return warning.because("callers need no token (A2A_TOKEN=none), so every user of this machine can put the agent to work")
	}
	return good.because("callers need A2A_TOKEN")
}

// checkLogs stops no start: a bridge works without its log.
func (b *bridge) checkLogs(context.Context) (finding, error) {
	found, err := tryWriting("LOG_DIR", string(b.cfg.LogDir))
	if err != nil {
		found = bad.because("%v", err)
	}
	return found, nil
}

func tryWriting(setting, dir string) (finding, error) {
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		var trial string
		if trial, err = os.MkdirTemp(dir, "trial-"); err == nil {
			err = os.Remove(trial)
		}
	}
	if err != nil {
		return finding{}, fmt.Errorf("%w\nfix: sudo install -d -m 700 -o \"$USER\" %s, or set %s to a folder of yours", err, settings.Words{dir}, setting)
	}
	return good.because("%s can be written", dir), nil
}

func (b *bridge) openWorkspaces(ctx context.Context) (_ finding, err error) {
	if b.spec, err = b.cfg.Spec(ctx); err != nil {
		return operatorsFault(err)
	}
	if b.workspaces, err = workspace.New(workspace.Config{
		Dir: b.cfg.Dir(), Source: b.spec.Source, MaxFileBytes: int64(b.cfg.MaxFileBytes),
		Hidden: b.cfg.Launch().Hidden(),
	}); err != nil {
		return operatorsFault(err)
	}
	return finding{}, nil
}

func (b *bridge) findAdapter(ctx context.Context) (_ finding, err error) {
	if b.command, err = launch.FindAdapter(ctx, b.cfg.Launch()); err != nil {
		return operatorsFault(err)
	}
	if node := b.cfg.Profile().Node; node > 0 && len(b.cfg.Command) == 0 {
		return good.because("%s, with Node.js %d or later", b.command, node), nil
	}
	return good.because("%s", b.command), nil
}

func (b *bridge) confine(ctx context.Context) (_ finding, err error) {
	if b.command == nil {
		return finding{}, nil
	}
	if b.launcher, err = launch.New(b.cfg.Launch(), b.command); err != nil {
		return operatorsFault(err)
	}
	if !b.launcher.Confined() {
		return warning.because("the agent is not confined: %s", b.launcher.WhyUnconfined()), nil
	}
	refused, err := b.launcher.Prove(ctx)
	switch {
	case ctx.Err() != nil:
		return finding{}, context.Cause(ctx)
	case err != nil:
		return operatorsFault(err)
	}
	return good.because("the agent runs under %s, which refused %s in a trial", b.launcher.Mechanism(), refused), nil
}

// findCredential stops no start for the lack of one: the operator may log in later.
func (b *bridge) findCredential(context.Context) (_ finding, err error) {
	if b.launcher == nil {
		return finding{}, nil
	}
	b.credential, err = b.launcher.Credential(b.cfg.Model)
	switch agent := b.launcher.Profile(); {
	case err != nil:
		return operatorsFault(err)
	case agent.Name == profile.Custom:
		return skipped.because("the bridge cannot know how a custom agent logs in"), nil
	case b.credential.Kind == profile.NoCredential:
		return bad.because("no credential was found\nfix: %s", agent.LoginAdvice), nil
	}
	return good.because("%s (found, but only a paid call could show that it is valid)", b.credential.Kind), nil
}

func (b *bridge) caps() traffic.Caps {
	return traffic.Caps{Task: float64(b.cfg.MaxCost), Daily: float64(b.cfg.MaxDailyCost)}
}

func (b *bridge) checkCaps(context.Context) (finding, error) {
	if b.credential.Kind == "" || b.caps() == (traffic.Caps{}) {
		return finding{}, nil
	}
	if err := b.caps().Covers(b.credential.Metered, b.credential.Kind); err != nil {
		return operatorsFault(err)
	}
	return good.because("the gateway counts the cost, so the caps hold for each model whose price is known"), nil
}
