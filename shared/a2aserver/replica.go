package a2aserver

import (
	"context"

	"github.com/ambassy/ambassy/shared/listen"
)

// RefuseWhile has every A2A call answered with 503 and Retry-After, or with gRPC's UNAVAILABLE, for as long
// as away returns an error. The caller reads that error. Call it before Run.
func (g *Group) RefuseWhile(away func() error) { g.options.away = away }

// The methods below are for a member with [Options.Forward]. Its program decides which
// server holds a context, and calls them there. The member is open.

// TakeUp does for one context what a start does for all: a parked task goes
// on waiting, and a running one fails unless the executor is a [Resumer].
// So does one that cannot be read. After an error, call LetGo.
func (m *Member) TakeUp(ctx context.Context, caller, contextID string) error {
	open, err := m.manager()
	if err != nil {
		return err
	}
	return open.TakeUp(ctx, caller, contextID)
}

// Answer carries out a call that was forwarded for a context which has been taken up, and returns the reply.
func (m *Member) Answer(ctx context.Context, caller string, call []byte) ([]byte, error) {
	open, err := m.manager()
	if err != nil {
		return nil, err
	}
	return open.Answer(listen.WithCaller(ctx, caller), call), nil
}

// Live reports whether a context has tasks at work here, and whether it has parked ones.
func (m *Member) Live(caller, contextID string) (atWork, parked bool) {
	open, err := m.manager()
	if err != nil {
		return false, false
	}
	return open.Live(caller, contextID)
}

// LetGo does for one context what a shutdown does for all. No call for it may be under way.
func (m *Member) LetGo(ctx context.Context, caller, contextID string) error {
	open, err := m.manager()
	if err != nil {
		return nil
	}
	return open.LetGo(ctx, caller, contextID)
}
