package tap_test

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"sync/atomic"
	"testing"

	"time"

	"github.com/prometheus/procfs"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

const (
	gigabyte = 1 << 30
	// allowance is for socket buffers, the page's history and the race detector.
	allowance = 200 << 20
)

// A flood reads as a gigabyte of event stream, in frames of 8 MiB.
type flood struct {
	frame []byte
	read  atomic.Int64
	sum   atomic.Uint32
}

func newFlood() *flood {
	return &flood{frame: fmt.Appendf(nil, "data: %s\n\n", bytes.Repeat([]byte("01234567"), 1<<20-1))}
}

func (f *flood) Read(p []byte) (int, error) {
	at := f.read.Load()
	if at == gigabyte {
		return 0, io.EOF
	}
	n := copy(p, f.frame[at%int64(len(f.frame)):])
	f.sum.Store(crc32.Update(f.sum.Load(), crc32.IEEETable, p[:n]))
	f.read.Add(int64(n))
	return n, nil
}

// drain plays a reader that is slow to start, and checks that the flood waited
// for it and then came whole.
func (f *flood) drain(t *testing.T, from io.Reader) {
	for before := int64(-1); before != f.read.Load(); time.Sleep(300 * time.Millisecond) {
		before = f.read.Load()
	}
	if ahead := f.read.Load(); ahead > allowance {
		t.Errorf("the sender got %d MiB ahead of a reader that read nothing", ahead>>20)
	}
	sum := crc32.NewIEEE()
	if n, err := io.Copy(sum, from); err != nil || n != gigabyte || sum.Sum32() != f.sum.Load() {
		t.Errorf("got %d bytes, %v; the sums are %x and %x", n, err, sum.Sum32(), f.sum.Load())
	}
}

func peakMemory(t *testing.T, pid int) (size int64) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("peak memory is read from /proc")
	}
	process, err := procfs.NewProc(pid)
	harness.Check(t, err)
	status, err := process.NewStatus()
	if harness.Check(t, err); status.VmHWM == 0 {
		t.Fatal("the process shows no peak memory")
	}
	return int64(status.VmHWM)
}

func TestMemoryStaysFlatOverAGigabyteEachWay(t *testing.T) {
	up, down := newFlood(), newFlood()
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		up.drain(t, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.Copy(w, down)
	}))
	defer agent.Close()
	tap := harness.New(t).Wiretap(agent.URL, harness.Env{"LOG_MAX_BYTES": "100MB"})
	before := peakMemory(t, tap.PID())

	response, err := post(t, tap.URL, up)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	down.drain(t, response.Body)

	tap.AwaitLog("wire", "end", 1)
	after := peakMemory(t, tap.PID())
	t.Logf("peak memory went from %d to %d MiB", before>>20, after>>20)
	if after-before > allowance {
		t.Error("that is not flat")
	}
	for _, record := range tap.Log("wire", "request", "frame") {
		if len(record.Text("body")) != 65536 || record["truncated"] != true {
			t.Fatalf("a %s has %d bytes, truncated: %v", record.Text("event"), len(record.Text("body")), record["truncated"])
		}
	}
}
