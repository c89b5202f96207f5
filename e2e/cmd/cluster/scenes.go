package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/cluster"
	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/e2e/internal/show"
	"github.com/ambassy/ambassy/fakes/pgserver"
)

// lease is short, so that nobody has to wait for the default.
const lease = 4 * time.Second

type demo struct {
	*show.Screen
	cluster  *cluster.Cluster
	balancer *cluster.Balancer
	haproxy  *harness.Service
	client   *harness.A2A
	first    *harness.Turn
}

func (d *demo) nameOf(r *cluster.Replica) string {
	return fmt.Sprint("replica ", slices.Index(d.cluster.Replicas, r)+1)
}

func (d *demo) start() {
	d.Note("Building…")
	d.balancer = cluster.NewBalancer(d.T)
	server, err := pgserver.New()
	harness.Check(d.T, err)
	d.T.Cleanup(func() { harness.Check(d.T, server.Close()) })
	harness.Build(d.T, nil, "acpbridge", "fake-acp-agent")

	d.Title("1. Everything starts on loopback, in temporary folders")
	d.cluster = cluster.Start(d.T, cluster.Config{Replicas: 3, Server: server, Script: script(d.Delay), Env: d.balancer.Env().With(harness.Env{
		"ACP_CONFINE": "require", "ACP_LEASE_MS": fmt.Sprint(lease.Milliseconds()),
	})})
	d.T.Cleanup(func() {
		for _, r := range d.cluster.Replicas {
			if d.T.Failed() {
				d.T.Errorf("\n%s narrated:\n%s", d.nameOf(r), r.Stderr())
			}
		}
	})
	d.haproxy, d.client = d.balancer.Start(d.cluster), d.balancer.A2A()
	d.Note("PostgreSQL " + server.Address)
	for _, r := range d.cluster.Replicas {
		d.Note(fmt.Sprintf("%s  127.0.0.1:%s", d.nameOf(r), r.Env["PORT"]))
	}
	d.Note(fmt.Sprintf("HAProxy    %s, and the console at %s", d.balancer.URL, d.balancer.ConsoleURL))
}

func (d *demo) firstTurn() {
	d.Title("2. A conversation begins, through the balancer")
	d.Sent(firstRequest)
	d.first = d.client.Send(firstRequest)
	d.Received(harness.ShortState(d.first.State()) + "\n" + d.first.Answer())
	d.Check("the task completed", d.first.State() == a2a.TaskStateCompleted)
	d.Check("each of the three replicas gives the same answer for it", !slices.ContainsFunc(d.cluster.Replicas, func(r *cluster.Replica) bool {
		return r.A2A().Get(d.first.TaskID).Answer() != d.first.Answer()
	}))
}

func (d *demo) failOver() {
	d.Title("3. The replica that runs its second task is killed")
	d.Sent(secondRequest)
	request := harness.Message(secondRequest, harness.InContext(d.first.ContextID))
	request.Config = &a2a.SendMessageConfig{ReturnImmediately: true}
	accepted, err := d.client.SendMessage(harness.Context(d.T), request)
	harness.Check(d.T, err)
	id := accepted.TaskInfo().TaskID
	holder := d.cluster.Holder(d.first)
	other := d.cluster.Replicas[(slices.Index(d.cluster.Replicas, holder)+1)%len(d.cluster.Replicas)]
	turn := other.A2A().Subscribe(id).UntilAnswer(firstWords)
	d.Progress(firstWords)
	d.Note(fmt.Sprintf("The task runs at %s, and a subscriber follows it at %s.", d.nameOf(holder), d.nameOf(other)))

	agents, began := holder.Descendants(), time.Now()
	holder.Kill()
	harness.AwaitGone(d.T, agents...)
	harness.Check(d.T, os.RemoveAll(holder.Fixture.StateDir))
	d.cluster.Agent.Open(killed)
	d.Note(fmt.Sprintf("%s got SIGKILL, and its disk is wiped. Its lease lasts %v here.", d.nameOf(holder), lease))

	d.Title("4. The task goes on at another replica")
	turn.Finish()
	d.Received(fmt.Sprintf("%s, %.1f s after the kill\n%s\n%s", harness.ShortState(turn.State()), time.Since(began).Seconds(), turn.StatusText(), turn.Answer()))
	next := d.cluster.Holder(turn)
	d.Check("the same task completed, at "+d.nameOf(next), turn.State() == a2a.TaskStateCompleted && next != nil && next != holder)
	d.Check("the first turn's file came along", strings.Contains(turn.Answer(), "notes.txt says: "+note))
	d.Check("so did the agent's memory", strings.Contains(turn.Answer(), "you asked: "+firstRequest))
	d.Check("the subscriber's stream never broke, and adds up to the task that the balancer gives", d.client.Get(id).Answer() == turn.Answer())
}

func (d *demo) console() {
	d.Title("5. The console shows all of it, at whichever replica the balancer picks")
	survivor := d.cluster.Holder(d.first)
	jar, err := cookiejar.New(nil)
	harness.Check(d.T, err)
	browser := &http.Client{Jar: jar, Timeout: time.Minute}
	read := func(page string) string {
		response, err := browser.Get(page)
		harness.Check(d.T, err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		harness.Check(d.T, err)
		return string(text)
	}
	read(strings.TrimSpace(survivor.Fixture.Run("acpbridge", survivor.Env, "console", "--link").Stdout))
	page, shown := d.balancer.ConsoleURL+"/conversation?"+url.Values{"agent": {"custom"}, "context": {d.first.ContextID}}.Encode(), true
	for range d.cluster.Replicas {
		text := read(page)
		shown = shown && strings.Contains(text, firstRequest) && strings.Contains(text, "notes.txt says")
	}
	d.Check("one login opens the conversation three times running, with both of its turns", shown)
}

func (d *demo) stop() {
	d.Title("6. Everything stops")
	processes := harness.Descendants(os.Getpid())
	d.haproxy.Kill()
	for _, r := range d.cluster.Replicas {
		r.Fixture.Stop()
	}
	d.cluster.Server.Stop()
	harness.AwaitGone(d.T, processes...)
	d.Check("the other replicas exited with 0, and no process is left", !d.T.Failed() && len(processes) > 0)
}
