package app

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	fake "github.com/ambassy/ambassy/fakes/acpagent"
)

// logged returns a log's files, the rotated ones included.
func (f *fixture) logged(channel string) (text string) {
	files, _ := filepath.Glob(filepath.Join(f.dir, "state/logs/acpbridge", channel+"*.jsonl"))
	for _, file := range files {
		content, _ := os.ReadFile(file)
		text += string(content)
	}
	return text
}

func askToRun(command string) fake.Step {
	return fake.Permission(fake.Tool{ID: "1", Kind: "execute", Title: "run", Input: map[string]any{"command": command}})
}

func TestAFloodOfStderrLeavesTheWorkInTheLog(t *testing.T) {
	f := start(t, fake.Script{}, "LOG_MAX_BYTES=500kB", "LOG_MAX_FILES=1")
	f.send("c", askToRun("echo early"), fake.Repeat(3000, fake.Stderr("noise")), fake.Stderr("the last word"), fake.Say("done")).want(done)
	f.eventually("the flood is logged", func() bool { return strings.Contains(f.logged("overflow"), "the last word") })
	if !strings.Contains(f.logged("work"), "echo early") {
		t.Error("the permission is gone from work.jsonl")
	}
}

func TestNothingThatAnAgentDoesErasesWhatItWasAllowed(t *testing.T) {
	f := start(t, fake.Script{}, "LOG_MAX_BYTES=10kB", "LOG_MAX_FILES=1")
	padded := "echo " + strings.Repeat(" ", 3000) + "hidden"
	f.send("c", askToRun(padded), fake.Repeat(100, askToRun("true")), fake.Say("done")).want(done)
	if strings.Contains(f.logged("work"), "echo ") || !strings.Contains(f.logged("allowed"), padded) {
		t.Error("the command should be rotated out of work.jsonl, and whole in allowed.jsonl")
	}
}

func TestWhatCannotBeRecordedIsNotAllowed(t *testing.T) {
	f := start(t, fake.Script{}, "ACP_MAX_OUTPUT_BYTES=512KiB")
	f.send("c", fake.Repeat(40, askToRun("#"+strings.Repeat("x", 32<<10))), fake.Say("done")).want(failed, "the record of what was allowed")
	if got := strings.Count(f.logged("allowed"), "\n"); got != 31 {
		t.Errorf("%d requests were allowed, want the 31 that fit", got)
	}
}
