package main

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/ambassy/ambassy/e2e/internal/cluster"
	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// This file counts what replicas ask of PostgreSQL. docs/develop/scale.md builds on it.

var counted = []string{"statements", "commits that write", "notifications", "KiB of WAL", "rows written"}

// counters gives those, in that order. A connection that has gone idle reports its rows only after statsDelay.
const (
	counters = `SELECT json_build_array(sum(calls), pg_snapshot_xmax(pg_current_snapshot())::text::bigint,
		coalesce(sum(calls) FILTER (WHERE query LIKE '%pg_notify%'), 0), (pg_current_wal_insert_lsn() - '0/0') / 1024,
		(SELECT sum(n_tup_ins + n_tup_upd + n_tup_del) FROM pg_stat_user_tables)) FROM pg_stat_statements`
	statsDelay = 11 * time.Second
)

func countsOf(what string) (measures []measure) {
	for _, name := range counted {
		measures, what = append(measures, measure{label: what + ": " + name}), "The same"
	}
	return measures
}

func databaseForTurns() benchmark {
	const turns, chunks = 10, 20
	return benchmark{
		name: "db-turn", postgres: true, measures: countsOf("A turn of 21 chunks against one of 1"),
		setUp: func(s *setup) (ours, other side) {
			sideOf := func(chunks int) side {
				c, chunk := s.countedCluster(1), strings.Repeat("word ", 8)
				steps := acpagent.Repeat(chunks, acpagent.Say(chunk), acpagent.Sleep(60*time.Millisecond))
				work := &load{workers: 1, do: s.turnsAt(c, 1, strings.Repeat(chunk, chunks), steps)}
				return func(ctx context.Context) ([]float64, error) {
					before, last := s.counters(c), int(work.sent.Load())+turns
					_, err := work.while(ctx, func(n int) bool { return n <= last })
					after, rows := s.counters(c), len(counted)-1
					time.Sleep(statsDelay)
					after[rows] = s.counters(c)[rows]
					return added(before, after, turns), err
				}
			}
			return sideOf(chunks), sideOf(0)
		},
	}
}

func databaseAtRest() benchmark {
	const seconds = 10
	return benchmark{
		name: "db-rest", postgres: true, measures: countsOf("A second of three idle replicas against one"),
		setUp: func(s *setup) (ours, other side) {
			sideOf := func(replicas int) side {
				c := s.countedCluster(replicas)
				return func(context.Context) ([]float64, error) {
					before := s.counters(c)
					time.Sleep(seconds * time.Second)
					return added(before, s.counters(c), seconds), nil
				}
			}
			return sideOf(3), sideOf(1)
		},
	}
}

func (s *setup) countedCluster(replicas int) *cluster.Cluster {
	c := s.cluster(replicas, "shared_preload_libraries=pg_stat_statements")
	c.SQL("CREATE EXTENSION pg_stat_statements")
	time.Sleep(statsDelay)
	return c
}

func (s *setup) counters(c *cluster.Cluster) (values []float64) {
	harness.Check(s, json.Unmarshal([]byte(c.SQL(counters)), &values))
	return values
}

// added gives the growth of each counter, for one unit of work.
func added(before, after []float64, units float64) []float64 {
	for i := range after {
		after[i] = (after[i] - before[i]) / units
	}
	return after
}
