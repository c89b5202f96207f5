package acpclient

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
)

// maxLapses is how often in one turn an agent is put back into the asking mode before it is stopped.
const maxLapses = 3

// modeGuard keeps the session in the mode in which the agent asks before it acts.
// Between the agent's leaving and its being put back lies one round trip, in which
// only confinement holds it.
type modeGuard struct {
	// option is set if the mode is a config option and there is no session/set_mode.
	option acp.SessionConfigId

	mu        sync.Mutex
	armed     bool
	strayed   string // the other mode that the agent last announced, since it was last set
	announced string // the last, whichever it was
	lapses    int
	restoring chan struct{} // closed when the last lapse has been dealt with
}

// enterMode sets the asking mode, and starts to watch it.
func (a *Adapter) enterMode(ctx context.Context, session acp.NewSessionResponse) error {
	asking := a.Profile.Mode
	if asking == "" {
		return nil
	}
	var offered, current []string
	option := findOption(session.ConfigOptions, acp.SessionConfigOptionCategoryMode)
	if option != nil {
		current = append(current, string(option.CurrentValue))
	}
	if session.Modes != nil {
		current = append(current, string(session.Modes.CurrentModeId))
		for _, mode := range session.Modes.AvailableModes {
			offered = append(offered, string(mode.Id))
		}
	} else if option != nil {
		offered, a.mode.option = values(option), option.Id
	}
	// A restored session need not list its modes again.
	if !slices.Contains(offered, asking) && (len(offered) > 0 || !a.Restored) {
		return fmt.Errorf("the agent does not offer the asking mode %q (it offers %s)", asking, a.list(offered))
	}
	err := a.setMode(ctx)
	if _, declined := errors.AsType[*agentError](err); !declined {
		return err
	}
	if slices.Equal(slices.Compact(current), []string{asking}) && a.mode.armIfStill(asking) {
		return nil
	}
	if option != nil && a.mode.option == "" { // it lists modes, but takes one only as an option
		a.mode.option = option.Id
		return a.setMode(ctx)
	}
	return err
}

// armIfStill starts the watch on a session that opened in the asking mode, unless it has announced another since.
func (g *modeGuard) armIfStill(asking string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.armed = g.announced == "" || g.announced == asking
	return g.armed
}

// setMode sets the asking mode until the agent announces no other.
func (a *Adapter) setMode(ctx context.Context) error {
	asking, g := a.Profile.Mode, &a.mode
	var strayed string
	for range maxLapses {
		c := &call{method: acp.AgentMethodSessionSetMode, params: acp.SetSessionModeRequest{SessionId: a.Session, ModeId: acp.SessionModeId(asking)}}
		if g.option != "" {
			c = a.setOption(g.option, asking)
		}
		c.sending = func() { g.locked(func() { g.armed, g.strayed = false, "" }) }
		c.ended = func() { g.locked(func() { strayed = g.strayed; g.armed = strayed == "" }) }
		response, err := ask[struct {
			ConfigOptions []acp.SessionConfigOption `json:"configOptions"`
		}](ctx, a, c)
		if err != nil {
			return fmt.Errorf("the asking mode %q could not be set: %w", asking, err)
		}
		if option := findOption(response.ConfigOptions, acp.SessionConfigOptionCategoryMode); option != nil && string(option.CurrentValue) != asking {
			strayed = string(option.CurrentValue)
			break
		}
		if strayed == "" {
			return nil
		}
	}
	return fmt.Errorf("the agent stays in the mode %.80q instead of the asking mode %q", strayed, asking)
}

// watchMode looks for a change of mode in an update.
func (a *Adapter) watchMode(update acp.SessionUpdate) {
	var mode string
	if update.CurrentModeUpdate != nil {
		mode = string(update.CurrentModeUpdate.CurrentModeId)
	} else if update.ConfigOptionUpdate != nil {
		if option := findOption(update.ConfigOptionUpdate.ConfigOptions, acp.SessionConfigOptionCategoryMode); option != nil {
			mode = string(option.CurrentValue)
		}
	}
	if mode == "" {
		return
	}
	g := &a.mode
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.announced = mode; mode == a.Profile.Mode {
		g.strayed = ""
		return
	}
	if g.strayed = mode; !g.armed {
		return
	}
	g.armed = false
	g.lapses++
	earlier, done, tooOften := g.restoring, make(chan struct{}), g.lapses > maxLapses
	g.restoring = done
	a.events.Emit(telemetry.ModeLeft{Mode: mode})
	a.background.Go(func() {
		defer close(done)
		if earlier != nil {
			<-earlier
		}
		if tooOften {
			a.abort(fmt.Errorf("the agent keeps leaving the asking mode, last for %.80q, and was stopped", mode))
			return
		}
		stop := func(err error) {
			if a.life.Err() == nil {
				a.abort(fmt.Errorf("the agent left the asking mode for %.80q, and was stopped: %w", mode, err))
			}
		}
		// A timer and not a context, which a write that is stuck would not heed.
		late := time.AfterFunc(a.cfg.CancelGrace, func() { stop(fmt.Errorf("no answer within %v", a.cfg.CancelGrace)) })
		defer late.Stop()
		if err := a.setMode(a.life); err != nil {
			stop(err)
		}
	})
}

// awaitMode holds a prompt back while the mode is being put back.
func (a *Adapter) awaitMode(ctx context.Context) {
	var restoring chan struct{}
	a.mode.locked(func() { restoring, a.mode.lapses = a.mode.restoring, 0 })
	if restoring != nil {
		select {
		case <-restoring:
		case <-ctx.Done():
		}
	}
}

func (g *modeGuard) locked(change func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change()
}
