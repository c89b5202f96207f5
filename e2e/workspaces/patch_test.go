package workspaces_test

import (
	"os"
	"path/filepath"
	"strings"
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

// Git has a sandbox of its own, so it does not matter what has become of the agent's.
func TestAConfinedAgentsWorkComesBackHoweverItsTurnEnds(t *testing.T) {
	harness.NeedConfinement(t)
	r, repo, tools := harness.New(t), repository(t), filepath.Join(t.TempDir(), "bin")
	// This git notes each `status` of a clone, which it can do only outside a sandbox.
	shell(t, repo, `mkdir "$tools"; printf '#!/bin/sh\ncase "$GIT_DIR $*" in */ledger*status*) echo >>"%s" 2>/dev/null;; esac\nexec %s "$@"\n' "$tools/../outside" "$(command -v git)" >"$tools/git"
		chmod +x "$tools/git"`, "tools="+tools)
	env := harness.Env{"ACP_REPO": repo, "PATH": tools + ":" + os.Getenv("PATH")}
	bridge, _ := r.ACPBridge(acpagent.Script{}, env, harness.Env{"ACP_CONFINE": "require", "ACP_MAX_DISK_BYTES": "8000000"})
	client := bridge.A2A()

	died := client.Send(acpagent.Prompt(acpagent.Shell("echo died >shared.txt; git commit -qam 'Before the end'"), acpagent.Exit(1))).Want(a2a.TaskStateFailed)
	history, _ := patches.Data[patches.History](died.Artifact(patches.Commits))
	equal(t, "the commit's message", history.Commits[0].Message, "Before the end")

	cancelled := client.Begin(acpagent.Prompt(acpagent.PutFile("shared.txt", "cancelled\n"), acpagent.Say("written"), acpagent.Stall())).UntilAnswer("written")
	client.Cancel(cancelled.TaskID)
	cancelled.Finish().Want(a2a.TaskStateCanceled)

	stopped := client.Send(acpagent.Prompt(acpagent.Shell("echo stopped >shared.txt; head -c 16000000 /dev/zero >/tmp/hog"))).Want(a2a.TaskStateFailed, "ACP_MAX_DISK_BYTES")
	for want, turn := range map[string]*harness.Turn{"died": died, "cancelled": cancelled, "stopped": stopped} {
		if patch := string(patches.Content(turn.Artifact(patches.Changes))); !strings.HasSuffix(patch, "-original\n+"+want+"\n") {
			t.Errorf("the patch of the turn that %s is:\n%s", want, patch)
		}
	}
	equal(t, "what is beside the tools", shell(t, tools, "ls .."), "bin\n")

	bridge.Stop()
	bridge, _ = r.ACPBridge(acpagent.Script{}, env, harness.Env{"ACP_CONFINE": "off"})
	bridge.A2A().Send(acpagent.Prompt(acpagent.PutFile("shared.txt", "unconfined\n"))).Want(completed)
	equal(t, "what is there with no sandbox", shell(t, tools, "ls .."), "bin\noutside\n")
}
