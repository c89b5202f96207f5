//go:build cluster

package cluster_test

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/cluster"
	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestPruningAtOneReplicaRemovesWhatAnotherHolds(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Config{Replicas: 2})
	holder, other := c.Replicas[0], c.Replicas[1]
	prune := func(env harness.Env, want string, args ...string) {
		t.Helper()
		out := other.Fixture.Run("acpbridge", other.Env.With(env), append([]string{"prune"}, args...)...)
		if out.Code != 0 || !strings.Contains(out.Stdout, want) {
			t.Fatalf("prune exited with %d, and did not say %q:\n%s%s", out.Code, want, out.Stdout, out.Stderr)
		}
	}
	blobBytes := func() (total int64) {
		_ = filepath.Walk(c.BlobDir, func(_ string, info fs.FileInfo, err error) error {
			if err == nil && info.Mode().IsRegular() {
				total += info.Size()
			}
			return nil
		})
		return total
	}
	const mebibyte = 1 << 20
	large := holder.A2A().Send(acpagent.Prompt(acpagent.Shell("head -c 3000000 /dev/urandom > large")), harness.InContext("large")).Want(a2a.TaskStateCompleted)
	holder.A2A().Send(acpagent.Prompt(acpagent.PutFile("note", "old")), harness.InContext("small")).Want(a2a.TaskStateCompleted)
	parked := holder.A2A().Send(acpagent.Prompt(acpagent.Ask("Which?", "this", "that"))).Want(a2a.TaskStateInputRequired)
	harness.Eventually(t, "the large workspace is saved", func() bool { return blobBytes() > 2*mebibyte })

	prune(nil, "Removed 0 conversation(s), 0 task(s)")
	prune(harness.Env{"ACP_MAX_STORAGE_BYTES": "2MiB"}, "Removed context large")
	equal(t, "whether its blobs have gone", blobBytes() < mebibyte, true)
	prune(nil, "Removed 1 conversation(s)", "--older-than", "0s")
	_, err := holder.A2A().GetTask(harness.Context(t), &a2a.GetTaskRequest{ID: large.TaskID})
	equal(t, "whether the old task has gone", errors.Is(err, a2a.ErrTaskNotFound), true)

	again := other.A2A().Send(acpagent.Prompt(acpagent.Shell("test -e note && echo kept || echo anew"), acpagent.SayResult()), harness.InContext("small")).Want(a2a.TaskStateCompleted)
	equal(t, "whether a pruned context starts anew", strings.Contains(again.Answer(), "anew"), true)
	other.A2A().Send("this", harness.ReplyTo(parked)).Want(a2a.TaskStateCompleted)
}

func TestReplicasPruneByThemselves(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Config{Replicas: 1, Env: harness.Env{"ACP_RETENTION_MS": "2000"}})
	c.Replicas[0].A2A().Send("hello").Want(a2a.TaskStateCompleted)
	harness.Eventually(t, "nothing is left", func() bool {
		return c.SQL("SELECT (SELECT count(*) FROM tasks) + (SELECT count(*) FROM conversations) + (SELECT count(*) FROM transcripts)") == "0"
	})
}
