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
	keeper.KeeperMain()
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

// rig is a running bridge, its agent and a client.
type rig struct {
	t     *testing.T
	ctx   context.Context //nolint:containedctx // the test's deadline
	agent *fake.Agent
	dir   string
	env   []string

	url     string
	web     *http.Client
	client  *a2aclient.Client
	stderr  *keeper.Tail
	signals chan os.Signal
	exited  chan int
}

// start returns once the start-up probe has come and gone, so the agent's first
// start is behind it. Settings are NAME=value.
func start(t *testing.T, script fake.Script, env ...string) *rig {
	t.Helper()
	r := launchRig(t, script, env...)
	r.awaitLog("adapter.exit", 1)
	return r
}

func launchRig(t *testing.T, script fake.Script, env ...string) *rig {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	r := &rig{t: t, ctx: ctx, agent: fake.New(t, script), dir: t.TempDir()}
	r.env = append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + r.dir, "STATE_DIR=" + filepath.Join(r.dir, "state"), "PORT=0",
		"ACP_AGENT=custom", "ACP_MODE=default", "ACP_COMMAND=" + r.agent.Command(), "ACP_CONFINE=off", "ACP_WARM=0",
		"ACP_PASS_ENV=GORACE,GOCOVERDIR", "GORACE=atexit_sleep_ms=0", "GOCOVERDIR=" + r.dir, "LOG_MAX_BYTES=1GB",
	}, env...)
	t.Cleanup(func() {
		r.stop()
		if t.Failed() {
			t.Logf("the bridge said:\n%s", r.stderr)
		}
	})
	r.run()
	return r
}

func (r *rig) run() {
	r.t.Helper()
	r.stderr, r.signals, r.exited = keeper.NewTail(1<<20), make(chan os.Signal, 2), make(chan int, 1)
	definition := service.Definition[settings.Config]{
		Name: "acpbridge", ReadyURL: (*settings.Config).ReadyURL,
		Serve: func(ctx context.Context, rt *service.Runtime, cfg *settings.Config) error {
			return (&bridge{rt: rt, cfg: cfg, heartbeat: 100 * time.Millisecond}).open(ctx)
		},
	}
	go func() {
		r.exited <- service.Run(context.Background(), definition, service.Process{Environ: r.env, Stderr: r.stderr, Signals: r.signals})
	}()
	r.eventually("the bridge listens", func() bool {
		match := regexp.MustCompile(`listening on (\S+)`).FindStringSubmatch(r.stderr.String())
		if match != nil {
			r.url = match[1]
		}
		return match != nil || len(r.exited) > 0
	})
	r.web = &http.Client{Transport: &http.Transport{}}
	var err error
	r.client, err = a2aclient.NewFromEndpoints(r.ctx, []*a2a.AgentInterface{a2a.NewAgentInterface(r.url, a2a.TransportProtocolJSONRPC)},
		a2aclient.WithJSONRPCTransport(r.web))
	r.must(err)
}

// stop shuts the bridge down, and requires that no process of the agent's is left.
func (r *rig) stop() {
	r.t.Helper()
	if r.exited == nil {
		return
	}
	r.web.CloseIdleConnections()
	r.signals <- syscall.SIGTERM
	r.awaitExit()
}

func (r *rig) awaitExit() {
	r.t.Helper()
	select {
	case code := <-r.exited:
		if code != 0 {
			r.t.Errorf("the bridge exited with %d", code)
		}
	case <-time.After(patience):
		r.t.Error("the bridge did not stop")
	}
	r.exited = nil
	r.web.CloseIdleConnections()
	r.wantGone(r.record().PIDs()...)
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) eventually(what string, holds func() bool) {
	r.t.Helper()
	for !holds() {
		select {
		case <-r.ctx.Done():
			r.t.Fatalf("gave up waiting until %s", what)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

func alive(pid int) bool { return syscall.Kill(pid, 0) == nil }

func (r *rig) wantGone(pids ...int) {
	r.t.Helper()
	for _, pid := range pids {
		if alive(pid) {
			r.t.Errorf("process %d is still there", pid)
		}
	}
}

func (r *rig) awaitGone(pids ...int) {
	r.t.Helper()
	r.eventually("the processes are gone", func() bool { return !slices.ContainsFunc(pids, alive) })
}

func (r *rig) record() fake.Record {
	r.t.Helper()
	record, err := r.agent.Record()
	r.must(err)
	return record
}

// mark waits for a Mark step, and returns the id of the process that reached it.
func (r *rig) mark(text string) int {
	r.t.Helper()
	record, err := r.agent.AwaitMark(r.ctx, text)
	r.must(err)
	return record.Marks(text)[0].PID
}

func (r *rig) open(gate string) { r.t.Helper(); r.must(r.agent.Open(gate)) }

// entry is a log record.
type entry struct {
	Event, ContextID, TaskID, SessionID, Reason, Verdict, Title string

	PID           int
	Usage, Budget *domain.Budget
}

// log returns the records of an event, or all for "".
func (r *rig) log(event string) []entry {
	var entries []entry
	for _, channel := range []string{"calls", "work"} {
		content, _ := os.ReadFile(filepath.Join(r.dir, "state/logs/acpbridge", channel+".jsonl"))
		for line := range bytes.Lines(content) {
			var e entry
			if json.Unmarshal(line, &e) == nil && (event == "" || e.Event == event) {
				entries = append(entries, e)
			}
		}
	}
	return entries
}

func (r *rig) awaitLog(event string, count int) (entries []entry) {
	r.t.Helper()
	r.eventually(event+" is logged", func() bool { entries = r.log(event); return len(entries) >= count })
	return entries
}

func (r *rig) get(path string) (status int, body string) {
	r.t.Helper()
	request, err := http.NewRequestWithContext(r.ctx, http.MethodGet, r.url+path, nil)
	r.must(err)
	response, err := r.web.Do(request)
	r.must(err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	r.must(err)
	return response.StatusCode, string(content)
}

func (r *rig) workspaces() []string {
	found, _ := filepath.Glob(filepath.Join(r.dir, "state/acpbridge/custom/workspaces/*"))
	return found
}
