package report

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/parts"
)

func TestTheFirstChunkGoesAtOnceAndTheRestTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, out := time.Now(), New(a2a.TaskInfo{}, false, telemetry.NewStream(telemetry.Secrets{}))
		out.Read(func(task *translate.Task) { task.BeginTurn(100) })
		for _, text := range []string{"a", "b", "c"} {
			out.Write(func(task *translate.Task) []a2a.Event { return task.Update(acp.UpdateAgentMessageText(text)) })
		}
		for _, want := range []struct {
			text string
			at   time.Duration
		}{{"a", 0}, {"bc", 50 * time.Millisecond}} {
			if text := parts.TextOf(out.Next().(*a2a.TaskArtifactUpdateEvent).Artifact.Parts); text != want.text || time.Since(start) != want.at {
				t.Errorf("got %q after %v, want %+v", text, time.Since(start), want)
			}
		}
	})
}
