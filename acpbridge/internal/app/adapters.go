package app

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/acpclient"
	"github.com/ambassy/ambassy/acpbridge/internal/agent/launch"
	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
	"github.com/ambassy/ambassy/acpbridge/internal/core/pool"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/safetext"
	"github.com/ambassy/ambassy/shared/service"
)

// findLauncher runs adapterSteps, unless they have passed before.
func (a *agent) findLauncher(ctx context.Context) (*launch.Launcher, error) {
	a.finding.Lock()
	defer a.finding.Unlock()
	if !a.launchable.Load() {
		if err := runSteps(ctx, a, adapterSteps); err != nil {
			return nil, err
		}
		a.launchable.Store(true)
	}
	return a.launcher, nil
}

func (a *agent) secrets() telemetry.Secrets {
	if a.launchable.Load() {
		return telemetry.Secrets{Masker: safetext.NewMasker(append(a.cfg.Secrets(), a.credential.Secrets...)...), Lent: a.launcher.LentTokens}
	}
	// The credential is known only once the agent is mended.
	return telemetry.Secrets{Masker: safetext.NewMasker(a.cfg.Secrets()...), Lent: func() []string {
		if !a.launchable.Load() {
			return nil
		}
		return slices.Concat(a.launcher.LentTokens(), a.credential.Secrets)
	}}
}

func (a *agent) newPool(ctx, graceOver context.Context, healthChanged func(*acpclient.Adapter, error)) *pool.Pool {
	cfg := a.cfg
	var lateText *acpclient.LateText
	if cfg.Agent == profile.Custom {
		lateText = &acpclient.LateText{Wait: cfg.LateText.Duration()}
	}
	return pool.New(ctx, pool.Config{
		Launcher: a.findLauncher, Workspaces: a.workspaces, Events: a.events, Exposed: cfg.Exposed(), Repos: len(cfg.Repos) > 0,
		Adapter: acpclient.Config{
			Version: service.Version(), StartupTimeout: cfg.StartupTimeout.Duration(),
			CancelGrace: cfg.CancelGrace.Duration(), ForceKillAfter: cfg.ForceKillAfter.Duration(), LateText: lateText,
		},
		Spec: a.spec, Warm: int(cfg.Warm), Slots: a.bridge.slots, GraceOver: graceOver, HealthChanged: healthChanged,
	})
}

// healthChanged hears that adapters have begun to start, or to fail.
func (a *agent) healthChanged(started *acpclient.Adapter, err error) {
	if err != nil {
		a.report(fmt.Errorf("%w\nRun \"acpbridge doctor\" for help. The bridge keeps trying", err))
		return
	}
	// The card comes first: whoever hears that the bridge is ready may read it at once.
	a.showCard(abilitiesOf(started))
	who := "acpbridge"
	if a.cfg.Several() {
		who = a.cfg.Agent
	}
	a.bridge.rt.Narrate("%s is ready: %s answered", who, cmp.Or(started.Name, "the adapter"))
}
