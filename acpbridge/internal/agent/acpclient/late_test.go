package acpclient

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	acp "github.com/coder/acp-go-sdk"
)

const ms = time.Millisecond

func TestTheWaitForLateTextFollowsWhatTheAgentDoes(t *testing.T) {
	l := &LateText{Wait: 250 * ms}
	want := func(what string, took time.Duration, empty bool, quiet time.Duration) {
		t.Helper()
		if got := l.quietFor(took, empty); got != quiet {
			t.Errorf("%s: %v, want %v", what, got, quiet)
		}
	}
	for range trialTurns {
		want("a first turn", ms, false, 250*ms)
	}
	want("a quick turn", 20*ms, false, 60*ms)
	want("a turn with nothing in it yet", ms, true, 250*ms)
	want("a slower turn", time.Second, false, 100*ms)
	want("a long turn", time.Minute, false, 250*ms)
	l.note(time.Minute)
	want("after work in the background", ms, false, 60*ms)
	l.note(30 * ms)
	want("after late text", ms, false, 250*ms)
	l.note(400 * ms)
	want("after text that the wait missed", ms, false, 800*ms)
}

type listener struct {
	Client
	text string
}

func (l *listener) Update(update acp.SessionUpdate) {
	l.text += update.AgentMessageChunk.Content.Text.Text
}

func TestATurnWaitsForAsLongAsItsTextTrails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, turn := &Adapter{life: context.Background()}, new(listener)
		a.beginTurn(Turn{Client: turn})
		a.noteResponse()
		go func() {
			for range 20 {
				time.Sleep(200 * ms)
				a.notified(acp.ClientMethodSessionUpdate, []byte(`{"update":{"sessionUpdate":"agent_message_chunk","content":"x"}}`))
			}
		}()
		began := time.Now()
		a.awaitQuiet(t.Context(), 250*ms)
		if ending := a.endTurn(); len(turn.text) != 20 || ending.Empty || time.Since(began) != 4250*ms {
			t.Errorf("got %q and %+v after %v", turn.text, ending, time.Since(began))
		}
	})
}
