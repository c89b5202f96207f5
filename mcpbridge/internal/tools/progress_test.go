package tools

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/go-cmp/cmp"

	"github.com/ambassy/ambassy/mcpbridge/internal/relay"
	"github.com/ambassy/ambassy/mcpbridge/internal/result"
	"github.com/ambassy/ambassy/shared/parts"
)

func TestProgressIsThrottledAndHasAHeartbeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got []string
		began := time.Now()
		p := &progress{heartbeat: 20 * time.Second, send: func(count int, message string) {
			got = append(got, fmt.Sprintf("%v #%d %s", time.Since(began), count, message))
		}}
		update := relay.Update{IDs: result.IDs{Agent: "a"}, State: a2a.TaskStateWorking}

		p.watch(update)
		time.Sleep(time.Minute) // no ids yet, so not even a heartbeat
		update.TaskID, update.ContextID = "t", "c"
		p.watch(update)
		for i := range 1000 {
			chunk := update
			chunk.Artifact, chunk.Append = &a2a.Artifact{Parts: a2a.ContentParts{parts.Text("xy")}}, true
			chunk.Status = fmt.Sprint("step ", i)
			p.watch(chunk)
		}
		time.Sleep(45 * time.Second)
		p.stop()
		time.Sleep(time.Hour)

		const ids = "agent: a, taskId: t, contextId: c, state: TASK_STATE_WORKING"
		want := []string{
			"1m0s #1 " + ids,
			"1m0.25s #2 step 999\n" + strings.Repeat("xy", maxProgressBytes/2),
			"1m20.25s #3 " + ids,
			"1m40.25s #4 " + ids,
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	})
}

// Clients put progress on a terminal as it is.
func TestProgressCannotSteerATerminal(t *testing.T) {
	var got string
	p := &progress{heartbeat: time.Hour, send: func(_ int, message string) { got = message }}
	defer p.stop()
	p.watch(relay.Update{IDs: result.IDs{Agent: "a", TaskID: "t\nx", ContextID: "c"}, Status: "\x1b[2Jone\ntwo"})
	if want := `agent: a, taskId: t\nx, contextId: c` + "\n" + `\x1b[2Jone` + "\ntwo"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
