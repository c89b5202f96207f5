//go:build cluster

package postgres

import (
	"testing"

	"github.com/ambassy/ambassy/shared/taskstore"
	"github.com/ambassy/ambassy/shared/taskstore/taskstoretest"
)

func TestContract(t *testing.T) {
	taskstoretest.Run(t, func(t *testing.T) taskstore.Store { return openLone(t, t.TempDir()) })
}

func TestDurableContract(t *testing.T) {
	taskstoretest.RunDurable(t, func(t *testing.T, dir string) (taskstore.Store, func()) {
		s := openLone(t, dir)
		return s, func() { must(t, s.Close()) }
	})
}
