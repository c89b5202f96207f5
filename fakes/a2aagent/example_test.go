package a2aagent_test

import (
	"context"
	"fmt"
	"log"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"

	"github.com/ambassy/ambassy/fakes/a2aagent"
)

// A client loses its stream half way, and finds the finished task by reading it.
func Example() {
	agent, err := a2aagent.Start(a2aagent.Script{OnSend: a2aagent.Always(
		a2aagent.Task(), a2aagent.Artifact("answer", "Hello, "), a2aagent.Cut(),
		a2aagent.Append("answer", "world"), a2aagent.Completed(), a2aagent.Open("finished"),
	)})
	check(err)
	defer agent.Close()

	ctx := context.Background()
	client, err := a2aclient.NewFromEndpoints(ctx, []*a2a.AgentInterface{a2a.NewAgentInterface(agent.URL, a2a.TransportProtocolJSONRPC)})
	check(err)
	request := &a2a.SendMessageRequest{Message: a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart("Greet me"))}
	for event, err := range client.SendStreamingMessage(ctx, request) {
		fmt.Printf("%T, broken: %v\n", event, err != nil)
	}

	check(agent.Opened(ctx, "finished"))
	task, err := client.GetTask(ctx, &a2a.GetTaskRequest{ID: "task-1"})
	check(err)
	fmt.Println(task.Status.State, len(task.Artifacts[0].Parts), "parts, for:", agent.Requests(a2aagent.Send)[0].Text())
	// Output:
	// *a2a.Task, broken: false
	// *a2a.TaskArtifactUpdateEvent, broken: false
	// <nil>, broken: true
	// TASK_STATE_COMPLETED 2 parts, for: Greet me
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
