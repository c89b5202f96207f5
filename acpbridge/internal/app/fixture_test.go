package app

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"go.uber.org/goleak"

	"github.com/ambassy/ambassy/acpbridge/internal/confine/keeper"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/settings"
	fake "github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/shared/service"
)

// The tests of this package run the whole bridge in their own process, where the
// race detector and goleak see it, against the scripted agent as a real child.
func TestMain(m *testing.M) {
	fake.RunIfAsked()
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("gopkg.in/natefinch/lumberjack%2ev2.(*Logger).millRun"))
}

// patience only has to tell a hang from an overloaded machine.
const patience = 2 * time.Minute

const (
	working  = a2a.TaskStateWorking
	parked   = a2a.TaskStateInputRequired
	done     = a2a.TaskStateCompleted
	canceled = a2a.TaskStateCanceled
	failed   = a2a.TaskStateFailed
	rejected = a2a.TaskStateRejected
)

// fixture is a running bridge, its agent and a client.
type fixture struct {
	t     *testing.T
	ctx   context.Context
	agent *fake.Agent
	dir   string
	env   []string

	bridge  *bridge
	url     string
	web     *http.Client
	client  *a2aclient.Client
	stderr  *keeper.Tail
	signals chan os.Signal
	exited  chan int
}

// start returns once the start-up probe has come and gone, so the agent's first
// start is behind it. Settings are NAME=value.
func start(t *testing.T, script fake.Script, env ...string) *fixture {
	t.Helper()
	f := startBridge(t, script, env...)
	f.awaitLog("adapter.exit", 1)
	return f
}

func startBridge(t *testing.T, script fake.Script, env ...string) *fixture {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	f := &fixture{t: t, ctx: ctx, agent: fake.New(t, script), dir: t.TempDir()}
	f.env = append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + f.dir, "STATE_DIR=" + filepath.Join(f.dir, "state"), "PORT=0", "A2A_TOKEN=none",
		"ACP_AGENT=custom", "ACP_MODE=default", "ACP_COMMAND=" + f.agent.Command(), "ACP_CONFINE=off", "ACP_WARM=0", "ACP_LATE_TEXT_MS=0",
		"ACP_PASS_ENV=GORACE,GOCOVERDIR", "GORACE=atexit_sleep_ms=0", "GOCOVERDIR=" + f.dir, "LOG_MAX_BYTES=1GB",
	}, env...)
	t.Cleanup(func() {
		f.stop()
		if t.Failed() {
			t.Logf("the bridge said:\n%s", f.stderr)
		}
	})
	f.run()
	return f
}

func (f *fixture) run() {
	f.t.Helper()
	f.stderr, f.signals, f.exited = keeper.NewTail(1<<20), make(chan os.Signal, 2), make(chan int, 1)
	definition := service.Definition[settings.Config]{
		Name: "acpbridge", ReadyURL: (*settings.Config).ReadyURL,
		Serve: func(ctx context.Context, rt *service.Runtime, cfg *settings.Config) error {
			f.bridge = &bridge{rt: rt, cfg: cfg, heartbeat: 100 * time.Millisecond}
			return f.bridge.run(ctx)
		},
	}
	go func() {
		f.exited <- service.Run(context.Background(), definition, service.Process{Environ: f.env, Stderr: f.stderr, Signals: f.signals})
	}()
	f.eventually("the bridge listens", func() bool {
		match := regexp.MustCompile(`listening on (\S+)`).FindStringSubmatch(f.stderr.String())
		if match != nil {
			f.url = match[1]
		}
		return match != nil || len(f.exited) > 0
	})
	f.web = &http.Client{Transport: &http.Transport{}}
	var err error
	f.client, err = a2aclient.NewFromEndpoints(f.ctx, []*a2a.AgentInterface{a2a.NewAgentInterface(f.url, a2a.TransportProtocolJSONRPC)},
		a2aclient.WithJSONRPCTransport(f.web))
	f.must(err)
}

// stop shuts the bridge down, and requires that no process of the agent's is left.
func (f *fixture) stop() {
	f.t.Helper()
	if f.exited == nil {
		return
	}
	f.web.CloseIdleConnections()
	f.signals <- syscall.SIGTERM
	f.awaitExit()
}

func (f *fixture) awaitExit() {
	f.t.Helper()
	select {
	case code := <-f.exited:
		if code != 0 {
			f.t.Errorf("the bridge exited with %d", code)
		}
	case <-time.After(patience):
		f.t.Error("the bridge did not stop")
	}
	f.exited = nil
	f.web.CloseIdleConnections()
	f.wantGone(f.record().PIDs()...)
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) eventually(what string, holds func() bool) {
	f.t.Helper()
	for !holds() {
		select {
		case <-f.ctx.Done():
			f.t.Fatalf("gave up waiting until %s", what)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

func alive(pid int) bool { return syscall.Kill(pid, 0) == nil }

func (f *fixture) wantGone(pids ...int) {
	f.t.Helper()
	for _, pid := range pids {
		if alive(pid) {
			f.t.Errorf("process %d is still there", pid)
		}
	}
}

func (f *fixture) awaitGone(pids ...int) {
	f.t.Helper()
	f.eventually("the processes are gone", func() bool { return !slices.ContainsFunc(pids, alive) })
}

func (f *fixture) record() fake.Record {
	f.t.Helper()
	record, err := f.agent.Record()
	f.must(err)
	return record
}

// mark waits for a Mark step, and returns the id of the process that reached it.
func (f *fixture) mark(text string) int {
	f.t.Helper()
	record, err := f.agent.AwaitMark(f.ctx, text)
	f.must(err)
	return record.Marks(text)[0].PID
}

func (f *fixture) open(gate string) { f.t.Helper(); f.must(f.agent.Open(gate)) }

// entry is a log record.
type entry struct {
	Event, ContextID, TaskID, SessionID, Reason, Verdict, Title, Actor, Action, Refused string

	PID           int
	Usage, Budget *domain.Budget
}

// log returns the records of an event, or all for "".
func (f *fixture) log(event string) []entry {
	var entries []entry
	for _, channel := range []string{"calls", "work"} {
		content, _ := os.ReadFile(filepath.Join(f.dir, "state/logs/acpbridge", channel+".jsonl"))
		for line := range bytes.Lines(content) {
			var e entry
			if json.Unmarshal(line, &e) == nil && (event == "" || e.Event == event) {
				entries = append(entries, e)
			}
		}
	}
	return entries
}

func (f *fixture) awaitLog(event string, count int) (entries []entry) {
	f.t.Helper()
	f.eventually(event+" is logged", func() bool { entries = f.log(event); return len(entries) >= count })
	return entries
}

func (f *fixture) get(path string) (status int, body string) {
	f.t.Helper()
	request, err := http.NewRequestWithContext(f.ctx, http.MethodGet, f.url+path, nil)
	f.must(err)
	response, err := f.web.Do(request)
	f.must(err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	f.must(err)
	return response.StatusCode, string(content)
}

func (f *fixture) workspaces() []string {
	found, _ := filepath.Glob(filepath.Join(f.dir, "state/acpbridge/custom/workspaces/*"))
	return found
}
