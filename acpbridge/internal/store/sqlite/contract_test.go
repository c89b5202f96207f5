package sqlite

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/ambassy/ambassy/acpbridge/internal/store/storetest"
	"github.com/ambassy/ambassy/shared/taskstore"
	"github.com/ambassy/ambassy/shared/taskstore/taskstoretest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string) *Store {
	t.Helper()
	s, err := Open(t.Context(), dir, "claude")
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func TestContract(t *testing.T) {
	taskstoretest.Run(t, func(t *testing.T) taskstore.Store { return open(t, t.TempDir()) })
}

func TestDurableContract(t *testing.T) {
	taskstoretest.RunDurable(t, func(t *testing.T, dir string) (taskstore.Store, func()) {
		s := open(t, dir)
		return s, func() { must(t, s.Close()) }
	})
}

func TestConversationContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T, dir string) storetest.Store { return open(t, dir) })
}
