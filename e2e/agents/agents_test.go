package agents

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	a2agrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/shared/parts"
)

func TestMain(m *testing.M) { harness.Main(m) }

// An agent is one of the two, with what differs between them.
type agent struct {
	name, artifact string
	// start starts it. If slow, a task sent the text hold runs until it is stopped.
	start func(r *harness.Fixture, slow bool, env harness.Env) *harness.Service
}

var (
	hold   = acpagent.Prompt(acpagent.Say("so far"), acpagent.Stall())
	agents = []agent{
		{"revisor", "text-stats", func(r *harness.Fixture, slow bool, env harness.Env) *harness.Service {
			if slow {
				return r.Revisor(env, harness.Env{"REVISOR_STEP_DELAY_MS": "1h"})
			}
			return r.Revisor(env)
		}},
		{"acpbridge", "acp-answer", func(r *harness.Fixture, _ bool, env harness.Env) *harness.Service {
			bridge, _ := r.ACPBridge(acpagent.Script{}, env)
			return bridge
		}},
	}
)

func eachAgent(t *testing.T, test func(*testing.T, agent)) {
	t.Helper()
	for _, a := range agents {
		t.Run(a.name, func(t *testing.T) { test(t, a) })
	}
}

// eachBinding runs a test with a client for each 1.0 interface, found as a
// stranger would find it: in the card.
func eachBinding(t *testing.T, service *harness.Service, test func(*testing.T, *a2aclient.Client)) {
	t.Helper()
	card := cardOf(t, service)
	for _, binding := range []a2a.TransportProtocol{a2a.TransportProtocolJSONRPC, a2a.TransportProtocolHTTPJSON, a2a.TransportProtocolGRPC} {
		t.Run(string(binding), func(t *testing.T) {
			only := map[a2a.TransportProtocol]a2aclient.FactoryOption{
				a2a.TransportProtocolJSONRPC:  a2aclient.WithJSONRPCTransport(nil),
				a2a.TransportProtocolHTTPJSON: a2aclient.WithRESTTransport(nil),
				a2a.TransportProtocolGRPC:     a2agrpc.WithGRPCTransport(grpc.WithTransportCredentials(insecure.NewCredentials())),
			}[binding]
			client, err := a2aclient.NewFromCard(harness.Context(t), card, a2aclient.WithDefaultsDisabled(), only, withToken(service))
			must(t, err)
			defer func() { _ = client.Destroy() }()
			test(t, client)
		})
	}
}

// withToken has a client send the service's token, if it has one, on any binding.
func withToken(service *harness.Service) a2aclient.FactoryOption {
	return a2aclient.WithCallInterceptors(&bearer{token: service.Token()})
}

type bearer struct {
	a2aclient.PassthroughInterceptor
	token string
}

func (b *bearer) Before(ctx context.Context, request *a2aclient.Request) (context.Context, any, error) {
	if b.token != "" {
		request.ServiceParams["Authorization"] = []string{"Bearer " + b.token}
	}
	return ctx, nil, nil
}

func TestTwoTurnCycle(t *testing.T) {
	eachAgent(t, func(t *testing.T, a agent) {
		eachBinding(t, a.start(harness.New(t), false, harness.Env{"GRPC_PORT": "0"}), func(t *testing.T, client *a2aclient.Client) {
			ctx := harness.Context(t)
			first, err := harness.Collect(client.SendStreamingMessage(ctx, harness.Message(" \n")))
			must(t, err)
			equal(t, first.Course(), "SUBMITTED INPUT_REQUIRED")

			reply := harness.Message("The tide comes in.")
			reply.Message.TaskID = first.TaskID
			second, err := harness.Collect(client.SendStreamingMessage(ctx, reply))
			must(t, err)
			equal(t, second.Course(), "WORKING artifact COMPLETED")

			task, err := client.GetTask(ctx, &a2a.GetTaskRequest{ID: first.TaskID})
			must(t, err)
			var said []string
			for _, message := range task.History {
				said = append(said, parts.MessageText(message))
			}
			equal(t, strings.Join(said, "|"), " \n|"+first.StatusText()+"|The tide comes in.")
			equal(t, task.Artifacts[0].Name, a.artifact)
			equal(t, len(parts.DataOf(task.Artifacts[0].Parts)), 1)

			result, err := client.SendMessage(ctx, harness.Message("And goes out.", harness.InContext(first.ContextID)))
			must(t, err)
			list := &a2a.ListTasksRequest{ContextID: first.ContextID, Status: a2a.TaskStateCompleted, PageSize: 1}
			for _, want := range []a2a.TaskID{result.TaskInfo().TaskID, first.TaskID} {
				page, err := client.ListTasks(ctx, list)
				must(t, err)
				equal(t, page.TotalSize, 2)
				equal(t, page.Tasks[0].ID, want)
				list.PageToken = page.NextPageToken
			}
			equal(t, list.PageToken, "")

			_, err = client.CancelTask(ctx, &a2a.CancelTaskRequest{ID: first.TaskID})
			equal(t, errors.Is(err, a2a.ErrTaskNotCancelable), true)
		})
	})
}

func TestCancelClosesSubscriptions(t *testing.T) {
	eachAgent(t, func(t *testing.T, a agent) {
		eachBinding(t, a.start(harness.New(t), true, harness.Env{"GRPC_PORT": "0"}), func(t *testing.T, client *a2aclient.Client) {
			ctx := harness.Context(t)
			running := harness.Message(hold)
			running.Config = &a2a.SendMessageConfig{ReturnImmediately: true}
			for _, req := range []*a2a.SendMessageRequest{running, harness.Message("")} {
				result, err := client.SendMessage(ctx, req)
				must(t, err)
				id := result.TaskInfo().TaskID
				var seen harness.Turn
				for event, err := range client.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{ID: id}) {
					must(t, err)
					if seen.Add(event); len(seen.Events) == 1 {
						task, err := client.CancelTask(ctx, &a2a.CancelTaskRequest{ID: id})
						must(t, err)
						equal(t, task.Status.State, a2a.TaskStateCanceled)
					}
				}
				equal(t, seen.State(), a2a.TaskStateCanceled)
			}
		})
	})
}

func TestSIGTERMSettlesStreams(t *testing.T) {
	eachAgent(t, func(t *testing.T, a agent) {
		service := a.start(harness.New(t), true, harness.Env{"GRPC_PORT": "0"})
		client := service.A2A()
		running := client.Begin(hold).UntilState(a2a.TaskStateWorking)

		// A gRPC subscriber to a parked task must not hold the exit up.
		parked := client.Send("").Want(a2a.TaskStateInputRequired)
		watcher, err := a2aclient.NewFromCard(harness.Context(t), cardOf(t, service), a2aclient.WithDefaultsDisabled(), withToken(service),
			a2agrpc.WithGRPCTransport(grpc.WithTransportCredentials(insecure.NewCredentials())))
		must(t, err)
		defer func() { _ = watcher.Destroy() }()
		var told error
		for _, told = range watcher.SubscribeToTask(harness.Context(t), &a2a.SubscribeToTaskRequest{ID: parked.TaskID}) {
			if told == nil {
				service.Stop()
			}
		}
		if told == nil || !strings.Contains(told.Error(), "shutting down") {
			t.Errorf("the subscriber was told %v", told)
		}
		if a.name == "acpbridge" {
			running.WantKept()
		} else {
			running.Finish().Want(a2a.TaskStateFailed, "shut")
		}
		if strings.Contains(service.Stderr(), "cut its remaining work short") {
			t.Errorf("the shutdown ran out of time:\n%s", service.Stderr())
		}
	})
}

func TestCardIsTruthful(t *testing.T) {
	eachAgent(t, func(t *testing.T, a agent) {
		service := a.start(harness.New(t), false, harness.Env{"AGENT_NAME": "Named", "A2A_TOKEN": "token"})
		card := cardOf(t, service)
		equal(t, card.Name, "Named")
		equal(t, card.SupportedInterfaces[0].URL, service.URL)
		equal(t, len(card.SecurityRequirements), 1)
		equal(t, card.Capabilities.PushNotifications, false)
		for _, way := range card.SupportedInterfaces {
			equal(t, way.ProtocolBinding != a2a.TransportProtocolGRPC, true)
		}

		turn := service.A2A().Send("Some words.").Want(a2a.TaskStateCompleted)
		for _, part := range turn.Artifact(a.artifact).Parts {
			for _, modes := range [][]string{card.DefaultOutputModes, card.Skills[0].OutputModes} {
				if !slices.Contains(modes, part.MediaType) {
					t.Errorf("a part is %q, and the card lists %q", part.MediaType, modes)
				}
			}
		}
	})
}

func cardOf(t *testing.T, service *harness.Service) *a2a.AgentCard {
	t.Helper()
	card, err := agentcard.DefaultResolver.Resolve(harness.Context(t), service.URL)
	must(t, err)
	return card
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}
