package taskstore_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/taskstore"
)

func Example() {
	ctx := context.Background()
	store := taskstore.NewMemory(taskstore.Limits{MaxTasks: 100})

	status := a2a.TaskStatus{State: a2a.TaskStateWorking, Timestamp: new(time.Now())}
	if err := store.Create(ctx, "alice", &a2a.Task{ID: "t1", ContextID: "c1", Status: status}); err != nil {
		log.Fatal(err)
	}
	for _, text := range []string{"Hello, ", "world"} {
		chunk := &a2a.Artifact{ID: "answer", Parts: a2a.ContentParts{parts.Text(text)}}
		if err := store.Apply(ctx, "alice", "t1", taskstore.Update{Artifact: chunk, Append: true}); err != nil {
			log.Fatal(err)
		}
	}

	task, err := store.Get(ctx, "alice", "t1", taskstore.View{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(task.Artifacts[0].Parts[0].Text())

	_, err = store.Get(ctx, "bob", "t1", taskstore.View{})
	fmt.Println(err)
	// Output:
	// Hello, world
	// no such task
}
