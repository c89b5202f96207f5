package ledger

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ambassy/ambassy/mcpbridge/internal/result"
)

func request(id string) Record { return Record{IDs: result.IDs{RequestID: id}, Digest: "same"} }

func open(t *testing.T, dir string) *Ledger { return New(dir, func(err error) { t.Error(err) }) }

func accept(record *Record) { record.TaskID, record.Accepted = "t", true }

func TestOneOfSeveralProcessesGetsToSend(t *testing.T) {
	dir := t.TempDir()
	var (
		firsts atomic.Int64
		claims sync.WaitGroup
	)
	for range 16 {
		claims.Go(func() {
			if _, first, _ := open(t, dir).Claim(request("r"), true); first {
				firsts.Add(1)
			}
		})
	}
	claims.Wait()
	if firsts.Load() != 1 {
		t.Errorf("%d would have sent", firsts.Load())
	}
}

func TestIDsExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := open(t, t.TempDir())
		entry, _, _ := l.Claim(request("r"), true)
		entry.Settle(accept)
		other := Record{IDs: result.IDs{RequestID: "r"}, Digest: "other"}

		time.Sleep(Lifetime - time.Second)
		if _, _, err := l.Claim(other, true); !errors.Is(err, ErrConflict) {
			t.Errorf("within its lifetime: %v", err)
		}
		time.Sleep(time.Second)
		if _, first, err := l.Claim(other, true); !first || err != nil {
			t.Errorf("after it: %t, %v", first, err)
		}
	})
}

func TestMemoryIsBoundedButKeepsWhatIsInFlight(t *testing.T) {
	l := open(t, t.TempDir())
	_, _, _ = l.Claim(request("in flight"), false)
	for i := range 2 * maxRecords {
		entry, _, _ := l.Claim(request(fmt.Sprint(i)), false)
		entry.Settle(accept)
	}
	if len(l.entries) != maxRecords || l.Find("in flight") == nil || l.Find("0") != nil {
		t.Errorf("%d entries", len(l.entries))
	}
}

func TestOldFilesAreSwept(t *testing.T) {
	dir := t.TempDir()
	_, _, _ = open(t, dir).Claim(request("old"), true)
	old := (&folder{dir: dir}).path("old")
	if err := os.Chtimes(old, time.Time{}, time.Now().Add(-Lifetime)); err != nil {
		t.Fatal(err)
	}
	_, _, _ = open(t, dir).Claim(request("new"), true)
	if files, _ := filepath.Glob(filepath.Join(dir, "*")); len(files) != 1 || files[0] == old {
		t.Errorf("the folder holds %v", files)
	}
}

func TestUnusableFolderIsReportedOnce(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	reports := 0
	l := New(filepath.Join(file, "requests"), func(error) { reports++ })
	entry, first, _ := l.Claim(request("r"), true)
	entry.Settle(accept)
	if _, again, _ := l.Claim(request("r"), true); !first || again || reports != 1 {
		t.Errorf("first %t, again %t, %d reports", first, again, reports)
	}
}
