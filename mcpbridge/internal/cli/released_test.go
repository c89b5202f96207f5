package cli

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	fake "github.com/ambassy/ambassy/fakes/a2aagent"
	"github.com/ambassy/ambassy/mcpbridge/internal/settings"
	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/service"
)

// releasedState copies the STATE_DIR that mcpbridge at commit 612c1d0 wrote for
// the commands below. Only the records' date changes, since they last a day.
func releasedState(t *testing.T) string {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/released")); err != nil {
		t.Fatal(err)
	}
	files, _ := filepath.Glob(filepath.Join(dir, "mcpbridge/requests/*"))
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err == nil {
			now := time.Now().UTC().AppendFormat(nil, "2006-01-02T15")
			err = os.WriteFile(file, regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d`).ReplaceAll(content, now), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestStateOfTheReleasedProgramOpensWhole(t *testing.T) {
	finished := func(id a2a.TaskID) *a2a.Task {
		return &a2a.Task{
			ID: id, ContextID: "context-1", Status: a2a.TaskStatus{State: a2a.TaskStateCompleted},
			Artifacts: []*a2a.Artifact{{ID: "answer", Parts: a2a.ContentParts{parts.Text("of " + string(id))}}},
		}
	}
	u, agent := newUser(t, fake.Script{Tasks: []*a2a.Task{finished("task-1"), finished("task-2")}})
	u.environ = append(u.environ, "STATE_DIR="+releasedState(t))

	token, err := os.ReadFile("testdata/released/mcpbridge/token")
	if got := u.run(0, []string{"connect", "codex"}); err != nil || !strings.Contains(got, `"Bearer `+strings.TrimSpace(string(token))+`"`) {
		t.Errorf("the token is not the stored one (%v):\n%s", err, got)
	}

	notes := filepath.Join(t.TempDir(), "notes.md")
	if err := os.WriteFile(notes, []byte("# Notes"), 0o600); err != nil {
		t.Fatal(err)
	}
	u.prints("of task-1\n", 0, `ask --request-id shell --file `+notes+` --data {"n":9007199254740993} Review <this>`, "nothing was sent again")
	u.prints("", 1, "ask --request-id shell other", "already used")
	u.prints("of task-2\n", 0, "task --request-id ../tool", "context context-1")
	u.prints("", 1, "ask --request-id direct hello", "direct message")
	u.prints("", 5, "ask --request-id lost hello", "contact was lost before the agent named a task")
	answer := u.askOnStdio(`{"requestId":"../tool","contextId":"context-1","text":"é","data":{"n":1},"files":[{"name":"a.txt","content":"a"}]}`)
	if !strings.Contains(answer, "nothing was sent again") || !strings.Contains(answer, "of task-2") {
		t.Errorf("a2a_ask gives %s", answer)
	}
	if sent := agent.Requests(fake.Send); len(sent) > 0 {
		t.Errorf("the agent got %+v", sent)
	}
}

// askOnStdio returns the response to one call of a2a_ask.
func (u *user) askOnStdio(arguments string) string {
	stdin, requests := io.Pipe()
	responses, stdout := io.Pipe()
	var serving sync.WaitGroup
	defer serving.Wait()
	defer requests.Close()
	serving.Go(func() {
		defer stdin.Close()
		defer stdout.Close()
		run(func(def service.Definition[settings.Config]) int {
			return service.Run(u.t.Context(), def, service.Process{Args: []string{"stdio"}, Environ: u.environ, Stdin: stdin, Stdout: stdout})
		})
	})
	fmt.Fprintf(requests, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a2a_ask","arguments":%s}}`+"\n", arguments)
	response, _ := bufio.NewReader(responses).ReadString('\n')
	return response
}
