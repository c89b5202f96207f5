package conversation

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
	"github.com/ambassy/ambassy/shared/parts"
)

func TestTheTurnLimitLeavesOutWaitsOnTheCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, c := time.Now(), startClock(4*time.Hour, time.Hour, time.Minute)
		time.Sleep(time.Hour)
		c.pause()
		time.Sleep(20 * time.Hour)
		c.resume()
		if got := (<-c.limit.C).Sub(start); got != 24*time.Hour {
			t.Errorf("the limit came after %v", got)
		}
	})
}

func TestSilenceRunsFromTheLastSign(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, c := time.Now(), startClock(time.Hour, 15*time.Minute, time.Minute)
		for <-c.silence.C; !c.silentSince(start.Add(10 * time.Minute)); {
			<-c.silence.C
		}
		if got := time.Since(start); got != 25*time.Minute {
			t.Errorf("silence was found after %v", got)
		}
	})
}

func TestTheFirstChunkGoesAtOnceAndTheRestTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, out := time.Now(), newOutbox(translate.New(a2a.TaskInfo{}, false))
		out.read(func(task *translate.Task) { task.BeginTurn(100) })
		for _, text := range []string{"a", "b", "c"} {
			out.write(func(task *translate.Task) []a2a.Event { return task.Update(acp.UpdateAgentMessageText(text)) })
		}
		for _, want := range []struct {
			text string
			at   time.Duration
		}{{"a", 0}, {"bc", 50 * time.Millisecond}} {
			if text := parts.TextOf(out.take().(*a2a.TaskArtifactUpdateEvent).Artifact.Parts); text != want.text || time.Since(start) != want.at {
				t.Errorf("got %q after %v, want %+v", text, time.Since(start), want)
			}
		}
	})
}
