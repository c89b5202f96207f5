package app

import (
	"path/filepath"
	"testing"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/store/sqlite"
	fake "github.com/ambassy/ambassy/fakes/acpagent"
)

func TestAConversationKeepsItsSourceAndFollowsTheOperatorsModelAndRights(t *testing.T) {
	f := start(t, fake.Script{Models: []string{"usual", "small", "large"}}, "ACP_MODEL=small", "ACP_ALLOW_EXECUTE=true")
	wantStored := func(contextID string, want domain.Spec) {
		t.Helper()
		stored, err := sqlite.ReadConversations(f.ctx, filepath.Join(f.dir, "state/acpbridge/custom"))
		f.must(err)
		for _, c := range stored {
			if c.Key.ContextID == contextID && c.Spec.Equal(want) {
				return
			}
		}
		t.Errorf("no conversation %q with %+v in %+v", contextID, want, stored)
	}
	f.wantResults(fake.Steps(fake.PutFile("kept", "{{model}}"), fake.ShellTerminal("true")), "term-1")
	spec := domain.Spec{Agent: "custom", Model: "small", Source: domain.Source{Kind: domain.Scratch}, Rights: domain.Rights{Execute: domain.ExecuteAlways}}
	wantStored("c", spec)

	f.stop()
	shared, err := filepath.EvalSymlinks(t.TempDir())
	f.must(err)
	f.env = append(f.env, "ACP_MODEL=large", "ACP_ALLOW_EXECUTE=false", "ACP_CWD="+shared)
	f.run()
	f.wantResults(fake.ReadFile("kept"), "small", fake.ShellTerminal("true"), "refused")
	f.send("c", fake.Say("{{model}}")).want(done).wantAnswer("large")
	spec.Model, spec.Rights.Execute = "large", domain.ExecuteNever
	wantStored("c", spec)

	f.send("new", fake.Say("{{cwd}}")).want(done).wantAnswer(shared)
	spec.Source = domain.Source{Kind: domain.Shared, Path: shared}
	wantStored("new", spec)
}
