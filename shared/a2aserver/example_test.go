package a2aserver_test

import (
	"context"
	"fmt"
	"iter"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/ambassy/ambassy/shared/a2aserver"
	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/parts"
)

// shout is an ordinary executor of the A2A SDK.
func shout(_ context.Context, req *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		loud := strings.ToUpper(parts.MessageText(req.Message))
		if yield(a2a.NewArtifactEvent(req, parts.Text(loud)), nil) {
			yield(a2a.NewStatusUpdateEvent(req, a2a.TaskStateCompleted, nil), nil)
		}
	}
}

// One executor, served on every interface and called on each of the 1.0 HTTP ones.
func Example() {
	ctx := context.Background()
	server, err := a2aserver.New(ctx, a2aserver.Options{
		Card:     &a2a.AgentCard{Name: "Shout", Version: "1.0.0", DefaultInputModes: []string{parts.MediaText}},
		Executor: a2asrv.AgentExecutorFunc(shout),
		Settings: a2aserver.Settings{GRPCPort: config.OptionalPort{On: true}}, // free loopback ports
	})
	check(err)
	served := make(chan error)
	go func() { served <- server.Serve() }()

	card, err := agentcard.DefaultResolver.Resolve(ctx, server.URL())
	check(err)
	for _, endpoint := range card.SupportedInterfaces {
		fmt.Println(endpoint.ProtocolBinding, endpoint.ProtocolVersion)
	}
	for _, endpoint := range card.SupportedInterfaces[:2] {
		client, err := a2aclient.NewFromEndpoints(ctx, []*a2a.AgentInterface{endpoint})
		check(err)
		message := a2a.NewMessage(a2a.MessageRoleUser, parts.Text("hello"))
		result, err := client.SendMessage(ctx, &a2a.SendMessageRequest{Message: message})
		check(err)
		if task, ok := result.(*a2a.Task); ok {
			fmt.Println(task.Status.State, parts.TextOf(task.Artifacts[0].Parts))
		}
	}

	check(server.Shutdown(ctx))
	check(<-served)
	// Output:
	// JSONRPC 1.0
	// HTTP+JSON 1.0
	// GRPC 1.0
	// JSONRPC 0.3
	// TASK_STATE_COMPLETED HELLO
	// TASK_STATE_COMPLETED HELLO
}

// An agent under a path of your own server, here one of httptest.
func ExampleNewHandler() {
	ctx := context.Background()
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	defer server.Close()

	handler, err := a2aserver.NewHandler(ctx, a2aserver.Options{
		Card:     &a2a.AgentCard{Name: "Shout", Version: "1.0.0"},
		Executor: a2asrv.AgentExecutorFunc(shout),
		Settings: a2aserver.Settings{PublicURL: config.URL(server.URL + "/shout/")},
	})
	check(err)
	mux.Handle("/shout/", http.StripPrefix("/shout", handler))

	card, err := agentcard.DefaultResolver.Resolve(ctx, server.URL+"/shout/.well-known/agent-card.json")
	check(err)
	client, err := a2aclient.NewFromCard(ctx, card)
	check(err)
	result, err := client.SendMessage(ctx, &a2a.SendMessageRequest{Message: a2a.NewMessage(a2a.MessageRoleUser, parts.Text("hello"))})
	check(err)
	if task, ok := result.(*a2a.Task); ok {
		fmt.Println(parts.TextOf(task.Artifacts[0].Parts))
	}

	check(handler.Shutdown(ctx))
	// Output: HELLO
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
