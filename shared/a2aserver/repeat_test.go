package a2aserver

import (
	"context"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// counted notes the text of each message that reaches the executor.
func counted(runs *lineLog, execute func(act)) script {
	return script{execute: func(a act) { runs.add("%s", a.text()); execute(a) }}
}

func TestAMessageSentAgainGivesItsFirstTaskOnEveryInterface(t *testing.T) {
	var runs lineLog
	s := serve(t, Options{Executor: counted(&runs, simpleAgent)})
	endpoints := s.agentCard().SupportedInterfaces
	first := request("", "ask")
	first.Message.Parts = append(first.Message.Parts, a2a.NewDataPart(map[string]any{"b": 1.0, "a": []any{"x"}}), parts.File("a.bin", "image/png", []byte{1}))
	first.Message.Metadata = map[string]any{"key": 2.5}
	id := sendTask(t, s.client(endpoints[0], ""), first).ID
	for _, endpoint := range endpoints {
		client := s.client(endpoint, "")
		same(t, sendTask(t, client, first).ID, id)
		lines(t, transcript(client.SendStreamingMessage(t.Context(), first)), "task INPUT_REQUIRED which?", "INPUT_REQUIRED which?")
	}
	reply := request(id, "this")
	for _, endpoint := range endpoints {
		client := s.client(endpoint, "")
		done := sendTask(t, client, reply)
		same(t, describe(done), "task COMPLETED [this]")
		reply.Message.ContextID = done.ContextID
		lines(t, transcript(client.SendStreamingMessage(t.Context(), first)), "task COMPLETED [this]", "COMPLETED")
	}
	lines(t, runs.read(), "ask", "this")
}

func TestRepeatsAtTheSameMomentShareOneRun(t *testing.T) {
	var runs lineLog
	slow := func(a act) {
		time.Sleep(time.Second) // there is no task yet
		a.status(working, "")
		time.Sleep(time.Second)
		simpleAgent(a)
	}
	simulate(t, Options{Executor: counted(&runs, slow)}, func(t *testing.T, r *fixture) {
		message := request("", "echo").Message
		var senders sync.WaitGroup
		senders.Go(func() { r.do(atOnce(&a2a.SendMessageRequest{Message: message})) })
		synctest.Wait()
		for range 5 {
			senders.Go(func() { same(t, describe(r.do(&a2a.SendMessageRequest{Message: message})), "task COMPLETED [echo]") })
			senders.Go(func() { same(t, describe(r.do(atOnce(&a2a.SendMessageRequest{Message: message}))), "task WORKING") })
			senders.Go(func() {
				lines(t, transcript(r.SendStreamingMessage(t.Context(), &a2a.SendMessageRequest{Message: message})), "task WORKING", "[echo]", "COMPLETED")
			})
		}
		senders.Wait()
		lines(t, runs.read(), "echo")
	})
}

func TestARepeatedReplyDoesNotAnswerTheNextQuestion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		options := Options{Executor: script{execute: simpleAgent}, Store: taskstore.NewMemory(taskstore.Limits{})}
		r := newFixture(t, options)
		reply := request(r.say("", "ask").ID, "ask")
		r.do(reply)
		must(t, r.Close(t.Context()))
		lines(t, history(newFixture(t, options).do(reply)), "ask", "which?", "ask")
	})
}

func TestOtherContentUnderAUsedIDIsRefused(t *testing.T) {
	simulate(t, Options{Executor: script{execute: simpleAgent}}, func(t *testing.T, r *fixture) {
		first := request("", "ask")
		id := r.do(first).ID
		for _, change := range []func(*a2a.Message){
			func(m *a2a.Message) { m.Parts = a2a.ContentParts{parts.Text("other")} },
			func(m *a2a.Message) { m.Metadata = map[string]any{"readOnly": true} },
			func(m *a2a.Message) { m.ContextID = "other" },
			func(m *a2a.Message) { m.TaskID = id },
			func(m *a2a.Message) { m.ReferenceTasks = []a2a.TaskID{id} },
		} {
			other := *first.Message
			change(&other)
			_, err := r.SendMessage(t.Context(), &a2a.SendMessageRequest{Message: &other})
			refused(t, err, a2a.ErrInvalidParams, "used before for another message, in task "+string(id))
		}
		first.Metadata = map[string]any{"attempt": 2.0}
		same(t, r.do(first).ID, id)
	})
}

func TestEachCallerHasItsOwnMessageIDs(t *testing.T) {
	s := serve(t, Options{Settings: Settings{Tokens: Callers{"alice": "hers", "bob": "his"}}})
	endpoint, req := s.agentCard().SupportedInterfaces[0], request("", "x")
	hers := sendTask(t, s.client(endpoint, "hers"), req).ID
	if sendTask(t, s.client(endpoint, "his"), req).ID == hers {
		t.Error("bob got alice's task")
	}
}

func TestAMessageThatWasNotTakenLeavesItsIDFree(t *testing.T) {
	attempts := []func(act){
		func(a act) { a.yield(nil, a2a.NewError(a2a.ErrServerError, "try again")) },
		func(a act) { a.yield(a2a.NewMessage(a2a.MessageRoleAgent, parts.Text("no task")), nil) },
		func(a act) { a.status(a2a.TaskStateRejected, "full") },
		func(a act) { a.status(working, ""); a.status(a2a.TaskStateRejected, "refused at work") },
	}
	execute := func(a act) {
		if a.text() == "hold" {
			simpleAgent(a)
			return
		}
		attempt := attempts[0]
		attempts = attempts[1:]
		attempt(a)
	}
	simulate(t, Options{Executor: script{execute: execute}}, func(t *testing.T, r *fixture) {
		req, holder := request("", "x"), r.launch("hold")
		_, err := r.SendMessage(t.Context(), req)
		refused(t, err, a2a.ErrServerError, "running tasks")
		_, err = r.cancel(holder)
		must(t, err)
		var endings []string
		for range 5 {
			synctest.Wait()
			got := transcript(r.SendStreamingMessage(t.Context(), req))
			endings = append(endings, got[len(got)-1])
		}
		lines(t, endings, "error SERVER_ERROR", "message no task", "REJECTED full", "REJECTED refused at work", "REJECTED refused at work")
	}, oneRunning)
}

func TestAnIDIsForgottenWithItsTask(t *testing.T) {
	var runs lineLog
	simulate(t, Options{Executor: counted(&runs, simpleAgent), Store: taskstore.NewMemory(taskstore.Limits{MaxTasks: 1})}, func(t *testing.T, r *fixture) {
		req := request("", "one")
		r.do(req)
		r.say("", "two")
		r.do(req)
		lines(t, runs.read(), "one", "two", "one")
	})
}

func TestARepeatedStreamHasItsEndingAfterLargeArtifacts(t *testing.T) {
	simulate(t, Options{Executor: script{execute: simpleAgent}}, func(t *testing.T, r *fixture) {
		text := strings.Repeat("x", frameBytes+1)
		req := request("", text)
		r.do(req)
		got := transcript(r.SendStreamingMessage(t.Context(), req))
		lines(t, []string{got[0], got[len(got)-1]}, "task WORKING", "COMPLETED")
		same(t, strings.Count(strings.Join(got, ""), "x"), len(text))
	})
}

func TestTheCardPromisesNothingForAStoreWithNoReceipts(t *testing.T) {
	options := Options{Executor: script{execute: simpleAgent}, Store: newFailingStore(nil)}
	same(t, serve(t, options).agentCard().Capabilities.Extensions, nil)

	s, _, late := serveGroup(t)
	promises := func() bool {
		return strings.Contains(s.fetch("GET", "/late/.well-known/agent-card.json", nil).body, parts.SendOnceURI)
	}
	same(t, promises(), true)
	must(t, late.Open(t.Context(), options))
	same(t, promises(), false)
}

// auditedStore is a user's store that changes one method of the memory store.
type auditedStore struct {
	*taskstore.Memory
	created *lineLog
}

func (s auditedStore) Create(ctx context.Context, owner string, task *a2a.Task) error {
	s.created.add("%v", history(task))
	return s.Memory.Create(ctx, owner, task)
}

func TestAStoreThatEmbedsMemoryIsNotBypassed(t *testing.T) {
	store := auditedStore{taskstore.NewMemory(taskstore.Limits{}), &lineLog{}}
	simulate(t, Options{Executor: script{execute: simpleAgent}, Store: store}, func(t *testing.T, r *fixture) {
		same(t, describe(r.say("", "echo")), "task COMPLETED [echo]")
		lines(t, store.created.read(), "[echo]")
	})
}
