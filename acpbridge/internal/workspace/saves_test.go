package workspace

import (
	"testing"
	"time"
)

func TestOnlyAFolderThatWasLetGoLongAgoLeavesTheCache(t *testing.T) {
	held := fresh(t, config{})
	m := held.manager
	released, err := m.Create(t.Context(), held.Source)
	must(t, err)
	m.Release(released.Name)
	left := func(cutoff time.Duration) []string {
		must(t, m.TrimCache(time.Now().Add(cutoff)))
		names, err := m.parent.Names()
		must(t, err)
		return names
	}
	equal(t, "the folders at first", len(left(-time.Hour)), 2)
	equal(t, "the folders later", left(time.Hour), []string{held.Name})
}
