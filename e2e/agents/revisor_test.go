package agents

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/shared/parts"
)

func TestRevisorCounts(t *testing.T) {
	client := harness.New(t).Revisor().A2A()
	turn := client.Send("Café au lait? CAFÉ! Привет, мир.").Want(a2a.TaskStateCompleted)
	equal(t, turn.Course(), "SUBMITTED WORKING artifact COMPLETED")
	equal(t, len(turn.Progress("")), 2)

	content := turn.Artifact("text-stats").Parts
	equal(t, parts.TextOf(content), "The text has 32 characters, 6 words and 3 sentences.")
	data, err := json.Marshal(parts.DataOf(content))
	must(t, err)
	equal(t, string(data), `[{"averageWordLength":3.83,"characters":32,"sentences":3,`+
		`"topWords":[{"count":2,"word":"café"},{"count":1,"word":"lait"},{"count":1,"word":"привет"}],"words":6}]`)

	_, err = client.SendMessage(harness.Context(t), harness.Message("", harness.WithParts(parts.File("a.png", "image/png", []byte{1}))))
	equal(t, errors.Is(err, a2a.ErrUnsupportedContentType), true)
}

func TestRevisorLogsEachTurn(t *testing.T) {
	revisor := harness.New(t).Revisor(twoCallers)
	client, here := harness.DialA2A(t, revisor.URL, "her-token"), harness.InContext("here")
	answered := client.Send("", here)
	client.Send("Private words.", harness.ReplyTo(answered)).Want(a2a.TaskStateCompleted)
	dropped := client.Send("", here)
	client.Cancel(dropped.TaskID)
	refused := client.Send("", here, harness.WithParts(a2a.NewFileURLPart("https://example.com/a.txt", "text/plain"))).Want(a2a.TaskStateRejected)

	events := map[a2a.TaskID]string{}
	for _, record := range revisor.Log("calls") {
		events[a2a.TaskID(record.Text("taskId"))] += record.Text("event") + " "
		equal(t, record.Text("contextId")+" "+record.Text("caller"), "here alice")
		line, err := json.Marshal(record)
		must(t, err)
		equal(t, strings.Contains(string(line), "Private"), false)
	}
	equal(t, events[answered.TaskID], "task.start task.input_required task.start task.finish ")
	equal(t, events[dropped.TaskID], "task.start task.input_required task.cancel ")
	equal(t, events[refused.TaskID], "task.start task.failed ")
}
