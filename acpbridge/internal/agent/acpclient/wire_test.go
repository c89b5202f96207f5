package acpclient

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const burst = 2 * maxRequests

// flood plays an agent that sends a burst of requests and then ends its output. It
// returns the agent's input. broken gets the first reason for which the wire broke.
func flood(t *testing.T, writeTimeout time.Duration, handle handler, broken func(error)) (answers *os.File) {
	t.Helper()
	answers, stdin, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	var requests strings.Builder
	for id := range burst {
		fmt.Fprintf(&requests, `{"jsonrpc":"2.0","id":%d,"method":"m"}`+"\n", id)
	}
	var first sync.Once
	w := newWire(stdin, strings.NewReader(requests.String()), writeTimeout, peer{
		accept: func(string, json.RawMessage) handler { return handle },
		broken: func(err error) { first.Do(func() { broken(err) }) },
	})
	t.Cleanup(func() {
		_ = answers.Close()
		w.wait()
		_ = stdin.Close()
	})
	return answers
}

// An answer that waits to be written holds memory, up to a whole file.
func TestAnswersDoNotPileUpForAnAgentThatDoesNotRead(t *testing.T) {
	var served atomic.Int64
	atBreak := make(chan int64, 1)
	moreThanAPipeHolds := strings.Repeat("x", 70<<10)
	flood(t, 2*time.Second, func(context.Context, json.RawMessage) (any, error) {
		served.Add(1)
		return moreThanAPipeHolds, nil
	}, func(error) { atBreak <- served.Load() })
	if n := <-atBreak; n > maxRequests+1 {
		t.Errorf("%d requests were served while no answer was read", n)
	}
}

// An agent may well ask for every file of a project at once.
func TestABurstOfRequestsIsSlowedAndAllAreAnswered(t *testing.T) {
	var served atomic.Int64
	full := make(chan struct{})
	answers := flood(t, time.Minute, func(context.Context, json.RawMessage) (any, error) {
		if served.Add(1) == maxRequests {
			time.AfterFunc(50*time.Millisecond, func() { close(full) }) // time for the next one to be read
		}
		<-full
		return "answer", nil
	}, func(error) {})
	_ = answers.SetReadDeadline(time.Now().Add(20 * time.Second))
	for lines, n := bufio.NewScanner(answers), 0; n < burst; n++ {
		if !lines.Scan() {
			t.Fatalf("%d of %d requests were answered", n, burst)
		}
	}
}
