package durable_test

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

const diskBytes = 16 << 20

// fill takes what room is left, as some other program might.
func fill(t *testing.T, disk string) (free func()) {
	path := filepath.Join(disk, "filler")
	if err := os.WriteFile(path, make([]byte, diskBytes), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	return func() { must(t, os.Remove(path)) }
}

func TestAFullDiskFailsTheTaskClearlyAndDamagesNothing(t *testing.T) {
	disk := harness.SmallDisk(t, diskBytes)
	if disk == "" {
		return
	}
	r := harness.New(t)
	bridge, agent := r.ACPBridge(acpagent.Script{}, harness.Env{"STATE_DIR": disk})
	client := bridge.A2A()
	earlier := client.Send("earlier").Want(completed)
	turn := client.Begin(acpagent.Prompt(acpagent.Say("saved"), acpagent.Wait("full"), acpagent.Oversize(4<<20))).UntilAnswer("saved")
	client.Get(turn.TaskID)

	free := fill(t, disk)
	agent.Open("full")
	turn.Finish().Want(a2a.TaskStateFailed, "STATE_DIR has no room")
	if status, _ := bridge.Get("/readyz"); status != http.StatusServiceUnavailable {
		t.Errorf("/readyz on a full disk = %d", status)
	}
	_, err := client.SendMessage(harness.Context(t), harness.Message(strings.Repeat("x", 4<<20)))
	if err == nil || !strings.Contains(err.Error(), "no room") {
		t.Errorf("a new message on a full disk: %v", err)
	}

	// A bridge that starts on the full disk still shows its tasks. Starting checks the whole database.
	crash(bridge)
	client = bridge.A2A()
	equal(t, "the earlier task", client.Get(earlier.TaskID).Want(completed).Artifacts(), earlier.Artifacts())
	if answer := client.Get(turn.TaskID).Want(a2a.TaskStateFailed, "no room").Answer(); !strings.HasPrefix(answer, "saved") {
		t.Errorf("the failed task's output is %.20q", answer)
	}

	free()
	bridge.AwaitReady()
	equal(t, "the session once there is room", client.Send("again", harness.InContext(turn.ContextID)).Want(completed).Session(), "resumed")
}

// The files are gathered when the turn stops, but its task can no longer take them.
func TestFilesThatAFullDiskKeptFromOneTaskComeWithTheNext(t *testing.T) {
	disk := harness.SmallDisk(t, diskBytes)
	if disk == "" {
		return
	}
	bridge, agent := harness.New(t).ACPBridge(acpagent.Script{}, harness.Env{"STATE_DIR": disk})
	client := bridge.A2A()
	turn := client.Begin(acpagent.Prompt(acpagent.PutFile("work.txt", "done"), acpagent.Say("saved"), acpagent.Wait("full"), acpagent.Oversize(4<<20))).UntilAnswer("saved")
	free := fill(t, disk)
	agent.Open("full")
	turn.Finish().Want(a2a.TaskStateFailed, "no room")
	free()
	bridge.AwaitReady()

	next := client.Send("go on", harness.InContext(turn.ContextID)).Want(completed)
	if files := next.Artifact("files"); files == nil || files.Parts[0].Filename != "work.txt" {
		t.Fatalf("the next task's files are %v", files)
	}
	if again := client.Send("and on", harness.InContext(turn.ContextID)).Want(completed); len(again.Artifacts()) != 1 {
		t.Error("the file came back twice")
	}
}
