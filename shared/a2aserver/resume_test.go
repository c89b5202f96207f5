package a2aserver

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/tasks"
	"github.com/ambassy/ambassy/shared/taskstore"
)

// resuming is a script that opts in to its tasks outliving the server.
type resuming struct {
	script
	shown *lineLog
	err   error
}

func (resuming) Prepare(*a2asrv.ExecutorContext) {}

func (r resuming) Resume(_ context.Context, calls []*a2asrv.ExecutorContext) error {
	for _, call := range calls {
		r.shown.add("%s %v", describe(call.StoredTask), history(call.StoredTask))
	}
	return r.err
}

func TestAResumersTasksOutliveTheServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		goOn := make(chan struct{})
		executor := resuming{shown: &lineLog{}, script: script{execute: func(a act) {
			if a.Message != nil {
				simpleAgent(a)
				return
			}
			<-goOn
			a.chunk(" and on")
			a.status(completed, "")
		}}}
		options := Options{Executor: executor, Store: taskstore.NewMemory(taskstore.Limits{})}
		r := newFixture(t, options)
		running, parked := r.launch("hold"), r.launch("ask")
		watched, waiting := r.watch(running), make(chan *a2a.Task)
		go func() { waiting <- r.say("", "hold") }()
		synctest.Wait()
		must(t, r.Close(t.Context()))
		lines(t, watched(), "task SUBMITTED [so far]", "error SERVER_ERROR")
		blocking := <-waiting
		same(t, describe(blocking), "task SUBMITTED [so far]")

		config := Options{Executor: resuming{shown: &lineLog{}, err: errors.New("not now")}, Store: options.Store}
		_, err := tasks.Open(t.Context(), config.tasksConfig(config.newCard(nil)))
		mentions(t, err.Error(), "not now")

		r = newFixture(t, options, oneRunning)
		lines(t, executor.shown.read(), "task SUBMITTED [so far] [hold]", "task SUBMITTED [so far] [hold]")
		watched = r.watch(running)
		close(goOn)
		lines(t, watched(), "task SUBMITTED [so far]", "[ and on]", "COMPLETED")
		synctest.Wait()
		same(t, describe(r.read(blocking.ID)), "task COMPLETED [so far and on]")
		same(t, describe(r.read(parked)), "task INPUT_REQUIRED which?")
	})
}

func TestACancelOutweighsTheShutdownOfAResumer(t *testing.T) {
	slow := resuming{script: script{execute: func(a act) { a.chunk("so far"); time.Sleep(time.Hour) }}}
	simulate(t, Options{Executor: slow}, func(t *testing.T, r *fixture) {
		kept, unwanted := r.launch("go"), r.launch("go")
		go func() { _, _ = r.cancel(unwanted) }()
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		refused(t, r.Close(ctx), context.DeadlineExceeded, "")
		same(t, []a2a.TaskState{r.read(kept).Status.State, r.read(unwanted).Status.State}, []a2a.TaskState{a2a.TaskStateSubmitted, canceled})
	})
}
