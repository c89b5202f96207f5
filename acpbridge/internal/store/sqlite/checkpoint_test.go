package sqlite

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

func TestOnlyWhatAnEarlierVersionLeftAtWorkHasAnUnknownCheckpoint(t *testing.T) {
	database, err := os.ReadFile(fixturePath(1, "db"))
	must(t, err)
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, databaseName), database, 0o600))
	s := open(t, dir)
	create(t, s, "new", "c", a2a.TaskStateSubmitted)
	for id, want := range map[a2a.TaskID]bool{"running": true, "parked": false, "new": false} {
		checkpoint, err := s.Checkpoint(t.Context(), id)
		must(t, err)
		equal(t, "whether "+string(id)+" is unknown", checkpoint.Unknown, want)
	}
}
