package acpclient

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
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

// pipedAgent is the far end of a wire, for a test to play.
type pipedAgent struct {
	*testing.T
	input  *bufio.Scanner
	output *os.File
}

func newPipedAgent(t *testing.T, handle handler) (*wire, pipedAgent) {
	t.Helper()
	input, stdin, inErr := os.Pipe()
	stdout, output, outErr := os.Pipe()
	if err := errors.Join(inErr, outErr); err != nil {
		t.Fatal(err)
	}
	_ = input.SetReadDeadline(time.Now().Add(20 * time.Second))
	w := newWire(stdin, stdout, time.Minute, peer{accept: func(string, json.RawMessage) handler { return handle }, broken: func(error) {}})
	t.Cleanup(func() {
		_ = output.Close()
		w.wait()
		_, _, _ = input.Close(), stdin.Close(), stdout.Close()
	})
	return w, pipedAgent{t, bufio.NewScanner(input), output}
}

func (a pipedAgent) writes(line string) { fmt.Fprintln(a.output, line) }

func (a pipedAgent) reads(want string) {
	a.Helper()
	if a.input.Scan(); a.input.Text() != want {
		a.Fatalf("the agent read %q; want %q", a.input.Text(), want)
	}
}

func TestTheAgentWithdrawsOneOfItsRequests(t *testing.T) {
	_, agent := newPipedAgent(t, func(ctx context.Context, _ json.RawMessage) (any, error) {
		<-ctx.Done()
		return struct{}{}, nil
	})
	agent.writes(`{"jsonrpc":"2.0","id":7,"method":"m"}`)
	agent.writes(`{"jsonrpc":"2.0","id":"7","method":"m"}`)
	agent.writes(`{"jsonrpc":"2.0","method":"$/cancel_request","params":{"requestId":7}}`)
	agent.reads(`{"jsonrpc":"2.0","id":7,"result":{}}`)
	_ = agent.output.Close()
	agent.reads(`{"jsonrpc":"2.0","id":"7","result":{}}`)
}

func TestAWithdrawnCallsResponseIsNotTakenForTheNext(t *testing.T) {
	w, agent := newPipedAgent(t, nil)
	ctx, cancel := context.WithCancel(t.Context())
	if _, err := request[string](ctx, w, &call{method: "m", sending: cancel}); !errors.Is(err, errUnanswered) {
		t.Fatalf("got %v", err)
	}
	agent.reads(`{"jsonrpc":"2.0","id":1,"method":"m"}`)
	agent.reads(`{"jsonrpc":"2.0","method":"$/cancel_request","params":{"requestId":1}}`)
	result, err := request[string](t.Context(), w, &call{method: "m", sending: func() {
		agent.writes(`{"jsonrpc":"2.0","id":1,"result":"late"}`)
		agent.writes(`{"jsonrpc":"2.0","id":2,"result":"its own"}`)
		_ = agent.output.Close()
	}})
	if result != "its own" || err != nil {
		t.Errorf("got %q, %v", result, err)
	}
}
