//go:build cluster

package cluster_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/cluster"
	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// runDocumented runs the block of backups.md that has this program in it.
func runDocumented(t *testing.T, c *cluster.Cluster, program, backup string) {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(harness.Root(t), "docs", "operate", "backups.md"))
	must(t, err)
	block := regexp.MustCompile("```sh\n([^`]*" + program + "[^`]*)```").FindSubmatch(page)
	if block == nil {
		t.Fatalf("backups.md has no commands with %s", program)
	}
	tools := filepath.Dir(c.Server.Command(harness.Context(t), program).Path)
	cmd := exec.CommandContext(harness.Context(t), "sh", "-ec", string(block[1]))
	cmd.Env = harness.Env{"PATH": tools + ":" + os.Getenv("PATH"), "BACKUP": backup, "ACP_DATABASE_URL": c.DatabaseURL, "ACP_BLOB_URL": c.BlobDir}.List()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", block[1], err, out)
	}
}

func TestTheDocumentedBackupRestores(t *testing.T) {
	t.Parallel()
	c, backup := cluster.Start(t, cluster.Config{Replicas: 1, Env: harness.Env{"ACP_LEASE_MS": "4000"}}), t.TempDir()
	replica := c.Replicas[0]
	write := func(text string) *harness.Turn {
		return replica.A2A().Send(acpagent.Prompt(acpagent.PutFile("a.txt", text)), harness.InContext("files")).Want(a2a.TaskStateCompleted)
	}
	first := write("backed up")
	parked := replica.A2A().Send(acpagent.Prompt(acpagent.Ask("Which colour?", "red", "green"))).Want(a2a.TaskStateInputRequired)
	runDocumented(t, c, "pg_dump", backup)
	later := write("later")
	replica.Stop()

	// The replica keeps its cache, which is newer than the backup.
	restored := cluster.Start(t, cluster.Config{})
	runDocumented(t, restored, "pg_restore", backup)
	replica.Restart(harness.Env{"ACP_DATABASE_URL": restored.DatabaseURL, "ACP_BLOB_URL": restored.BlobDir})
	harness.Eventually(t, "the dump's leases run out", func() bool {
		return restored.SQL("SELECT count(*) = 1 AND min(joined) > (SELECT to_timestamp(max(updated) / 1000.0) FROM tasks) FROM replicas") == "t"
	})
	client := replica.A2A()
	client.Get(first.TaskID).Want(a2a.TaskStateCompleted)
	equal(t, "the task from after the backup", restored.SQL("SELECT count(*) FROM tasks WHERE id = '"+string(later.TaskID)+"'"), "0")
	next := client.Send(acpagent.Prompt(acpagent.Shell("cat a.txt"), acpagent.Say("{{result}}")), harness.InContext("files")).Want(a2a.TaskStateCompleted)
	equal(t, "the file and the session", []string{next.Answer(), next.Session()}, []string{"backed up", "resumed"})
	client.Send("green", harness.ReplyTo(parked)).Want(a2a.TaskStateCompleted)
}
