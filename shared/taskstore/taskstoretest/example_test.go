package taskstoretest_test

import (
	"fmt"
	"testing"

	"github.com/ambassy/ambassy/shared/taskstore"
	"github.com/ambassy/ambassy/shared/taskstore/taskstoretest"
)

// A store's own package holds it to the contract with one test like this.
func TestMyStore(t *testing.T) {
	taskstoretest.Run(t, func(*testing.T) taskstore.Store {
		return taskstore.NewMemory(taskstore.Limits{})
	})
}

// The suite needs a *testing.T, so an example can only list what it checks.
func Example() {
	for _, promise := range taskstoretest.Promises()[:3] {
		fmt.Println(promise)
	}
	// Output:
	// a task reads back as it was created
	// an id is taken once
	// owners see only their own tasks
}
