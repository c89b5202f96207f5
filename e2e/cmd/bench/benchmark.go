package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/e2e/internal/probe"
)

// A benchmark compares our side with another in one or more measures.
type benchmark struct {
	name     string
	measures []measure
	// realAgent says that it may run only in a network namespace.
	realAgent bool
	// postgres says that it is left out on a machine that has none.
	postgres bool
	// warmUps are rounds that are not counted.
	warmUps int
	setUp   func(*setup) (ours, other side)
}

// A side takes one sample: a value for each of the benchmark's measures.
type side func(context.Context) ([]float64, error)

// A measure is a row of the table. Its target is for ours divided by the other.
type measure struct {
	label, unit     string
	atLeast, atMost float64 // at most one of the four targets is set
	// addsAtMost is a target for ours less the other.
	addsAtMost float64
	// under is a target for ours alone.
	under float64
}

func (b benchmark) run(ctx context.Context, opts options) (results []result, err error) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Minute+time.Duration(4*opts.rounds)*opts.spell)
	defer cancel()
	err = harness.Run(ctx, func(t *harness.Runner) {
		s := &setup{Runner: t, options: opts, web: harness.HTTPClient("")}
		defer s.web.CloseIdleConnections()
		ours, other := b.setUp(s)
		results, err = b.sample(ctx, [2]side{ours, other}, opts.rounds)
		if harness.Check(t, err); opts.profiles != "" {
			harness.Check(t, b.profile(ctx, s, ours))
		}
	})
	return results, err
}

// sample lets the sides take turns, and each go first in every other round.
func (b benchmark) sample(ctx context.Context, sides [2]side, rounds int) ([]result, error) {
	results := make([]result, len(b.measures))
	for i, m := range b.measures {
		results[i] = result{benchmark: b.name, measure: m}
	}
	for round := range b.warmUps + rounds {
		for _, which := range []int{round % 2, 1 - round%2} {
			values, err := sides[which](ctx)
			if err != nil {
				return nil, fmt.Errorf("%s side: %w", []string{"our", "the other"}[which], err)
			}
			if round < b.warmUps {
				continue
			}
			for i := range results {
				results[i].samples[which] = append(results[i].samples[which], values[i])
			}
		}
	}
	return results, nil
}

// profile runs our side again while each service that is up records its CPU time.
func (b benchmark) profile(ctx context.Context, s *setup, ours side) error {
	const seconds = 5
	group, ctx := errgroup.WithContext(ctx)
	for i, p := range s.services {
		if isPeer := filepath.IsAbs(p.Name); p.Running() && !isPeer {
			path := filepath.Join(s.profiles, fmt.Sprintf("%s-%d-%s.pprof", b.name, i, p.Name))
			group.Go(func() error { return probe.Save(ctx, p, fmt.Sprint("profile?seconds=", seconds), path) })
		}
	}
	var err error
	for end := time.Now().Add(seconds * time.Second); err == nil && time.Now().Before(end); {
		_, err = ours(ctx)
	}
	return errors.Join(err, group.Wait())
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
