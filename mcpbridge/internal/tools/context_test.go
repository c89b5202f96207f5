package tools

import (
	"context"
	"net/http"
	"net/url"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"

	fake "github.com/ambassy/ambassy/fakes/a2aagent"
)

// callEveryTool has the agent get one request of each kind.
func callEveryTool(ctx context.Context, t *testing.T, binding a2a.TransportProtocol, edits ...func(*setup)) *fake.Agent {
	r, agent := start(t, fake.Script{
		Transports:  []a2a.TransportProtocol{binding},
		OnSend:      fake.Always(fake.Task(), fake.End(), fake.Wait("subscribed"), fake.Status(a2a.TaskStateInputRequired, "Well?")),
		OnSubscribe: fake.Always(fake.Open("subscribed"), fake.Follow()),
	}, edits...)
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	r.callIn(ctx, "a2a_ask", hello, nil).is(t, "interrupted INPUT_REQUIRED")
	r.callIn(ctx, "a2a_task", nil, nil).is(t, "", "task-1")
	r.callIn(ctx, "a2a_cancel", args{"taskId": "task-1"}, nil).is(t, "task CANCELED")
	for _, method := range []fake.Method{fake.Card, fake.Send, fake.Subscribe, fake.Get, fake.List, fake.Cancel} {
		if len(agent.Requests(method)) == 0 {
			t.Errorf("the agent got no request of the kind %s", method)
		}
	}
	return agent
}

func TestValueOfACallReachesTheHTTPTransport(t *testing.T) {
	type key struct{}
	var (
		mu     sync.Mutex
		values []any
	)
	// A transport shows each request to its Proxy function.
	transport := &http.Transport{Proxy: func(request *http.Request) (*url.URL, error) {
		mu.Lock()
		defer mu.Unlock()
		values = append(values, request.Context().Value(key{}))
		return nil, nil
	}}
	agent := callEveryTool(context.WithValue(t.Context(), key{}, "v"), t, a2a.TransportProtocolJSONRPC, func(s *setup) { s.transport = transport })
	mu.Lock()
	defer mu.Unlock()
	for i, request := range agent.Requests() {
		if values[i] != "v" {
			t.Errorf("the context of %s has the value %v", request.Method, values[i])
		}
	}
}

// What the SDK finds in the context, it sends as gRPC metadata.
func TestValueOfACallReachesTheGRPCTransport(t *testing.T) {
	ctx := a2aclient.AttachServiceParams(t.Context(), a2aclient.ServiceParams{"trace": {"v"}})
	for _, request := range callEveryTool(ctx, t, a2a.TransportProtocolGRPC).Requests() {
		if request.Method != fake.Card && request.Header.Get("trace") != "v" {
			t.Errorf("%s came with %v", request.Method, request.Header)
		}
	}
}
