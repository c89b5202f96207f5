package state

import (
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

func open(t *testing.T, dir string) *Requests {
	return OpenRequests(dir, func(err error) { t.Error(err) })
}

func accept(s *Requests, request *Request) {
	record := *request.Record()
	record.TaskID, record.Accepted = "t", true
	s.Settle(request, record)
}

func TestOneOfSeveralProcessesGetsToSend(t *testing.T) {
	dir := t.TempDir()
	var (
		firsts atomic.Int64
		claims sync.WaitGroup
	)
	for range 16 {
		claims.Go(func() {
			if _, first := open(t, dir).Claim(request("r")); first {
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
		requests := open(t, t.TempDir())
		claimed, _ := requests.Claim(request("r"))
		accept(requests, claimed)
		other := Record{IDs: result.IDs{RequestID: "r"}, Digest: "other"}

		time.Sleep(Lifetime - time.Second)
		if earlier, first := requests.Claim(other); first || earlier.Record().Digest != "same" {
			t.Errorf("within its lifetime: %+v", earlier.Record())
		}
		time.Sleep(time.Second)
		if _, first := requests.Claim(other); !first {
			t.Error("after it, the id is still taken")
		}
	})
}

func TestMemoryIsBoundedButKeepsWhatIsInFlight(t *testing.T) {
	requests := open(t, t.TempDir())
	requests.Claim(Record{IDs: result.IDs{RequestID: "in flight"}})
	for i := range 2 * maxRecords {
		claimed, _ := requests.Claim(Record{IDs: result.IDs{RequestID: fmt.Sprint(i)}})
		accept(requests, claimed)
	}
	if len(requests.own) != maxRecords || requests.Find("in flight") == nil || requests.Find("0") != nil {
		t.Errorf("%d entries", len(requests.own))
	}
}

func TestOldFilesArePruned(t *testing.T) {
	dir := t.TempDir()
	open(t, dir).Claim(request("old"))
	old := (&folder{dir: dir}).path("old")
	if err := os.Chtimes(old, time.Time{}, time.Now().Add(-Lifetime)); err != nil {
		t.Fatal(err)
	}
	open(t, dir).Claim(request("new"))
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
	requests := OpenRequests(filepath.Join(file, "requests"), func(error) { reports++ })
	claimed, first := requests.Claim(request("r"))
	accept(requests, claimed)
	if _, again := requests.Claim(request("r")); !first || again || reports != 1 {
		t.Errorf("first %t, again %t, %d reports", first, again, reports)
	}
}
