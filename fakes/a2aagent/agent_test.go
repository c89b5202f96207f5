package a2aagent_test

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	grpcv0 "github.com/a2aproject/a2a-go/v2/a2agrpc/v0"
	grpcv1 "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	fake "github.com/ambassy/ambassy/fakes/a2aagent"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// connect finds the agent as a stock client does: by its card.
func connect(t *testing.T, agent *fake.Agent) *a2aclient.Client {
	t.Helper()
	web := &http.Client{Transport: &http.Transport{}}
	t.Cleanup(web.CloseIdleConnections)
	resolver := agentcard.Resolver{Client: web, CardParser: a2av0.NewAgentCardParser()}
	card, err := resolver.Resolve(bounded(t), agent.CardURL)
	if err != nil {
		t.Fatal(err)
	}
	plain := grpc.WithTransportCredentials(insecure.NewCredentials())
	client, err := a2aclient.NewFromCard(bounded(t), card,
		a2aclient.WithJSONRPCTransport(web), a2aclient.WithRESTTransport(web), grpcv1.WithGRPCTransport(plain),
		a2av0.WithJSONRPCTransport(a2av0.JSONRPCTransportConfig{Client: web}),
		a2av0.WithRESTTransport(a2av0.RESTTransportConfig{Client: web}), grpcv0.WithGRPCTransport(plain))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Destroy() })
	return client
}

func message(text string) *a2a.SendMessageRequest {
	return &a2a.SendMessageRequest{Message: a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(text))}
}

func textOf(parts a2a.ContentParts) string {
	var text strings.Builder
	for _, part := range parts {
		text.WriteString(part.Text())
	}
	return text.String()
}

// describe puts an event in a few words, so that a stream compares as one line.
func describe(event a2a.Event) string {
	short := func(state a2a.TaskState) string { return strings.TrimPrefix(string(state), "TASK_STATE_") }
	switch event := event.(type) {
	case *a2a.Task:
		words := []string{"task", short(event.Status.State)}
		for _, artifact := range event.Artifacts {
			words = append(words, fmt.Sprintf("%s=%s", artifact.ID, textOf(artifact.Parts)))
		}
		return strings.Join(words, " ")
	case *a2a.TaskStatusUpdateEvent:
		return short(event.Status.State)
	case *a2a.TaskArtifactUpdateEvent:
		if event.Append {
			return fmt.Sprintf("%s+=%s", event.Artifact.ID, textOf(event.Artifact.Parts))
		}
		return fmt.Sprintf("%s=%s", event.Artifact.ID, textOf(event.Artifact.Parts))
	case *a2a.Message:
		return "message " + textOf(event.Parts)
	}
	return fmt.Sprintf("%T", event)
}

func wantStream(t *testing.T, stream iter.Seq2[a2a.Event, error], want string) {
	t.Helper()
	var seen []string
	var failure error
	for event, err := range stream {
		if failure = err; err != nil {
			seen = append(seen, "error")
			break
		}
		seen = append(seen, describe(event))
	}
	if got := strings.Join(seen, ", "); got != want {
		t.Fatalf("stream (error: %v)\n got %s\nwant %s", failure, got, want)
	}
}

func everyWire(t *testing.T, script fake.Script, test func(*testing.T, *fake.Agent, *a2aclient.Client)) {
	for _, version := range []a2a.ProtocolVersion{"1.0", "0.3"} {
		for _, transport := range []a2a.TransportProtocol{a2a.TransportProtocolJSONRPC, a2a.TransportProtocolHTTPJSON, a2a.TransportProtocolGRPC} {
			t.Run(fmt.Sprintf("%s %s", version, transport), func(t *testing.T) {
				script.Version, script.Transports = version, []a2a.TransportProtocol{transport}
				agent := fake.New(t, script)
				test(t, agent, connect(t, agent))
				if got := agent.Requests(fake.Send)[0].Transport; got != transport {
					t.Errorf("the send was recorded as %s", got)
				}
			})
		}
	}
}

func TestUnscriptedAgentWalksTheTwoTurnCycle(t *testing.T) {
	everyWire(t, fake.Script{Prefix: "agents/one/"}, func(t *testing.T, _ *fake.Agent, client *a2aclient.Client) {
		ctx := bounded(t)
		wantStream(t, client.SendStreamingMessage(ctx, message(" ")), "task SUBMITTED, INPUT_REQUIRED")
		reply := message("hello")
		reply.Message.TaskID = "task-1"
		wantStream(t, client.SendStreamingMessage(ctx, reply), "WORKING, echo=hello, COMPLETED")

		task, err := client.GetTask(ctx, &a2a.GetTaskRequest{ID: "task-1"})
		if err != nil || describe(task) != "task COMPLETED echo=hello" || len(task.History) != 3 {
			t.Fatalf("stored task = %+v, %v; want the echo, both turns and the question", task, err)
		}
		if _, err := client.GetTask(ctx, &a2a.GetTaskRequest{ID: "other"}); err == nil || !strings.Contains(err.Error(), "task not found") {
			t.Errorf("reading an unknown task: %v", err)
		}
	})
}

// The events before a cut must all arrive, and the work must go on without the caller.
func TestTaskOutlivesACutStream(t *testing.T) {
	script := fake.Script{OnSend: fake.Always(
		fake.Task(), fake.Artifact("a", "one"), fake.Cut(), fake.Append("a", "two"), fake.Open("half"),
		fake.Wait("rest"), fake.Append("a", "three"), fake.Completed(),
	)}
	everyWire(t, script, func(t *testing.T, agent *fake.Agent, client *a2aclient.Client) {
		ctx := bounded(t)
		wantStream(t, client.SendStreamingMessage(ctx, message("go")), "task SUBMITTED, a=one, error")
		if err := agent.Opened(ctx, "half"); err != nil {
			t.Fatal(err)
		}
		stream := client.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{ID: "task-1"})
		wantStream(t, afterEach(stream, func() { agent.Open("rest") }), "task SUBMITTED a=onetwo, a+=three, COMPLETED")
	})
}

func TestCancelEndsTheSendersStreamAndItsScript(t *testing.T) {
	script := fake.Script{OnSend: fake.Always(fake.Task(), fake.Stall(), fake.Completed())}
	everyWire(t, script, func(t *testing.T, agent *fake.Agent, client *a2aclient.Client) {
		ctx := bounded(t)
		stream := afterEach(client.SendStreamingMessage(ctx, message("go")), func() {
			if len(agent.Requests(fake.Cancel)) == 0 {
				if _, err := client.CancelTask(ctx, &a2a.CancelTaskRequest{ID: "task-1"}); err != nil {
					t.Error(err)
				}
			}
		})
		wantStream(t, stream, "task SUBMITTED, CANCELED")
		agent.Close()
		if got := describe(agent.Task("task-1")); got != "task CANCELED" {
			t.Errorf("afterwards: %s", got)
		}
	})
}

func TestTokenIsRequiredAndRecorded(t *testing.T) {
	everyWire(t, fake.Script{Token: "secret"}, func(t *testing.T, agent *fake.Agent, client *a2aclient.Client) {
		if _, err := client.SendMessage(bounded(t), message("hi")); err == nil || len(agent.Requests("")) != 1 {
			t.Fatalf("without the token: %v, with %d refusals recorded", err, len(agent.Requests("")))
		}
		ctx := a2aclient.AttachServiceParams(bounded(t), a2aclient.ServiceParams{"authorization": {"Bearer secret"}})
		if _, err := client.SendMessage(ctx, message("hi")); err != nil {
			t.Fatal(err)
		}
		if got := agent.Requests(fake.Send)[0]; got.Header.Get("Authorization") != "Bearer secret" || got.Text() != "hi" {
			t.Errorf("recorded %+v", got)
		}
	})
}

func afterEach(stream iter.Seq2[a2a.Event, error], then func()) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		for event, err := range stream {
			if !yield(event, err) {
				return
			}
			then()
		}
	}
}
