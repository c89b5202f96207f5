//go:build cluster

package postgres

import (
	"context"
	"crypto/rand"
	"log"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/jackc/pgx/v5"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/fakes/pgserver"
	"github.com/ambassy/ambassy/shared/taskstore"
)

var server *pgserver.Server

func TestMain(m *testing.M) {
	var err error
	if server, err = pgserver.New("fsync=off"); err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	// New databases are copies of this one, which is quicker than migrating each.
	url, _ := server.NewDatabase()
	template, err := Open(context.Background(), url[:strings.LastIndex(url, "/")]+"/template1?sslmode=disable")
	if err != nil {
		log.Print(err)
	} else {
		template.Close()
	}
	m.Run()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newDatabase(t testing.TB) string {
	t.Helper()
	url, err := server.NewDatabase()
	must(t, err)
	return url
}

// join opens a database as a replica, and returns its id too.
func join(t testing.TB, url string, term time.Duration) (*DB, string) {
	t.Helper()
	db, err := Open(t.Context(), url)
	must(t, err)
	t.Cleanup(db.Close)
	id := rand.Text()
	must(t, db.Join(t.Context(), domain.Replica{ID: id, Name: "replica", Agents: []string{"claude"}, Slots: 1}, term))
	return db, id
}

// lone is the store of a replica that holds every conversation, which is what the contracts know.
type lone struct {
	*Store
	id string
}

var databases sync.Map // a contract's folder to the URL of its database

func openLone(t *testing.T, dir string) lone {
	t.Helper()
	url, known := databases.Load(dir)
	if !known {
		url = newDatabase(t)
		databases.Store(dir, url)
	}
	db, id := join(t, url.(string), time.Hour)
	s := lone{db.Store("claude"), id}
	keys, err := collect(t.Context(), db, "SELECT owner, context_id FROM tasks UNION SELECT owner, context_id FROM conversations", nil,
		func(row pgx.CollectableRow, key *domain.Key) error {
			return row.Scan(asText{&key.Owner}, asText{&key.ContextID})
		})
	must(t, err)
	for _, key := range keys {
		s.claim(key)
	}
	return s
}

var claiming sync.Mutex

func (s lone) claim(key domain.Key) {
	claiming.Lock()
	defer claiming.Unlock()
	ref := domain.Ref{Agent: s.agent, Key: key}
	if _, err := s.db.leaseOf(keyOf(ref)); err != nil {
		_, _ = s.db.Claim(ref) // the write that follows fails without it
	}
}

func (s lone) Close() error { return s.db.Leave(context.Background(), s.id) }

func (s lone) Create(ctx context.Context, owner string, task *a2a.Task) error {
	return s.CreateWith(ctx, owner, task, taskstore.Opening{})
}

func (s lone) CreateWith(ctx context.Context, owner string, task *a2a.Task, with taskstore.Opening) error {
	s.claim(domain.Key{Owner: owner, ContextID: task.ContextID})
	return s.Store.CreateWith(ctx, owner, task, with)
}

func (s lone) SaveConversation(ctx context.Context, c domain.Conversation) error {
	s.claim(c.Key)
	return s.Store.SaveConversation(ctx, c)
}

func (s lone) SaveConversationSoon(ctx context.Context, c domain.Conversation) {
	s.claim(c.Key)
	s.Store.SaveConversationSoon(ctx, c)
}
