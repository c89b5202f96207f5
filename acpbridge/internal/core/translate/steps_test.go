package translate

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	acp "github.com/coder/acp-go-sdk"
)

func feed(t *testing.T, task *Task, format string, args ...any) {
	t.Helper()
	var update acp.SessionUpdate
	if err := json.Unmarshal(fmt.Appendf(nil, format, args...), &update); err != nil {
		t.Fatal(err)
	}
	task.Update(update)
}

func TestACommandIsCompletedOnlyWithExitCodeZero(t *testing.T) {
	shown := func(text string) string {
		return fmt.Sprintf(`"status":"completed","content":[{"type":"content","content":{"type":"text","text":%q}}]`, text)
	}
	for ending, want := range map[string]string{
		`"status":"completed","_meta":{"terminal_exit":{"exit_code":0}}`:    "completed 0",
		`"status":"failed","_meta":{"terminal_exit":{"exit_code":2}}`:       "failed 2",
		`"status":"completed","_meta":{"terminal_exit":{"exit_code":null}}`: "unknown",
		`"status":"completed","_meta":{"terminal_exit":{"exit_code":"1"}}`:  "unknown",
		`"status":"failed","rawOutput":{"exit_code":1}`:                     "failed 1",
		`"status":"completed","rawOutput":{"metadata":{"exit":0}}`:          "completed 0",
		`"status":"completed","rawOutput":{"metadata":{"exit":127}}`:        "failed 127",
		`"status":"completed","rawOutput":{"metadata":{"exit":null}}`:       "unknown",
		`"status":"completed","rawOutput":{"metadata":{"exit":"killed"}}`:   "unknown",
		`"status":"completed"`:   "unknown",
		`"status":"failed"`:      "failed",
		`"status":"in_progress"`: "unfinished",

		shown("Output: ok\nProcess Group PGID: 7"):                                        "completed 0",
		shown("Output: FAIL\nExit Code: 1\nBackground PIDs: 8, 9\nProcess Group PGID: 7"): "failed 1",
		shown("Output: x\nProcess Group PGID: 1\nExit Code: 3\nProcess Group PGID: 7"):    "failed 3",
		shown("Output: (empty)\nSignal: 9\nProcess Group PGID: 7"):                        "unknown",
		shown("Command moved to background (PID: 7)."):                                    "unknown",
	} {
		task := New(a2a.TaskInfo{}, false)
		task.BeginTurn(1 << 20)
		feed(t, task, `{"sessionUpdate":"tool_call","toolCallId":"a","title":"make","kind":"execute"}`)
		feed(t, task, `{"sessionUpdate":"tool_call_update","toolCallId":"a",%s}`, ending)
		step := task.Steps()[0]
		got := string(step.Status)
		if step.ExitCode != nil {
			got += fmt.Sprint(" ", *step.ExitCode)
		}
		if _, failed := task.ToolCalls(); got != want || (failed == 1) != (step.Status == StepFailed) {
			t.Errorf("%s: got %q and %d failed calls, want %q", ending, got, failed, want)
		}
	}
}

func TestTheLastCommandsStayAmongTheSteps(t *testing.T) {
	task := New(a2a.TaskInfo{}, false)
	task.BeginTurn(1 << 20)
	for i := range 30 {
		kind := map[bool]string{true: "execute", false: "read"}[i < 8]
		feed(t, task, `{"sessionUpdate":"tool_call","toolCallId":"%d","title":"%[1]d %s","kind":%q}`, i, strings.Repeat("x", 1000), kind)
	}
	var got []string
	for _, step := range task.Steps() {
		if got = append(got, strings.Fields(step.Title)[0]); len(step.Title) > maxTitleBytes {
			t.Errorf("a title has %d bytes", len(step.Title))
		}
	}
	if want := "3 4 5 6 7 25 26 27 28 29"; strings.Join(got, " ") != want {
		t.Errorf("the steps are %v, want %s", got, want)
	}
}
