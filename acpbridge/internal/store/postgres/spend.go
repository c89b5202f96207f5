package postgres

import (
	"context"
	"crypto/rand"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// A sum is kept in memory for longer than its day lasts.
const sumLifetime = 48 * time.Hour

// ownSums are this process's rows of spend.
type ownSums struct {
	process string

	mu   sync.Mutex
	byID map[string]*sum
}

func newOwnSums() *ownSums { return &ownSums{process: rand.Text(), byID: map[string]*sum{}} }

type sum struct {
	domain.Spend
	agent          string
	version, saved int64
	changed        time.Time
}

func spendID(process, agent string, s domain.Spend) []byte {
	return digest(process, s.Day, agent, s.Owner, strconv.FormatBool(s.Reported), s.Budget.OtherCost.Currency)
}

// queueSpend replaces a process's sum, unless a later version of it is stored.
func queueSpend(batch *pgx.Batch, process, agent string, version int64, s domain.Spend) {
	batch.Queue(`INSERT INTO spend (id, day, agent, owner, reported, process, version, usd, spent) VALUES ($1, $2, $3, coalesce($4, ''::bytea), $5, $6, $7, $8, $9)
		ON CONFLICT (id) DO UPDATE SET version = $7, usd = $8, spent = $9 WHERE spend.version <= $7`,
		spendID(process, agent, s), s.Day, agent, []byte(s.Owner), s.Reported, process, version, s.Budget.CostUSD, asJSON{s.Budget})
}

// SaveSpentSoon replaces this process's sum with the next commit.
func (s *Store) SaveSpentSoon(_ context.Context, caller, day string, spent domain.Budget) {
	s.changeSum(domain.Spend{Day: day, Owner: caller, Budget: spent}, func(domain.Budget) domain.Budget { return spent })
}

// AddReportedSoon adds to what the agent has used by its own report, with the next commit.
func (s *Store) AddReportedSoon(_ context.Context, caller, day string, used domain.Budget) {
	s.changeSum(domain.Spend{Day: day, Owner: caller, Reported: true, Budget: used}, used.Plus)
}

func (s *Store) changeSum(which domain.Spend, change func(domain.Budget) domain.Budget) {
	own := s.db.sums
	id := string(spendID(own.process, s.agent, which))
	own.mu.Lock()
	kept := own.byID[id]
	if kept == nil {
		which.Budget = domain.Budget{}
		kept = &sum{Spend: which, agent: s.agent}
		own.byID[id] = kept
	}
	kept.Budget, kept.version, kept.changed = change(kept.Budget), kept.version+1, time.Now()
	now := *kept
	own.mu.Unlock()

	_ = s.db.writer.Load().add(&op{ // what the writer does not take is left to saveSums
		queue: func(t *tx) error {
			queueSpend(&t.Batch, own.process, now.agent, now.version, now.Spend)
			return nil
		},
		settle: func(err error) {
			if err == nil {
				own.markSaved(kept, now.version)
			}
		},
	})
}

func (own *ownSums) markSaved(kept *sum, version int64) {
	own.mu.Lock()
	defer own.mu.Unlock()
	kept.saved = max(kept.saved, version)
}

// saveSums writes what the writer has not. Money that is spent counts, whoever holds the conversation by now.
func (db *DB) saveSums(ctx context.Context) error {
	own, unsaved := db.sums, map[*sum]sum{}
	own.mu.Lock()
	for id, kept := range own.byID {
		if kept.saved < kept.version {
			unsaved[kept] = *kept
		} else if time.Since(kept.changed) > sumLifetime {
			delete(own.byID, id)
		}
	}
	own.mu.Unlock()
	for kept, now := range unsaved {
		var batch pgx.Batch
		queueSpend(&batch, own.process, now.agent, now.version, now.Spend)
		if err := db.atOnce(ctx, &batch); err != nil {
			return err
		}
		own.markSaved(kept, now.version)
	}
	return nil
}

// atOnce runs statements as a transaction of one round trip, so that a replica which freezes holds no lock.
func (db *DB) atOnce(ctx context.Context, batch *pgx.Batch) error {
	bounded, cancel := context.WithTimeout(ctx, shortTimeout)
	defer cancel()
	return explain(ctx, db.pool.SendBatch(bounded, batch).Close())
}

// SpentElsewhere returns what other processes have counted for a caller on a day, with all agents, in US dollars.
// It returns only once this one's earlier writes are durable, and waits through an outage while the leases last.
func (db *DB) SpentElsewhere(ctx context.Context, caller, day string) (usd float64, err error) {
	err = db.whileHeld(ctx, func() error {
		return db.one(ctx, "SELECT coalesce(sum(usd), 0) FROM spend WHERE day = $1 AND sha256(owner) = sha256($2) AND NOT reported AND process <> $3",
			[]any{day, []byte(caller), db.sums.process}, &usd)
	})
	return usd, err
}

// Spent returns what a caller has spent on a day, at all replicas.
func (s *Store) Spent(ctx context.Context, caller, day string) (domain.Budget, error) {
	found, err := s.spend(ctx, "day = $2 AND sha256(owner) = sha256($3) AND NOT reported", day, []byte(caller))
	if len(found) == 0 {
		return domain.Budget{}, err
	}
	return found[0].Budget, err
}

// Spend returns what has passed the gateway, and what the agent has reported besides, on the days from first to last.
func (s *Store) Spend(ctx context.Context, first, last string) ([]domain.Spend, error) {
	return s.spend(ctx, "day BETWEEN $2 AND $3", first, last)
}

// spend adds up the processes' sums.
func (s *Store) spend(ctx context.Context, where string, args ...any) (all []domain.Spend, err error) {
	if err := s.db.flush(ctx); err != nil {
		return nil, err
	}
	sums, err := collect(ctx, s.db, "SELECT day, owner, reported, spent FROM spend WHERE agent = $1 AND "+where+" ORDER BY day, owner, reported",
		append([]any{s.agent}, args...), func(row pgx.CollectableRow, s *domain.Spend) error {
			return row.Scan(&s.Day, asText{&s.Owner}, &s.Reported, asJSON{&s.Budget})
		})
	places := map[string]int{}
	for _, one := range sums {
		id := string(spendID("", "", one))
		if place, ok := places[id]; ok {
			all[place].Budget = all[place].Budget.Plus(one.Budget)
		} else {
			places[id], all = len(all), append(all, one)
		}
	}
	return all, err
}
