package sqlite

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/taskstore"
)

var update = flag.Bool("update", false, "write the fixture of the current schema version, if it has none")

func fixturePath(version int, ext string) string {
	return filepath.Join("testdata", fmt.Sprintf("schema-%d.%s", version, ext))
}

// Each schema version leaves a database in testdata, with what it held beside it. Every later version must open them all.
func TestDatabasesOfEveryVersionStillOpen(t *testing.T) {
	if _, err := os.Stat(fixturePath(schemaVersion, "db")); err != nil && *update {
		synctest.Test(t, func(t *testing.T) { writeFixture(t, schemaVersion) })
	}
	for version := 1; version <= schemaVersion; version++ {
		database, err := os.ReadFile(fixturePath(version, "db"))
		if err != nil {
			t.Fatalf("%v: a new schema version needs a fixture; run this test with -update", err)
		}
		want, err := os.ReadFile(fixturePath(version, "json"))
		must(t, err)
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, databaseName), database, 0o600))

		s := open(t, dir)
		equal(t, "the content", content(t, s), string(want))
		equal(t, "the schema, against a new database's (was a released migration edited?)", schema(t, s), schema(t, open(t, t.TempDir())))
		oldest, err := s.OldestWork(t.Context(), 1)
		must(t, err)
		equal(t, "whether its work is inherited", oldest[0].Inherited, version < 4)
		if version < 4 { // the migration gives its messages receipts
			receipts, err := s.Receipts(t.Context(), owner, "m-done")
			must(t, err)
			equal(t, "the receipts", receipts, []taskstore.Receipt{{MessageID: "m-done", TaskID: "done"}})
		}
		apply(t, s, "parked", chunk(" and more"), become(a2a.TaskStateCompleted))
		equal(t, "the continued task", outcome(t, s, "parked"), "COMPLETED so far and more")
	}
}

func writeFixture(t *testing.T, version int) {
	dir := t.TempDir()
	s := open(t, dir)
	must(t, s.SaveConversation(t.Context(), sampleConversation()))
	for _, id := range []a2a.TaskID{"done", "parked", "running"} {
		create(t, s, id, "c", a2a.TaskStateSubmitted)
		apply(t, s, id, become(a2a.TaskStateWorking), chunk("so "))
		s.writer.flush()
		apply(t, s, id, chunk("far"))
	}
	apply(t, s, "done", taskstore.Update{Metadata: map[string]any{"key": "value"}, Artifact: &a2a.Artifact{
		ID: "files", Name: "files", Parts: a2a.ContentParts{
			{Content: a2a.Raw{0, 1, 255}, Filename: "a.bin", MediaType: "application/octet-stream"},
			a2a.NewDataPart(map[string]any{"deleted": []any{"b"}}),
		},
	}}, become(a2a.TaskStateCompleted))
	question := become(a2a.TaskStateInputRequired)
	question.Status.Message = &a2a.Message{ID: "question", Role: a2a.MessageRoleAgent, Parts: a2a.ContentParts{a2a.NewTextPart("Which?")}}
	apply(t, s, "parked", question)
	must(t, s.SetPushConfig(t.Context(), owner, taskstore.PushConfig{
		Version: a2a.Version, PushConfig: a2a.PushConfig{TaskID: "parked", ID: "hook", URL: "https://example.com/hook"},
	}))

	must(t, os.WriteFile(fixturePath(version, "json"), []byte(content(t, s)), 0o600))
	must(t, s.Close())
	database, err := os.ReadFile(filepath.Join(dir, databaseName))
	must(t, err)
	must(t, os.WriteFile(fixturePath(version, "db"), database, 0o600))
}

func content(t *testing.T, s *Store) string {
	page, err := s.List(t.Context(), owner, taskstore.Query{Limit: 10})
	must(t, err)
	conversations, err := s.Conversations(t.Context())
	must(t, err)
	configs, err := s.PushConfigs(t.Context(), owner, "parked")
	must(t, err)
	text, err := json.MarshalIndent([]any{page.Total, page.Tasks, conversations, configs}, "", "  ")
	must(t, err)
	return string(text) + "\n"
}

func schema(t *testing.T, s *Store) (text string) {
	must(t, s.reader.one(t.Context(), "SELECT group_concat(sql, char(10) ORDER BY name) FROM sqlite_schema", nil, &text))
	return text
}
