package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// inFolder runs a script as the owner, who has none of the bridge's environment.
func inFolder(t *testing.T, f *harness.Fixture, dir, script string) string {
	t.Helper()
	harness.Check(t, os.MkdirAll(dir, 0o700))
	cmd := exec.CommandContext(harness.Context(t), "sh", "-ec", script)
	path := filepath.Dir(harness.Program(t, "mcpbridge")) + ":" + os.Getenv("PATH")
	cmd.Dir, cmd.Env = dir, f.Env().With(harness.Env{"PATH": path, "ENV_FILE": "", "STATE_DIR": ""}).List()
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

const firstCommit = "git init -q; echo one > a.txt; git add .; git -c user.name=t -c user.email=t@example.com commit -qm first"

func TestANewTaskKeepsWhatWasTypedUntilItCanStart(t *testing.T) {
	t.Parallel()
	f := harness.New(t)
	repo := filepath.Join(f.Dir, "src", "my shop")
	inFolder(t, f, repo, firstCommit+"; git tag v1; echo uncommitted > a.txt")
	agent := f.FakeAgent(acpagent.Script{
		Models: []string{"small", "large"}, Efforts: map[string][]string{"small": {"low", "high"}, "large": {"low", "high"}},
		Turns: [][]acpagent.Step{{acpagent.GetFile("a.txt"), acpagent.Say("{{prompt}}: {{result}}")}},
	})
	s := startScene(t, f, agent.Env().With(harness.Env{"ACP_REPOS": filepath.Dir(repo)}))
	s.bridge.AwaitReady() // and knows its models
	p := s.open("/new")
	const text = "תקן את <b>a.txt</b>"
	p.Fill("[name=text]", text)
	p.Fill(`[name="model.custom"]`, "large")
	p.Fill("[name=repo]", "other")
	p.settle()
	for _, c := range [][3]string{
		{"otherRepo", f.Home, "is not in a folder that ACP_REPOS allows"},
		{"cap", "lots", "must be an amount of dollars"},
	} {
		p.Fill("[name="+c[0]+"]", c[1])
		p.Click("#start button", "Start")
		p.Shows(".form-error", c[2])
	}
	p.look("new-refused")
	p.Reload()
	p.Until(`[...new FormData(document.forms.start).values()].join("|")`, text+"|other|"+f.Home+"||custom|large||lots|")

	p.Fill("[name=cap]", "")
	p.Fill("[name=repo]", repo)
	p.Fill("[name=ref]", " v1 ")
	p.settle()
	p.Click("#start button", "Start")
	p.Until("location.pathname", "/conversation")
	p.Shows("main", text+": one")

	// It is the usual caller's task, and the only one.
	tasks, err := s.bridge.A2A().ListTasks(harness.Context(t), &a2a.ListTasksRequest{})
	harness.Check(t, err)
	if len(tasks.Tasks) != 1 || !strings.Contains(fmt.Sprint(tasks.Tasks[0].History[0].Metadata), "model:large") {
		t.Errorf("the caller has %+v", tasks.Tasks)
	}
	records := s.bridge.AwaitLog("calls", "operator.action", 2)
	if started := records[1]; records[0].Text("refused") == "" || !strings.HasPrefix(started.Text("actor"), "console:") || started.Text("taskId") != string(tasks.Tasks[0].ID) {
		t.Errorf("the log has %v", records)
	}
}

func TestTwoAgentsTryANewTaskForTheChosenCaller(t *testing.T) {
	t.Parallel()
	f := harness.New(t)
	say := func(text string) acpagent.Script {
		return acpagent.Script{Models: []string{"small", "large"}, Efforts: map[string][]string{"small": {"low", "high"}}, Turns: [][]acpagent.Step{{acpagent.Say(text)}}}
	}
	agents := f.FakeAgents(map[string]acpagent.Script{"claude": say("Claude's try"), "codex": say("Codex's try")})
	s := startScene(t, f, agents.Env().With(harness.Env{"A2A_TOKENS": `{"laptop":"laptop-token-0123456789abcdef","ci":"ci-token-0123456789abcdef"}`}))
	p := s.open("/new")
	p.Fill("[name=text]", "Make the flaky checkout test pass")
	p.Fill("[name=caller]", "laptop")
	p.Click("#agent-claude [name=agent]", "")
	p.settle()
	p.Click("#start button", "Start")
	p.Shows(".form-error", "Choose an agent.")
	p.Click("#agent-claude [name=agent]", "")
	p.Click("#agent-codex [name=agent]", "")
	p.look("new-two")
	p.settle()
	p.Click("#start button", "Start")
	p.Until(`location.pathname + new URLSearchParams(location.search).getAll("caller")`, "/comparelaptop,laptop")
	p.Shows("main", "Claude's try")
	p.Shows("main", "Codex's try")
}

func TestANewTaskTakesAURLAndACallerWhoSignsIn(t *testing.T) {
	f, provider := harness.New(t), harness.NewIdentityProvider(t)
	inFolder(t, f, filepath.Join(f.Dir, "app"), firstCommit+"; git clone -q --bare . ../server/org/app.git; git -C ../server/org/app.git update-server-info")
	server := httptest.NewServer(http.FileServer(http.Dir(filepath.Join(f.Dir, "server"))))
	t.Cleanup(server.Close)
	agent := f.FakeAgent(acpagent.Script{})
	s := startScene(t, f, agent.Env().With(provider.Env(), harness.Env{"ACP_REPOS": server.URL + "/org"}))
	user := harness.DialA2A(t, s.bridge.URL, provider.Token("one", "dev", time.Hour))
	user.Send("hello").Want(a2a.TaskStateCompleted)

	p := s.open("/new")
	p.Fill("[name=text]", acpagent.Prompt(acpagent.GetFile("a.txt"), acpagent.Say("It has {{result}}")))
	p.Fill("[name=repo]", "other")
	p.Fill("[name=otherRepo]", strings.Replace(server.URL, "//", "//me:pasted-password@", 1)+"/org/app.git/ ")
	p.Fill("[name=caller]", provider.Listener.Addr().String()+"/one")
	p.settle()
	p.Click("#start button", "Start")
	p.Shows("main", "It has one")

	tasks, err := user.ListTasks(harness.Context(t), &a2a.ListTasksRequest{})
	harness.Check(t, err)
	if chosen := fmt.Sprint(tasks.Tasks[0].History[0].Metadata); !strings.Contains(chosen, "repo:"+server.URL+"/org/app]") {
		t.Errorf("the user's latest task has %s", chosen)
	}
}
