package a2aagent

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"google.golang.org/grpc"
)

// Agent is a running scripted agent.
type Agent struct {
	// URL is the base URL, with the prefix and a final slash.
	URL string
	// CardURL is where the card is.
	CardURL string
	// GRPCAddr is the host and port of gRPC, if it is served.
	GRPCAddr string

	script  Script
	handler handler
	ctx     context.Context // ends at Close
	stop    context.CancelFunc
	http    *http.Server
	grpc    *grpc.Server
	wg      sync.WaitGroup

	mu       sync.Mutex
	changed  chan struct{} // closed and replaced when a request comes or goes, or a gate opens
	requests []Request
	calls    map[Method]int
	active   int
	gates    map[string]bool
	tasks    tasks
	watchers map[*call]bool // they hear what other calls play for their task
}

// New starts an agent that lasts as long as the test.
func New(t testing.TB, script Script) *Agent {
	t.Helper()
	agent, err := Start(script)
	if err != nil {
		t.Fatalf("start the scripted A2A agent: %v", err)
	}
	t.Cleanup(agent.Close)
	return agent
}

// Start starts an agent. The caller must close it.
func Start(script Script) (*Agent, error) {
	script, err := script.withDefaults()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", script.Addr)
	if err != nil {
		return nil, err
	}
	base := "http://" + listener.Addr().String() + script.Prefix
	a := &Agent{
		URL:      base + "/",
		CardURL:  base + cardPath,
		script:   script,
		changed:  make(chan struct{}),
		calls:    map[Method]int{},
		gates:    map[string]bool{},
		watchers: map[*call]bool{},
	}
	a.handler = handler{a2asrv.NewHandler(nil).(*a2asrv.InterceptedHandler).Handler, a} // the wrapper would refuse 0.3
	a.ctx, a.stop = context.WithCancel(context.Background())
	for _, task := range script.Tasks {
		a.tasks.apply(task.TaskInfo(), task)
	}
	if slices.Contains(script.Transports, a2a.TransportProtocolGRPC) {
		if err := a.serveGRPC(listener.Addr()); err != nil {
			a.stop()
			_ = listener.Close()
			return nil, err
		}
	}
	a.serveHTTP(listener)
	return a, nil
}

// Close drops every connection, stops every script and waits for them. To a
// caller it looks like a crash. Closing twice is harmless.
func (a *Agent) Close() {
	_ = a.http.Close()
	if a.grpc != nil {
		a.grpc.Stop()
	}
	a.mu.Lock()
	a.stop()
	a.mu.Unlock()
	a.wg.Wait()
	_ = a.Idle(context.Background())
}

// Open opens a gate, releasing the scripts that wait at it now or later.
func (a *Agent) Open(gate string) {
	a.change(func() { a.gates[gate] = true })
}

// Opened waits until a gate is open. With an [Open] step, it tells a test how
// far a script has come.
func (a *Agent) Opened(ctx context.Context, gate string) error {
	if err := a.until(ctx, func() bool { return a.gates[gate] }); err != nil {
		return fmt.Errorf("waiting for the gate %q: %w", gate, err)
	}
	return nil
}

// Requests gives the requests so far with one of the methods, or all of them
// when no method is named, in order of arrival.
func (a *Agent) Requests(methods ...Method) []Request {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(a.requests), func(r Request) bool {
		return len(methods) > 0 && !slices.Contains(methods, r.Method)
	})
}

// Await waits until a method has been called count times, and gives its requests.
func (a *Agent) Await(ctx context.Context, method Method, count int) ([]Request, error) {
	err := a.until(ctx, func() bool { return a.calls[method] >= count })
	requests := a.Requests(method)
	if err != nil {
		return requests, fmt.Errorf("waiting for %d %s requests, got %d: %w", count, method, len(requests), err)
	}
	return requests, nil
}

// Idle waits until no request is being served, which shows that a caller has hung up.
func (a *Agent) Idle(ctx context.Context) error {
	if err := a.until(ctx, func() bool { return a.active == 0 }); err != nil {
		return fmt.Errorf("waiting for the open requests to end: %w", err)
	}
	return nil
}

// Task gives a copy of a stored task, or nil. New tasks are named "task-1",
// "task-2" and so on, and new contexts "context-1" and so on after their task.
func (a *Agent) Task(id a2a.TaskID) *a2a.Task {
	a.mu.Lock()
	defer a.mu.Unlock()
	if task := a.tasks.byID[id]; task != nil {
		return copyTask(task)
	}
	return nil
}

// record notes a request, and gives the number of earlier ones with its method.
func (a *Agent) record(req Request) (earlier int) {
	a.change(func() {
		a.requests = append(a.requests, req)
		earlier = a.calls[req.Method]
		a.calls[req.Method]++
	})
	return earlier
}

// serving counts a request as open until the returned function is called.
func (a *Agent) serving() (done func()) {
	a.change(func() { a.active++ })
	return func() { a.change(func() { a.active-- }) }
}

func (a *Agent) change(edit func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	edit()
	close(a.changed)
	a.changed = make(chan struct{})
}

// until waits for a condition, which it tests under the lock.
func (a *Agent) until(ctx context.Context, holds func() bool) error {
	for {
		a.mu.Lock()
		ok, changed := holds(), a.changed
		a.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
