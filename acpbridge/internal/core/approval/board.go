package approval

import (
	"context"
	"encoding/json"
	"errors"
	"hash/fnv"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/policy"
)

// Store shows the requests of each replica to all, until that replica is gone.
type Store interface {
	// PostApproval and SettleApproval do not wait, and take effect in their order.
	PostApproval(domain.Ref, domain.Approval)
	SettleApproval(a domain.Approval, keep int)
	FlushApprovals(context.Context) error
	Approvals(context.Context) ([]domain.Approval, error)
	Approval(ctx context.Context, id string) (_ domain.Approval, found bool, _ error)
}

// A Board has a copy of every replica's queue. It is only for reading: the queue in which a request waits settles it.
type Board struct{ store Store }

// Share has the queue keep its copy in a store. It comes before any other use.
func (q *Queue) Share(store Store) *Board {
	q.board = &Board{store}
	return q.board
}

// wholeRequest keeps the input byte for byte.
type wholeRequest struct {
	policy.Request
	Input []byte
}

func encode(value any) []byte {
	text, _ := json.Marshal(value) // these types cannot fail
	return text
}

func (b *Board) post(p Pending) {
	b.store.PostApproval(p.Ref(), domain.Approval{ID: p.ID, Brief: encode(p), Whole: encode(wholeRequest{*p.Whole, p.Whole.Input})})
}

func (b *Board) settle(brief Pending, decision Decision) {
	b.store.SettleApproval(domain.Approval{ID: brief.ID, Brief: encode(brief), Decision: encode(decision)}, maxSettled)
}

// Flush returns once every replica would see this one's queue as it is now.
func (b *Board) Flush(ctx context.Context) error { return b.store.FlushApprovals(ctx) }

// Snapshot returns what waits at any replica, with nothing in Whole.
func (b *Board) Snapshot(ctx context.Context) (Snapshot, error) {
	stored, err := b.store.Approvals(ctx)
	waiting, ids := make([]Pending, len(stored)), fnv.New32()
	for i, a := range stored {
		err = errors.Join(err, json.Unmarshal(a.Brief, &waiting[i]))
		ids.Write([]byte(a.ID))
	}
	return Snapshot{Version: uint64(ids.Sum32()) + 1, Waiting: waiting}, err
}

// Find is [Queue.Find] over all replicas.
func (b *Board) Find(ctx context.Context, id string) (p Pending, decision *Decision, found bool, err error) {
	stored, found, err := b.store.Approval(ctx, id)
	if !found {
		return p, nil, false, err
	}
	if err = json.Unmarshal(stored.Brief, &p); stored.Decision != nil {
		err = errors.Join(err, json.Unmarshal(stored.Decision, &decision))
		return p, decision, true, err
	}
	var whole wholeRequest
	err = errors.Join(err, json.Unmarshal(stored.Whole, &whole))
	whole.Request.Input, p.Whole = whole.Input, &whole.Request
	return p, nil, true, err
}
