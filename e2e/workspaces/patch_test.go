package workspaces_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
	"github.com/ambassy/ambassy/shared/patches"
)

func patchData(t *testing.T, artifact *a2a.Artifact) patches.Patch {
	t.Helper()
	data, ok := patches.Data[patches.Patch](artifact)
	if !ok {
		t.Fatalf("%s has no data part", artifact.Name)
	}
	return data
}

func TestEachPatchAppliesToTheCommitThatItNames(t *testing.T) {
	repo := repository(t)
	bridge, _ := harness.New(t).ACPBridge(acpagent.Script{}, harness.Env{"ACP_REPO": repo})
	first := bridge.A2A().Send(acpagent.Prompt(acpagent.PutFile("shared.txt", "one\n"))).Want(completed)
	second := bridge.A2A().Send(acpagent.Prompt(acpagent.PutFile("shared.txt", "two\n")), harness.InContext(first.ContextID)).Want(completed)

	for _, name := range []string{patches.Turn, patches.Changes} {
		artifact, dir := second.Artifact(name), t.TempDir()
		shell(t, dir, `git clone -q "$repo" checkout`, "repo="+repo)
		for file, artifact := range map[string]*a2a.Artifact{"patch": artifact, "pack": second.Artifact(patches.Bases)} {
			if artifact != nil {
				equal(t, "the error", os.WriteFile(filepath.Join(dir, file), patches.Content(artifact), 0o600), nil)
			}
		}
		equal(t, "the file after "+name, shell(t, dir, `cd checkout; if [ -e ../pack ]; then git unpack-objects <../pack; fi
			git read-tree "$base"; git apply --cached ../patch; git show :shared.txt`, "base="+patchData(t, artifact).BaseCommit), "two\n")
	}
	equal(t, "the turn's base", patchData(t, second.Artifact(patches.Turn)).BaseCommit, patchData(t, first.Artifact(patches.Changes)).ResultCommit)
}
