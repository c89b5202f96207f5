package app

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/core/pool"
	"github.com/ambassy/ambassy/shared/safetext"
)

// trialTimeout bounds a checkup, apart from the start of its adapter.
const trialTimeout = 90 * time.Second

// doctor tells the admin API how one agent of a running bridge is doing.
type doctor struct {
	agent  *agent
	wanted chan struct{} // holds a value from the wish for a checkup until that begins

	mu      sync.Mutex
	checkup admin.Checkup
	login   string // as the latest checkup found it, since the operator may log in at any time
}

func newDoctor(a *agent) *doctor { return &doctor{agent: a, wanted: make(chan struct{}, 1)} }

// Examine implements [admin.Doctor].
func (d *doctor) Examine(maxAge time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.checkup.Running && time.Since(d.checkup.Ended) >= maxAge {
		d.checkup.Running = true
		d.wanted <- struct{}{}
	}
}

// run makes the checkups that are asked for, until ctx ends.
func (d *doctor) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-d.wanted:
		}
		findings, login := d.examine(ctx)
		d.mu.Lock()
		d.checkup, d.login = admin.Checkup{Ended: time.Now(), Findings: findings}, login
		d.mu.Unlock()
	}
}

// examine does what "acpbridge doctor" does for one agent. The steps set the fields
// of a bridge and an agent, so they get new ones, and take no slot from the tasks.
func (d *doctor) examine(ctx context.Context) (findings []admin.Finding, login string) {
	served := d.agent
	ctx, cancel := context.WithTimeoutCause(ctx, trialTimeout+served.cfg.StartupTimeout.Duration(), errors.New("the check took too long"))
	defer cancel()
	b := &bridge{cfg: new(*served.bridge.cfg), tokenFolder: served.bridge.tokenFolder, slots: pool.NewSlots(1, 1)}
	a := &agent{bridge: b, cfg: served.cfg}
	say := func(check string, f finding) {
		if f.grade == "" {
			return
		}
		if f.text = d.fitToShow(f.text); a.events != nil { // it may have found a newer login
			f.text = a.events.Mask(f.text)
		}
		text, fix, _ := strings.Cut(f.text, "\nfix: ")
		findings = append(findings, admin.Finding{Check: check, Grade: string(f.grade), Text: text, Fix: fix})
	}
	b.tryDatabase(ctx, say)
	a.examine(ctx, trySteps(ctx, b, bridgeSteps, say), say)
	return findings, a.credential.Kind
}

// fitToShow masks the secrets that the bridge knows, and drops the arguments of ACP_COMMAND, which may hold others.
func (d *doctor) fitToShow(text string) string {
	if command := d.agent.cfg.Command; len(command) > 1 {
		text = strings.ReplaceAll(text, " "+command[1:].String(), " …")
	}
	return safetext.Block(d.agent.events.Mask(text))
}

// Health implements [admin.Doctor].
func (d *doctor) Health(ctx context.Context) admin.Health {
	a := d.agent
	d.mu.Lock()
	h := admin.Health{Title: cmp.Or(a.cfg.AgentName, a.cfg.Profile().Title), Adapter: a.can().name, Login: d.login, Checkup: d.checkup}
	d.mu.Unlock()
	if a.launchable.Load() {
		h.Login, h.Sandbox = cmp.Or(h.Login, a.credential.Kind), "off"
		if a.launcher.Confined() {
			h.Sandbox = a.launcher.Mechanism()
		}
	}
	if !a.serving.Load() {
		return h
	}
	h.Busy, h.Idle, h.Spare = a.adapters.Count(pool.Busy)+a.adapters.Count(pool.Asking), a.adapters.Count(pool.Idle), a.adapters.Count(pool.Spare)
	h.Queued = a.conversations.Waiting()
	switch err := cmp.Or(a.storeHealth(ctx), a.adapters.Health(ctx)); {
	case errors.Is(err, pool.ErrNotStarted):
		h.Starting = true
	case err != nil:
		h.Fault = d.fitToShow(err.Error())
	}
	return h
}
