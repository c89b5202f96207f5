package sqlite

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/core/transcript"
	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/safetext"
	"github.com/ambassy/ambassy/shared/taskstore"
)

func TestTasksFromBeforeTranscriptsShowWhatWasStored(t *testing.T) {
	key, secrets := domain.Key{Owner: owner, ContextID: "c"}, telemetry.Secrets{Masker: safetext.NewMasker("hich")}
	const stored = "done prompt;done ending;parked prompt;parked question W***?;running prompt;"
	for version := 1; version < firstWithTranscripts; version++ {
		database, err := os.ReadFile(fixturePath(version, "db"))
		must(t, err)
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, databaseName), database, 0o600))
		walked := func() string {
			reader, err := OpenTranscripts(t.Context(), dir)
			must(t, err)
			defer reader.Close()
			var course strings.Builder
			must(t, transcript.Walk(t.Context(), reader, func() telemetry.Secrets { return secrets }, key, func(e domain.Entry) error {
				if e.Kind == domain.EntryPrompt {
					e.Text = ""
				}
				course.WriteString(strings.TrimSpace(fmt.Sprintf("%s %s %s", e.TaskID, e.Kind, e.Text)) + ";")
				return nil
			}))
			return course.String()
		}

		equal(t, "before the migration", walked(), stored)
		s, recorder := open(t, dir), transcript.NewRecorder(secrets)
		equal(t, "after it", walked(), stored)
		// The recorded tasks have no answer of the bridge's own kind.
		summary := a2a.NewDataPart(map[string]any{"usage": map[string]any{"turns": 1}, "steps": []any{map[string]any{"title": "make", "status": "failed"}}})
		apply(t, s, "running", taskstore.Update{Artifact: &a2a.Artifact{ID: translate.Answer, Parts: a2a.ContentParts{a2a.NewTextPart("Which one"), summary}}})
		must(t, recorder.Open(t.Context(), s))
		recorder.Record(telemetry.IDs{Caller: owner, ContextID: "c", TaskID: "parked"}, telemetry.MessageTaken{Kind: domain.EntryReply, Text: "This"})
		s.writer.flush()
		page, _, err := recorder.Transcript(t.Context(), key, domain.TranscriptQuery{})
		must(t, err)
		equal(t, "once it has gone on", []any{walked(), len(page.Entries)}, []any{stored + "running tool;running answer W*** one;running cost;parked reply This;", 9})
	}
}
