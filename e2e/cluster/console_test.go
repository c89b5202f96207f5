//go:build cluster

package cluster_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/cluster"
	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

var asksOperator = harness.Env{"ACP_APPROVAL": "ask", "ACP_ALLOW_EXECUTE": "false"}

func asksToRun(command string) acpagent.Step {
	return acpagent.Permission(acpagent.ShellTool("run", command)).Then(acpagent.Say("allowed")).Else(acpagent.Say("refused"))
}

func consoleOf(r *cluster.Replica) string { return "http://127.0.0.1:" + r.Env["ACP_CONSOLE_PORT"] }

func about(page, contextID string, pairs ...string) string {
	query := url.Values{"agent": {"custom"}, "caller": {""}, "context": {contextID}}
	for i := 0; i < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
	}
	return page + "?" + query.Encode()
}

// operate runs one of the operator's commands beside a replica.
func operate(t *testing.T, r *cluster.Replica, args ...string) string {
	t.Helper()
	ran := r.Fixture.Run("acpbridge", r.Env, args...)
	if ran.Code != 0 {
		t.Fatalf("acpbridge %s: %+v", args, ran)
	}
	return strings.TrimSpace(ran.Stdout)
}

func capture(t *testing.T, pattern, text string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("no %s in %s", pattern, text)
	}
	return match[1]
}

// A visitor asks a replica of its choice for the console's pages, as a browser's scripts would.
type visitor struct {
	t      *testing.T
	client *http.Client
	key    string
}

func newVisitor(t *testing.T) *visitor {
	jar, _ := cookiejar.New(nil) // it shares cookies between ports
	return &visitor{t: t, client: &http.Client{Jar: jar, Timeout: harness.Patience}}
}

// ask posts the form, unless that is empty. A request that fails has the status 0.
func (v *visitor) ask(r *cluster.Replica, path, form string) (status int, body string) {
	request, _ := http.NewRequest(http.MethodGet, consoleOf(r)+path, strings.NewReader(form))
	if form != "" {
		request.Method, request.Header = http.MethodPost, http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Ambassy-Key": {v.key}}
	}
	response, err := v.client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func (v *visitor) want(status int, r *cluster.Replica, path, form string) string {
	v.t.Helper()
	got, body := v.ask(r, path, form)
	if got != status {
		v.t.Fatalf("%s gives %d, want %d: %s", path, got, status, body)
	}
	return body
}

// awaitPage returns a page once it has the text.
func (v *visitor) awaitPage(r *cluster.Replica, path, text string) (page string) {
	v.t.Helper()
	if harness.Poll(harness.Context(v.t), func() bool { _, page = v.ask(r, path, ""); return strings.Contains(page, text) }) != nil {
		v.t.Fatalf("%s lacks %q: %s", path, text, page)
	}
	return page
}

// signIn uses a link that one replica has made at another, and returns the link's path.
func (v *visitor) signIn(madeAt, usedAt *cluster.Replica) string {
	link := strings.TrimPrefix(operate(v.t, madeAt, "console", "--link", "--name", "phone"), consoleOf(madeAt))
	v.key = capture(v.t, `data-key="(\w+)"`, v.want(http.StatusOK, usedAt, link, ""))
	return link
}

// awaitRequest returns the id of the one request that `acpbridge approvals` lists.
func awaitRequest(t *testing.T, r *cluster.Replica) string {
	t.Helper()
	var id []string
	harness.Eventually(t, "a request waits", func() bool {
		id = regexp.MustCompile(`"id": ?"(\w+)"`).FindStringSubmatch(operate(t, r, "approvals", "--json"))
		return id != nil
	})
	return id[1]
}

func TestTheOperatorActsAtAnyReplica(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Config{Replicas: 2, Script: acpagent.Script{Steering: true}, Env: asksOperator})
	holder, other := c.Replicas[0], c.Replicas[1]
	signedIn := newVisitor(t)
	link := signedIn.signIn(holder, other)
	run := func(name string, test func(*testing.T, *visitor)) {
		t.Run(name, func(t *testing.T) { test(t, &visitor{t, signedIn.client, signedIn.key}) })
	}
	// repeat sends a form to the replica that does not hold the conversation, and then to each once more.
	repeat := func(v *visitor, path, form string) (answer string) {
		v.t.Helper()
		answer = v.want(http.StatusOK, other, path, form)
		for _, r := range c.Replicas {
			equal(v.t, "the answer to a repeat", v.want(http.StatusOK, r, path, form), answer)
		}
		return answer
	}

	run("a request is shown whole, and one of two answers counts", func(t *testing.T, v *visitor) {
		turn := holder.A2A().Begin(acpagent.Prompt(asksToRun("echo " + strings.Repeat("x", 70_000) + "; the-end")))
		id := awaitRequest(t, other)
		v.awaitPage(other, "/approval?id="+id, "; the-end")
		v.awaitPage(other, "/?state=approval", `data-total="1"`)
		var answers sync.WaitGroup
		var approved, denied int
		answers.Go(func() { approved, _ = v.ask(other, "/approval/approve?id="+id, "messageId=1") })
		answers.Go(func() { denied, _ = v.ask(holder, "/approval/deny?id="+id, "messageId=2") })
		answers.Wait()
		said := turn.Finish().Answer()
		equal(t, "which answer counted", []bool{approved == http.StatusOK, denied == http.StatusOK}, []bool{said == "allowed", said == "refused"})
		v.awaitPage(other, about("/conversation", turn.ContextID), "console:phone")

		turn = holder.A2A().Begin(acpagent.Prompt(asksToRun("ls")))
		id = awaitRequest(t, other)
		operate(t, other, "approve", id)
		equal(t, "the exit code of a second approval", other.Fixture.Run("acpbridge", other.Env, "approve", id).Code, 1)
		equal(t, "what the agent was told", turn.Finish().Answer(), "allowed")
	})

	run("each action takes place once, with its actor", func(t *testing.T, v *visitor) {
		turn := holder.A2A().Begin(acpagent.Prompt(acpagent.Say("ready"), acpagent.AwaitSteering(), acpagent.Ask("Which?"), acpagent.Stall())).UntilAnswer("ready")
		id, task := turn.ContextID, string(turn.TaskID)
		repeat(v, about("/conversation/steer", id, "task", task), "messageId=steer&text=left")
		question := capture(t, `id="answer-([\w-]+)"`, v.awaitPage(other, about("/conversation", id), "The agent asks"))
		repeat(v, about("/conversation/answer", id, "task", task, "question", question), "messageId=answer&one:answer=blue")
		repeat(v, about("/conversation/follow-up", id), "messageId=next&text=more")
		v.awaitPage(other, about("/conversation", id), "Queued")
		repeat(v, about("/conversation/cancel", id, "task", task), "messageId=cancel")
		other.A2A().Get(turn.TaskID).Want(a2a.TaskStateCanceled)
		v.awaitPage(other, about("/conversation", id), ". <bdi>console:phone") // after the ending's cause
		equal(t, "the operator's entries", c.SQL(`SELECT string_agg(kind, ' ' ORDER BY seq) FROM entries
			WHERE body LIKE '%"actor":"console:phone%' AND conversation = (SELECT conversation FROM tasks WHERE id = '`+task+`')`), "steer reply prompt ending")

		repeat(v, "/new", "messageId=start&agent=custom&text=paint+the+shed")
		v.awaitPage(holder, "/?q=shed", `data-total="1"`)
		v.want(http.StatusUnprocessableEntity, other, about("/conversation/follow-up", "none"), "messageId=lost&text=more")
	})

	run("a page of another version keeps its files while a replica has them", func(t *testing.T, v *visitor) {
		c.SQL(`INSERT INTO console_files (build, name, version, content) VALUES ('older', 'console.js', 'old', 'older script')`)
		equal(t, "the file", v.want(http.StatusOK, other, "/static/old/console.js", ""), "older script")
		versionFor := func() string {
			request, _ := http.NewRequest(http.MethodGet, consoleOf(other)+"/live", nil)
			request.Header.Set("Ambassy-Static", "old")
			response, err := v.client.Do(request)
			must(t, err)
			defer response.Body.Close()
			var status struct{ StaticVersion string }
			must(t, json.NewDecoder(response.Body).Decode(&status))
			return status.StaticVersion
		}
		harness.Eventually(t, "the replicas share their own files", func() bool {
			return c.SQL("SELECT version FROM console_files WHERE name = 'live.js'") == versionFor()
		})
		c.SQL(`INSERT INTO replicas (id, name, version, agents, slots, draining, expires) VALUES ('older', 'older', 'older', '{}', 1, true, now() + interval '1 hour')`)
		equal(t, "the version during the upgrade", versionFor(), "old")
		v.awaitPage(other, "/agents", "Draining")
	})

	run("a link works once, and a revocation holds everywhere", func(t *testing.T, v *visitor) {
		newVisitor(t).want(http.StatusUnauthorized, holder, link, "")
		unused := strings.TrimPrefix(operate(t, other, "console", "--link"), consoleOf(other))
		operate(t, holder, "console", "revoke", "--all")
		v.want(http.StatusUnauthorized, other, "/", "")
		v.want(http.StatusUnauthorized, other, unused, "")
	})
}

func TestATranscriptGoesOnAtTheNextHolderAndARequestDoesNot(t *testing.T) {
	t.Parallel()
	var notices atomic.Int32
	webhook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { notices.Add(1) }))
	defer webhook.Close()
	c := cluster.Start(t, cluster.Config{Replicas: 2, Env: asksOperator.With(harness.Env{"ACP_NOTIFY_URL": webhook.URL})})
	first, second := c.Replicas[0], c.Replicas[1]
	awaitNotices := func(n int32) {
		t.Helper()
		harness.Eventually(t, "a notice comes", func() bool { return notices.Load() >= n })
	}

	parked := first.A2A().Send(acpagent.Prompt(acpagent.Ask("Which?"))).Want(a2a.TaskStateInputRequired)
	awaitNotices(1)
	turn := first.A2A().Begin(acpagent.Prompt(acpagent.Say("before"), asksToRun("ls"))).UntilAnswer("before")
	id := awaitRequest(t, second)
	awaitNotices(2)
	first.Kill()
	c.SQL("UPDATE replicas SET expires = now() WHERE name LIKE '%:" + first.Env["PORT"] + "'") // spares the wait for its lease
	equal(t, "the exit code of an approval", second.Fixture.Run("acpbridge", second.Env, "approve", id).Code, 1)
	equal(t, "whether it is listed", strings.Contains(operate(t, second, "approvals"), id), false)

	// A first turn has no saved point, so it starts again, and asks anew.
	followed, again := second.A2A().Subscribe(turn.TaskID), awaitRequest(t, second)
	awaitNotices(3)
	operate(t, second, "approve", again)
	followed.Finish().Want(a2a.TaskStateCompleted)
	equal(t, "the entries, with ! for one that was interrupted", c.SQL(`SELECT string_agg(kind || CASE WHEN body LIKE '%"interrupted":true%' THEN '!' ELSE '' END, ' ' ORDER BY seq) FROM entries
		WHERE kind NOT IN ('notice', 'cost') AND conversation = (SELECT conversation FROM tasks WHERE id = '`+string(turn.TaskID)+`')`),
		"prompt answer permission! answer permission ending")
	harness.Eventually(t, "the second replica has the parked task", func() bool { return c.Holder(parked) == second })
	equal(t, "the notices", notices.Load(), int32(3))
}
