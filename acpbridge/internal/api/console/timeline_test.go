package console

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/ambassy/ambassy/acpbridge/internal/api/admin"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// oneEnding is a transcript with nothing but the ending of the task "t", at version 5.
type oneEnding struct{}

func (oneEnding) Transcript(_ context.Context, _ domain.Key, query domain.TranscriptQuery) (domain.Transcript, bool, error) {
	found := domain.Transcript{Version: 5}
	if query.Since < found.Version {
		found.Entries = []domain.Entry{{Seq: 1, Version: found.Version, Kind: domain.EntryEnding, TaskID: "t"}}
	}
	return found, true, nil
}

func TestAnEndingThatIsReadBeforeItsTaskHasEndedGetsItsChangesLater(t *testing.T) {
	agent := admin.NewAgent("a", nil, nil)
	agent.Open(admin.Services{Transcripts: oneEnding{}})
	c := &console{api: &admin.API{Agents: []*admin.Agent{agent}}}
	refresh := func(cursor string, task domain.TaskSummary) (timeline, error) {
		request := httptest.NewRequest(http.MethodGet, "/conversation", nil)
		request.Header.Set("Ambassy-Cursor", cursor)
		return c.timeline(request, heading{Summary: domain.Summary{Ref: domain.Ref{Agent: "a"}}, Tasks: []domain.TaskSummary{task}})
	}
	for _, cursor := range []string{"", "3 0 9"} {
		ended := domain.TaskSummary{ID: "t", State: domain.Completed, Changes: "1 file"}
		first, err1 := refresh(cursor, domain.TaskSummary{ID: "t", State: domain.Running})
		second, err2 := refresh(first.cursor.String(), ended)
		third, err3 := refresh(second.cursor.String(), ended)
		if err := errors.Join(err1, err2, err3); err != nil || len(second.Entries) != 1 || second.Entries[0].Changes != ended.Changes || len(third.Entries) != 0 {
			t.Errorf("from %q came %+v and then %+v (%v)", cursor, second.Entries, third.Entries, err)
		}
	}
}
