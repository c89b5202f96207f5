package state

import (
	"slices"
	"sync"
	"testing"
)

func TestProcessesThatStartAtOnceShareOneToken(t *testing.T) {
	dir, tokens := t.TempDir(), make([]string, 16)
	var starting sync.WaitGroup
	for i := range tokens {
		starting.Go(func() {
			var err error
			if tokens[i], err = Token(dir); err != nil {
				t.Error(err)
			}
		})
	}
	starting.Wait()
	if distinct := slices.Compact(tokens); len(distinct) != 1 {
		t.Errorf("%d tokens", len(distinct))
	}
}
