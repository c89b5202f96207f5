package parts_test

import (
	"bytes"
	"fmt"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/parts"
)

func Example() {
	type stats struct {
		Words int `json:"words"`
	}
	data, err := parts.Data(stats{Words: 2})
	if err != nil {
		panic(err)
	}
	task := a2a.TaskInfo{TaskID: "task", ContextID: "context"}

	var answer parts.Gatherer
	answer.Add(a2a.NewArtifactUpdateEvent(task, "answer", parts.Text("Hello, ")))
	answer.Add(a2a.NewArtifactUpdateEvent(task, "answer", parts.Text("world"), data))

	whole := answer.Artifact("answer").Parts
	var read stats
	err = parts.DecodeData(whole, &read)
	fmt.Println(len(whole), parts.TextOf(whole), read.Words, err)
	// Output: 2 Hello, world 2 <nil>
}

func ExampleSplit() {
	patch := bytes.Repeat([]byte("+line\n"), 500_000)
	update := a2a.NewArtifactEvent(a2a.TaskInfo{TaskID: "task"}, parts.File("changes.patch", "text/x-diff", patch))

	var received parts.Gatherer
	events := parts.Split(update, 1<<20)
	for _, event := range events {
		received.Add(event)
	}
	files := parts.FilesOf(received.Artifacts()[0].Parts)
	fmt.Println(len(events), "events,", len(files), "file, intact:", bytes.Equal(files[0].Raw(), patch))
	// Output: 4 events, 1 file, intact: true
}
