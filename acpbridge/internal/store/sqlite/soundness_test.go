package sqlite

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/taskstore"
)

// closedLarge leaves a database that is too large to be checked at once.
func closedLarge(t *testing.T) (dir, path string) {
	dir = t.TempDir()
	s := open(t, dir)
	create(t, s, "t", "c", a2a.TaskStateWorking)
	apply(t, s, "t", chunk(strings.Repeat("x", smallBytes)), become(a2a.TaskStateCompleted))
	must(t, s.Close())
	return dir, filepath.Join(dir, databaseName)
}

func TestOnlyADatabaseThatIsAsItWasClosedIsCheckedLate(t *testing.T) {
	dir, path := closedLarge(t)
	s := open(t, dir)
	equal(t, "whether the check is late", s.check != nil, true)
	must(t, s.Checked(t.Context()))
	create(t, s, "more", "c", a2a.TaskStateWorking)
	equal(t, "whether a crash would leave it as it was closed", isAsClosed(path), false)
	must(t, s.Close())

	must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour)))
	equal(t, "whether the check is late after a restore", open(t, dir).check != nil, false)
}

func TestDamageThatIsFoundLateStopsTheStoreAndIsNotMadeWorse(t *testing.T) {
	dir, path := closedLarge(t)
	before, err := os.ReadFile(path)
	must(t, err)
	clear(before[3*4096 : 4*4096])
	must(t, os.WriteFile(path, before, 0o600))
	noteClosed(path) // a disk that fails changes no file's time

	s := open(t, dir)
	s.SaveConversationSoon(t.Context(), sampleConversation())
	s.writer.flush() // perhaps before the check has ended
	if _, err := s.WorkspaceNames(t.Context()); err == nil {
		t.Error("retention did not wait for the check")
	}
	if err := s.Checked(t.Context()); err == nil || !strings.Contains(err.Error(), path+" is damaged") {
		t.Fatalf("Checked = %v", err)
	}
	_, readErr := s.Get(t.Context(), owner, "t", taskstore.View{})
	for _, err := range []error{readErr, s.Ping(t.Context()), s.SaveConversation(t.Context(), sampleConversation())} {
		if !errors.Is(err, errUnsound) {
			t.Errorf("a call after the check = %v", err)
		}
	}
	must(t, s.Close())
	if _, err := Open(t.Context(), dir, "claude"); err == nil || !strings.Contains(err.Error(), "is damaged") {
		t.Errorf("the next Open = %v", err)
	}
	if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
		t.Error("the file was changed")
	}
}
