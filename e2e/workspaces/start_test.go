package workspaces_test

import (
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/shared/options"
	"github.com/ambassy/ambassy/shared/patches"
)

func TestAConversationSaysWhenItIsBehindAndTakesInNewerWork(t *testing.T) {
	repo := repository(t)
	shell(t, repo, "mkdir docs; echo draft >docs/draft; echo 'repos: []' >.pre-commit-config.yaml")
	bridge, _ := harness.New(t).ACPBridge(acpagent.Script{}, harness.Env{"ACP_REPOS": repo})
	client := bridge.A2A()
	says := func(text, want string) {
		t.Helper()
		if !strings.Contains(text, want) {
			t.Errorf("no %q in: %s", want, text)
		}
	}
	first := client.Send("Hello.", options.Options{Repo: repo + "/docs"}.Attach).Want(completed)
	says(first.Answer(), `working in the folder "docs"`)
	same, update := harness.InContext(first.ContextID), options.Options{Update: true}.Attach
	client.Send(acpagent.Prompt(acpagent.PutFile("shared.txt", "agent\n")), same).Want(completed)

	shell(t, repo, "echo owner >shared.txt; echo final >docs/draft; echo '# newer' >>.pre-commit-config.yaml")
	says(client.Send("Hello.", same).Want(completed).StatusText(), "is behind the repository")
	says(client.Send("Hello.", same, update).Want(a2a.TaskStateRejected).StatusText(), `conflicts with the agent's in "shared.txt"`)

	shell(t, repo, "git checkout -q shared.txt; git add docs; git commit -qm docs")
	updated := client.Send("Hello.", same, update).Want(completed)
	says(updated.Answer(), `"docs/draft"`)
	changes := patchData(t, updated.Artifact(patches.Changes))
	equal(t, "the patch", []any{len(changes.Files), changes.HeadCommit + "\n"}, []any{1, shell(t, repo, "git rev-parse HEAD")})

	later := client.Send("Hello.", same).Want(completed)
	equal(t, "the next turn", []any{later.Answer(), strings.Contains(later.StatusText(), "behind")}, []any{"Hello.", false})
}
