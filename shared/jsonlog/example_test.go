package jsonlog_test

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/ambassy/ambassy/shared/jsonlog"
)

func Example() {
	dir, err := os.MkdirTemp("", "logs")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	logs := jsonlog.Open(jsonlog.Options{Dir: dir, Service: "greeter", Report: func(err error) { log.Print(err) }})
	defer logs.Close()
	calls := logs.Channel("calls")
	calls.Info().Str("taskId", "t1").Msg("task.start")

	line, _ := os.ReadFile(filepath.Join(logs.Dir(), "calls.jsonl"))
	var record struct{ Event, TaskID string }
	_ = json.Unmarshal(line, &record)
	fmt.Println(record.Event, record.TaskID)
	// Output: task.start t1
}
