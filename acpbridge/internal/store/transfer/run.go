package transfer

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/taskstore"
)

const (
	// Contexts share a transaction up to these bounds.
	groupContexts = 200
	groupBytes    = 8 << 20

	uploadsAtOnce = 4
)

// A Run is one copy of an installation.
type Run struct {
	Source Source
	Target Target
	// Installation tells the source from others that are copied to the same target.
	Installation string
	// Caller is the name that the caller with no name gets.
	Caller string
	DryRun bool
	// Upload stores a conversation's files, and is called for several at once.
	Upload func(ctx context.Context, c domain.Conversation, earlier domain.Save) (domain.Save, error)
	// Tell is called once for each context. The cause is that of [Failed].
	Tell func(c *Context, outcome Outcome, cause error)
}

// Copy goes on past a context that cannot be copied, and returns an error only if it had to stop.
func (r *Run) Copy(ctx context.Context) error {
	if err := r.eachGroup(ctx, func(group []*Context) error { return r.copyGroup(ctx, group) }); err != nil {
		return err
	}
	spend, err := r.Source.Spend(ctx, "", "9999")
	if err != nil || r.DryRun {
		return err
	}
	return r.Target.ImportSpend(ctx, r.Installation, r.renamed(spend))
}

// Recognize returns the installation that an earlier run has copied some of the source's contexts from, or "".
func (r *Run) Recognize(ctx context.Context) (installation string, _ error) {
	err := r.eachGroup(ctx, func(group []*Context) error {
		standings, err := r.Target.Standings(ctx, group)
		for i, standing := range standings {
			if installation == "" && len(group[i].Marks.namesIn(standing.Imported)) > 0 {
				installation = standing.Installation
			}
		}
		return err
	})
	return installation, err
}

func (r *Run) eachGroup(ctx context.Context, visit func([]*Context) error) error {
	var group []*Context
	var bytes int64
	err := r.Source.Contexts(ctx, func(c *Context) (err error) {
		if c.Key.Owner == "" {
			c.Key.Owner = r.Caller
		}
		if bytes += c.Bytes; len(group) == groupContexts || len(group) > 0 && bytes > groupBytes {
			err = visit(group)
			group, bytes = nil, c.Bytes
		}
		group = append(group, c)
		return err
	})
	if err != nil || len(group) == 0 {
		return err
	}
	return visit(group)
}

func (r *Run) copyGroup(ctx context.Context, group []*Context) error {
	standings, err := r.Target.Standings(ctx, group)
	if err != nil {
		return err
	}
	outcomes, causes := make([]Outcome, len(group)), make([]error, len(group))
	var uploads errgroup.Group
	uploads.SetLimit(uploadsAtOnce)
	for i, c := range group {
		outcomes[i] = standings[i].Judge(c.Marks)
		if outcomes[i].Copies() && c.Record != nil && c.Save == (domain.Save{}) && !r.DryRun {
			uploads.Go(func() error {
				if c.Save, causes[i] = r.Upload(ctx, *c.Record, standings[i].Save); causes[i] != nil {
					outcomes[i] = Failed
				}
				return context.Cause(ctx)
			})
		}
	}
	if err := uploads.Wait(); err != nil {
		return err
	}

	var copies []*Context
	for i, c := range group {
		if outcomes[i].Copies() && !r.DryRun {
			copies = append(copies, c)
		}
	}
	if len(copies) > 0 {
		err = r.Target.Import(ctx, r.Installation, copies)
	}
	if err != nil && (ctx.Err() != nil || errors.Is(err, taskstore.ErrUnavailable) || errors.Is(err, taskstore.ErrFull)) {
		return err
	}
	for i, c := range group {
		switch {
		case err == nil || !outcomes[i].Copies():
			r.Tell(c, outcomes[i], causes[i])
		case len(group) == 1:
			r.Tell(c, Failed, err)
		default: // one context's fault must not fail the rest
			if err := r.copyGroup(ctx, []*Context{c}); err != nil {
				return err
			}
		}
	}
	return nil
}

// renamed gives Caller what the caller with no name has spent. The sums come in the order of their days.
func (r *Run) renamed(spend []domain.Spend) (sums []domain.Spend) {
	today := 0
	for _, one := range spend {
		if one.Owner == "" {
			one.Owner = r.Caller
		}
		if len(sums) > 0 && sums[today].Day != one.Day {
			today = len(sums)
		}
		if i := slices.IndexFunc(sums[today:], func(sum domain.Spend) bool {
			return sum.Owner == one.Owner && sum.Reported == one.Reported && sum.Budget.OtherCost.Currency == one.Budget.OtherCost.Currency
		}); i >= 0 {
			sums[today+i].Budget = sums[today+i].Budget.Plus(one.Budget)
		} else {
			sums = append(sums, one)
		}
	}
	return sums
}
