package translate

import (
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	acp "github.com/coder/acp-go-sdk"
)

// maxNotices of the agent's are repeated in the final status. All are streamed.
const maxNotices = 5

// Remarks is what an agent said in one turn apart from its answer.
type Remarks struct {
	// Notices are for the final status.
	Notices []string
	// Failed says that one of them was an error.
	Failed bool
	// Unreadable says that a file of the answer could not be decoded.
	Unreadable bool
}

// Remarks returns those of the latest turn.
func (t *Task) Remarks() Remarks { return t.remarks }

func (t *Task) notice(notice *acp.SessionUpdateNotice) []a2a.Event {
	opening := "The agent notes"
	switch notice.Severity {
	case acp.NoticeSeverityWarning:
		opening = "The agent warns"
	case acp.NoticeSeverityError:
		opening, t.remarks.Failed = "The agent reports an error", true
	}
	return t.remark(opening, joinNonEmpty(": ", strings.TrimSuffix(notice.Title, "."), orZero(notice.Description)))
}

// compaction leaves out the summary, which is for the model.
func (t *Task) compaction(change *acp.SessionCompactionUpdate) []a2a.Event {
	switch change.Status {
	case acp.CompactionStatusInProgress:
		return t.Progress(KindWaiting, "The agent is compacting its context.", nil)
	case acp.CompactionStatusCompleted:
		return t.remark("The agent compacted its context, so it may have forgotten details", "")
	case acp.CompactionStatusFailed:
		return t.remark("The agent could not compact its context", valueOf(change.Error))
	}
	return nil
}

func (t *Task) remark(opening, detail string) []a2a.Event {
	line := strings.TrimRight(joinNonEmpty(": ", opening, t.quote(detail)), ". \n") + "."
	switch kept := &t.remarks.Notices; {
	case slices.Contains(*kept, line):
		return nil
	case len(*kept) < maxNotices:
		*kept = append(*kept, line)
	case len(*kept) == maxNotices:
		*kept = append(*kept, "Further notices of the agent's were only streamed.")
	}
	return t.Progress(KindNotice, line, nil)
}
