package workspaces_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestAConversationGoesOnWhenItsFolderIsDeletedUnderItsAdapter(t *testing.T) {
	t.Parallel()
	bridge, _ := harness.New(t).ACPBridge(acpagent.Script{})
	client := bridge.A2A()
	for deleted, want := range map[string]struct{ notice, session string }{
		".":  {"were deleted", "resumed"},
		"..": {"workspace is gone", "restarted"},
	} {
		first := client.Send(acpagent.Prompt(acpagent.Say("{{cwd}}"))).Want(completed)
		work := first.Answer()
		if !strings.HasPrefix(filepath.Base(filepath.Dir(work)), "ws-") {
			t.Fatalf("the agent works in %q", work)
		}
		must(t, os.RemoveAll(filepath.Join(work, deleted)))

		second := client.Send(acpagent.Prompt(acpagent.PutFile("new", "x"), acpagent.Say("done")), harness.InContext(first.ContextID)).Want(completed, want.notice)
		equal(t, "the session", second.Session(), want.session)
		equal(t, "the first file", second.Artifact("files").Parts[0].Filename, "new")
	}
}
