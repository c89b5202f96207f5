package pool

import (
	"context"
	"fmt"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/launch"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// spareSpec is the part of a new conversation's spec that is fixed when its adapter starts.
func spareSpec(spec domain.Spec) domain.Spec {
	spec.Choices = domain.Choices{ReadOnly: spec.Choices.ReadOnly}
	spec.Source.Folder, spec.Source.Commit = "", ""
	return spec
}

// follow has the spares be such that one could have served as this new conversation's
// instance. They stay empty where that does as well, and those of another kind are replaced.
func (p *Pool) follow(i *Instance, spec domain.Spec) {
	spec = spareSpec(spec)
	// A spare is for any caller, so it gets no checkout that one has sent. Nor does it keep asking a server.
	if spec.Source.URL != "" || spec.Source != p.cfg.Spec.Source && !i.tailored && !i.sandbox.Instructed() {
		spec.Source = domain.Source{Kind: domain.Scratch}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.next = spec
	for _, s := range p.spares {
		if !s.spec.Equal(spec) {
			s.slot.Evict("stale")
		}
	}
}

// suits reports whether a spare has a chance of serving the spec.
func (s *spare) suits(spec domain.Spec) bool {
	have, want := s.spec.Source, spec.Source
	if spec.Source = have; !spareSpec(spec).Equal(s.spec) || have.Made() != want.Made() {
		return false
	}
	select {
	case <-s.started:
		return s.err != nil || have.Path == want.Path || !s.instance.tailored
	default:
		return true
	}
}

// refill gives a spare's workspace the files of the spec's source, unless it has them. If it reports
// false with no error, the workspace is right, but a new sandbox and adapter must start in it.
func (i *Instance) refill(ctx context.Context, s *spare, spec domain.Spec) (fits bool, err error) {
	i.unused.Lock()
	defer i.unused.Unlock()
	if !i.disposable.Load() {
		return false, nil // it has been cleaned up
	}
	same := !s.blank && s.spec.Source == spareSpec(spec).Source
	if !same || spec.Source.Kind == domain.Clone {
		changed, err := i.Workspace.Refill(ctx, spec.Source)
		if err != nil {
			return false, fmt.Errorf("no workspace could be made: %w", err)
		}
		same = same && !changed
	}
	if same {
		return !i.sandbox.Stale(), nil
	}
	switch fit, err := i.sandbox.Refit(ctx, spec, i.Workspace.Dependencies(ctx)...); {
	case err != nil:
		return false, err
	case fit == launch.NeedsSession: // if that fails, a new start says why
		return i.Adapter.Renew(ctx, i.adapterOptions(Request{Spec: spec})) == nil, nil
	default:
		return fit == launch.Fits, nil
	}
}
