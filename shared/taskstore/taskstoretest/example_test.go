package taskstoretest_test

import (
	"testing"

	"github.com/ambassy/ambassy/shared/taskstore"
	"github.com/ambassy/ambassy/shared/taskstore/taskstoretest"
)

// A store's own package holds it to the contract with one test.
func Example() {
	_ = func(t *testing.T) { // TestMyStore
		taskstoretest.Run(t, func(*testing.T) taskstore.Store {
			return taskstore.NewMemory(taskstore.Limits{})
		})
	}
}
