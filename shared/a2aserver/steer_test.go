package a2aserver

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/ambassy/ambassy/shared/parts"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// steered says each steering message, until one is "end" or "ask". It refuses "no".
// Steer returns only once the execution has gone as far as it can.
type steered struct {
	script
	messages chan string
}

func newSteered() steered {
	s := steered{messages: make(chan string)}
	s.execute = func(a act) {
		for a.status(working, ""); ; {
			select {
			case <-a.ctx.Done():
				return
			case text := <-s.messages:
				a.chunk(text)
				if state, ends := map[string]a2a.TaskState{"end": completed, "ask": inputRequired}[text]; ends {
					a.status(state, "")
					return
				}
			}
		}
	}
	return s
}

func (s steered) Steer(_ context.Context, call *a2asrv.ExecutorContext) error {
	text := parts.MessageText(call.Message)
	if text == "no" {
		return errors.New("try later")
	}
	s.messages <- text
	synctest.Wait()
	return nil
}

func atOnce(req *a2a.SendMessageRequest) *a2a.SendMessageRequest {
	req.Config = &a2a.SendMessageConfig{ReturnImmediately: true}
	return req
}

func TestASteeringMessageIsInTheHistoryEvenIfItEndsTheTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newFixture(t, Options{Executor: newSteered()})
		id := r.launch("go")
		same(t, describe(r.do(atOnce(request(id, "left")))), "task WORKING [left]")
		ended := r.say(id, "end")
		same(t, describe(ended), "task COMPLETED [leftend]")
		lines(t, history(ended), "go", "left", "end")
	})
}

func TestASteeringSenderFollowsTheTaskUntilItAsks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newFixture(t, Options{Executor: newSteered()})
		id := r.launch("go")
		left, right := request(id, "left"), request(id, "right")
		r.do(atOnce(left))
		r.do(atOnce(right))
		left.Config = nil
		blocked, streamed := make(chan *a2a.Task, 1), make(chan []string, 1)
		go func() { blocked <- r.do(left) }()
		go func() { streamed <- transcript(r.SendStreamingMessage(t.Context(), right)) }()
		synctest.Wait()

		r.do(atOnce(request(id, "ask")))
		same(t, describe(<-blocked), "task INPUT_REQUIRED [leftrightask]")
		lines(t, <-streamed, "task WORKING [leftright]", "[ask]", "INPUT_REQUIRED")
	})
}

func TestARetryIsNeverDeliveredAgain(t *testing.T) {
	t.Run("by its receipt", func(t *testing.T) { retrySteering(t, nil) })
	t.Run("by the history", func(t *testing.T) { retrySteering(t, newFailingStore(nil)) })
}

func retrySteering(t *testing.T, store taskstore.Store) {
	synctest.Test(t, func(t *testing.T) {
		r := newFixture(t, Options{Executor: newSteered(), Store: store})
		id := r.launch("go")
		left := atOnce(request(id, "left"))
		r.do(left)
		same(t, describe(r.do(left)), "task WORKING [left]")

		r.do(atOnce(request(id, "ask")))
		synctest.Wait()
		same(t, describe(r.do(left)), "task INPUT_REQUIRED [leftask]")

		r.do(atOnce(request(id, "reply")))
		r.say(id, "end")
		synctest.Wait()
		lines(t, transcript(r.SendStreamingMessage(t.Context(), left)), "task COMPLETED [leftaskend]", "COMPLETED")
		lines(t, history(r.read(id)), "go", "left", "ask", "reply", "end")
		_, err := r.SendMessage(t.Context(), request(id, "late"))
		refused(t, err, a2a.ErrUnsupportedOperation, "has finished")
	})
}

func TestARefusedSteeringMessageLeavesNoTrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newFixture(t, Options{Executor: newSteered()})
		id := r.launch("go")
		_, err := r.SendMessage(t.Context(), request(id, "no"))
		refused(t, err, a2a.ErrUnsupportedOperation, "try later")
		ended := r.say(id, "end")
		same(t, describe(ended), "task COMPLETED [end]")
		lines(t, history(ended), "go", "end")
	})
}
