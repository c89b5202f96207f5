//go:build cluster

package cluster_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/cluster"
	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/fakes/pgserver"
)

// gated plays each prompt, a second attempt too, up to the gate "go".
var gated = acpagent.Script{Turns: [][]acpagent.Step{{acpagent.Say("begun "), acpagent.Mark("begun"), acpagent.Wait("go"), acpagent.Say("ended")}}}

// patient is for a replica that must not lose its leases, however busy the machine is.
var patient = harness.Env{"ACP_LEASE_MS": "90000"}

// killAndExpire spares a test the wait for the leases to run out.
func killAndExpire(c *cluster.Cluster, r *cluster.Replica, meanwhile ...string) {
	r.Kill()
	c.SQL(strings.Join(append(meanwhile, "UPDATE replicas SET expires = now() WHERE name LIKE '%:"+r.Env["PORT"]+"'"), ";"))
}

func awaitAttempts(c *cluster.Cluster, count int) acpagent.Record {
	return c.Agent.Await(func(r acpagent.Record) bool { return len(r.Marks("begun")) >= count }).Marks("begun")
}

func TestAReplicaThatGivesNoSignLosesItsConversations(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]struct{ begin, end func(*cluster.Replica) }{
		"frozen":  {func(r *cluster.Replica) { r.Signal(syscall.SIGSTOP) }, func(r *cluster.Replica) { r.Signal(syscall.SIGCONT) }},
		"cut off": {func(r *cluster.Replica) { r.Link.Cut() }, func(r *cluster.Replica) { r.Link.Heal() }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := cluster.Start(t, cluster.Config{Replicas: 1, Script: gated, Env: patient})
			other, lost := c.Replicas[0], c.Add(harness.Env{"ACP_LEASE_MS": "5000"})
			id := lost.A2A().Begin("work").UntilAnswer("begun").TaskID
			followed := other.A2A().Subscribe(id)
			agent := awaitAttempts(c, 1)[0].PID

			fault.begin(lost)
			defer fault.end(lost)
			harness.AwaitGone(t, agent)
			awaitAttempts(c, 2)
			fault.end(lost)
			lost.AwaitStderr(`(?s)has lost its leases.*has joined`)
			c.Agent.Open("go")

			answer := followed.Finish().Want(a2a.TaskStateCompleted, "replica").Answer()
			equal(t, "the endings in the answer", strings.Count(answer, "ended"), 1)
			lost.AwaitReady()
			equal(t, "the stored answer", lost.A2A().Get(id).Want(a2a.TaskStateCompleted).Answer(), answer)
			lost.AwaitLog("calls", "lease.lost", 1)
			equal(t, "the endings that the lost replica logged", len(lost.Log("calls", "task.finish", "task.failed", "task.cancel")), 0)
		})
	}
}

// roundRobin passes each request to the next replica that runs.
func roundRobin(t *testing.T, replicas func() []*cluster.Replica) *httptest.Server {
	var turn atomic.Int64
	balancer := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		for all := replicas(); r.Out.URL.Host == ""; {
			if next := all[int(turn.Add(1))%len(all)]; next.Running() {
				r.SetURL(&url.URL{Scheme: "http", Host: "127.0.0.1:" + next.Env["PORT"]})
			}
		}
	}})
	t.Cleanup(balancer.Close)
	return balancer
}

func TestMcpbridgeGivesTheWholeAnswerOnceThoughItsReplicaIsKilled(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Config{Script: gated, Env: patient})
	balancer := roundRobin(t, func() []*cluster.Replica { return c.Replicas })
	c.Add(harness.Env{"PUBLIC_URL": balancer.URL})
	c.Add(harness.Env{"PUBLIC_URL": balancer.URL})
	asked := c.Fixture.Launch("mcpbridge", harness.Env{"A2A_URL": balancer.URL, "A2A_TOKEN": cluster.Token}, "ask", "work")

	awaitAttempts(c, 1)
	task := &harness.Turn{TaskID: a2a.TaskID(c.SQL("SELECT id FROM tasks"))}
	killAndExpire(c, c.Holder(task))
	awaitAttempts(c, 2)
	c.Agent.Open("go")
	equal(t, "the exit code", asked.Wait(), 0)
	stored := c.Holder(task).A2A().Get(task.TaskID).Want(a2a.TaskStateCompleted).Answer()
	equal(t, "the whole answers", strings.Count(asked.Stdout(), stored), 1)
	equal(t, "the beginnings", strings.Count(asked.Stdout(), "begun"), strings.Count(stored, "begun"))
	equal(t, "the tasks", c.SQL("SELECT count(*) FROM tasks"), "1")
}

func TestNoTaskIsLeftWaitingAfterALoss(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Config{Replicas: 1, Script: gated, Env: patient})
	lost, other := c.Replicas[0], c.Add(harness.Env{"ACP_PARKED_TIMEOUT_MS": "1"}).A2A()
	parked := lost.A2A().Send(acpagent.Prompt(acpagent.Ask("Which?"))).Want(a2a.TaskStateInputRequired)
	expiring := other.Subscribe(parked.TaskID)
	damaged := other.Subscribe(lost.A2A().Begin("work").UntilAnswer("begun").TaskID)

	killAndExpire(c, lost, "UPDATE tasks SET checkpoint = 'damaged' WHERE NOT parked")
	damaged.Finish().Want(a2a.TaskStateFailed, "no other can take it up")
	expiring.Finish().Want(a2a.TaskStateCanceled, "Nobody replied")
}

func TestCallersTryAgainWhileTheDatabaseIsAway(t *testing.T) {
	t.Parallel()
	server, err := pgserver.New("fsync=off")
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	c := cluster.Start(t, cluster.Config{Replicas: 1, Script: gated, Env: patient, Server: server})
	running := c.Replicas[0].A2A().Begin("work").UntilAnswer("begun")

	server.Stop()
	c.Replicas[0].AwaitStderr("cannot renew its leases.*127.0.0.1")
	late := c.Launch()
	late.AwaitStderr("cannot join.*127.0.0.1")
	for _, r := range c.Replicas {
		response, body := request(t, r, http.MethodPost, "/message:send", `{"message":{"messageId":"m","role":"ROLE_USER","parts":[{"text":"hello"}]}}`)
		if response.StatusCode != http.StatusServiceUnavailable || response.Header.Get("Retry-After") == "" || !strings.Contains(body, "try again") {
			t.Errorf("a message gets %s, with %v and %s", response.Status, response.Header, body)
		}
		for path, want := range map[string]int{"/healthz": 200, "/readyz": 503, "/.well-known/agent-card.json": 200} {
			status, _ := r.Get(path)
			equal(t, path, status, want)
		}
		_, metrics := r.Get("/metrics")
		wantText(t, metrics, "acpbridge_database_up 0")
	}
	asked := c.Fixture.Launch("mcpbridge", harness.Env{"A2A_URL": late.URL, "A2A_TOKEN": cluster.Token}, "ask", "more")
	c.Agent.Open("go")

	must(t, server.Start())
	equal(t, "the answer", running.Finish().Want(a2a.TaskStateCompleted).Answer(), "begun ended")
	equal(t, "the exit code", asked.Wait(), 0)
	wantText(t, asked.Stdout(), "begun ended")
}
