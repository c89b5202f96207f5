package app

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/launch"
	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
	"github.com/ambassy/ambassy/acpbridge/internal/core/traffic"
	"github.com/ambassy/ambassy/acpbridge/internal/settings"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace"
	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/localtoken"
	"github.com/ambassy/ambassy/shared/service"
)

// step gets hold of one thing that the bridge, or one agent, needs for serving. The
// finding is what the doctor prints if there is no error.
//
// The steps are the same for a start and for the doctor, so they take nothing that a
// running bridge holds. One that builds on a step which failed finds nothing.
type step[T any] struct {
	name string
	run  func(T, context.Context) (finding, error)
}

var (
	// bridgeSteps must pass for the bridge to start.
	bridgeSteps = []step[*bridge]{
		{"state", (*bridge).checkState},
		{"token", (*bridge).findToken},
		{"logs", (*bridge).checkLogs},
		{"blobs", (*bridge).checkBlobs},
	}
	// folderSteps must pass for an agent to take requests.
	folderSteps = []step[*agent]{
		{"workspaces", (*agent).openWorkspaces},
	}
	// adapterSteps must pass for an agent to start an adapter.
	adapterSteps = []step[*agent]{
		{"adapter", (*agent).findAdapter},
		{"confinement", (*agent).confine},
		{"mcp servers", (*agent).loadMCPServers},
		{"login", (*agent).findCredential},
		{"spend", (*agent).checkCaps},
	}
)

// runSteps stops at the first error.
func runSteps[T any](ctx context.Context, on T, steps []step[T]) error {
	for _, step := range steps {
		if _, err := step.run(on, ctx); err != nil {
			return err
		}
	}
	return nil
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
	dir := b.cfg.Dir()
	if b.cfg.Several() {
		dir = filepath.Dir(dir) // one agent's folder must not stop the others
	}
	found, err := tryWriting("STATE_DIR", dir)
	if err != nil {
		return operatorsFault(err)
	}
	return found, nil
}

// findToken makes a token if the operator has set none. It is that of the caller
// with no name, who also owns what was stored while no token was asked for.
func (b *bridge) findToken(context.Context) (finding, error) {
	folder := localtoken.Folder(b.cfg.StateDir)
	switch cfg := b.cfg; {
	case cfg.Token != "" || len(cfg.Tokens) > 0 || cfg.Replica() && cfg.OIDCIssuer != "":
	case cfg.Replica():
		return finding{}, service.Usagef("replicas must all take the same tokens, so none is made for them\n"+
			"fix: set A2A_TOKEN, A2A_TOKENS or A2A_OIDC_ISSUER; if callers have the token in %s, make that A2A_TOKEN", folder.Path())
	default:
		token, err := folder.Make()
		if err != nil {
			return finding{}, err
		}
		b.cfg.Token, b.tokenFolder = config.Secret(token), folder
	}
	return b.describeToken(), nil
}

func (b *bridge) describeToken() finding {
	fixed := b.describeFixedToken()
	if b.cfg.OIDCIssuer != "" {
		return good.because("%s, or a token of A2A_OIDC_ISSUER", fixed.text)
	}
	return fixed
}

func (b *bridge) describeFixedToken() finding {
	switch {
	case b.tokenFolder != "":
		return good.because("callers need the token in %s", b.tokenFolder.Path())
	case len(b.cfg.Tokens) > 0:
		return good.because("callers need a token of A2A_TOKENS")
	case b.cfg.Token == "":
		return good.because("callers need a token of A2A_OIDC_ISSUER")
	case localtoken.Given(b.cfg.Token) == "":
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

func (a *agent) openWorkspaces(ctx context.Context) (_ finding, err error) {
	if a.spec, err = a.cfg.Spec(ctx); err != nil {
		return operatorsFault(err)
	}
	if a.workspaces, err = workspace.New(workspace.Config{
		Dir: a.workspacesDir(), Source: a.spec.Source, MaxFileBytes: int64(a.cfg.MaxFileBytes),
		Repos: a.cfg.Repos, Hidden: a.cfg.Launch().Hidden(),
		Cache: a.cfg.Cache(), MaxCheckoutBytes: a.cfg.MaxCheckoutBytes(),
		ConfineGit: func(read, write []string) []string { return a.launcher.ConfineGit(read, write) },
	}); err != nil {
		return operatorsFault(err)
	}
	return finding{}, nil
}

func (a *agent) findAdapter(ctx context.Context) (_ finding, err error) {
	if a.command, err = launch.FindAdapter(ctx, a.cfg.Launch()); err != nil {
		return operatorsFault(err)
	}
	if node := a.cfg.Profile().Node; node > 0 && len(a.cfg.Command) == 0 {
		return good.because("%s, with Node.js %d or later", a.command, node), nil
	}
	return good.because("%s", a.command), nil
}

func (a *agent) confine(ctx context.Context) (_ finding, err error) {
	if a.command == nil {
		return finding{}, nil
	}
	cfg := a.cfg.Launch()
	cfg.IsConsole = a.bridge.isConsole
	if a.launcher, err = launch.New(cfg, a.command); err != nil {
		return operatorsFault(err)
	}
	if !a.launcher.Confined() {
		return warning.because("the agent is not confined: %s", a.launcher.WhyUnconfined()), nil
	}
	refused, err := a.launcher.Prove(ctx)
	switch {
	case ctx.Err() != nil:
		return finding{}, context.Cause(ctx)
	case err != nil:
		return operatorsFault(err)
	}
	return good.because("the agent runs under %s, which refused %s in a trial", a.launcher.Mechanism(), refused), nil
}

// findCredential stops no start for the lack of one: the operator may log in later.
func (a *agent) findCredential(context.Context) (_ finding, err error) {
	if a.launcher == nil {
		return finding{}, nil
	}
	a.credential, err = a.launcher.Credential(a.cfg.Model)
	switch agent := a.launcher.Profile(); {
	case err != nil:
		return operatorsFault(err)
	case agent.Name == profile.Custom:
		return skipped.because("the bridge cannot know how a custom agent logs in"), nil
	case a.credential.Kind == profile.NoCredential:
		return bad.because("no credential was found\nfix: %s", agent.LoginAdvice), nil
	}
	return good.because("%s (found, but only a paid call could show that it is valid)", a.credential.Kind), nil
}

func (a *agent) caps() traffic.Caps {
	return traffic.Caps{Task: float64(a.cfg.MaxCost), Daily: float64(a.cfg.MaxDailyCost)}
}

func (a *agent) checkCaps(context.Context) (finding, error) {
	if a.credential.Kind == "" || a.caps() == (traffic.Caps{}) {
		return finding{}, nil
	}
	if err := a.caps().Covers(a.credential.Metered, a.credential.Kind); err != nil {
		return operatorsFault(err)
	}
	return good.because("the gateway counts the cost, so the caps hold for each model whose price is known"), nil
}
