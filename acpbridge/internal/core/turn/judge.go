package turn

import (
	"cmp"
	"errors"
	"strings"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/acpclient"
	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
)

const didNothing = "did nothing, by its own account: its turn had no text and no tool call"

var errUnreadableFile = errors.New("the answer lacks a file, because the agent's encoding of it could not be read")

// judge returns why a turn that the agent ended in good order has failed all the
// same, if it has, and what else its caller must know.
func (t *turn) judge(ending acpclient.Ending) (notices []string, failure error) {
	var remarks translate.Remarks
	t.Report.Read(func(task *translate.Task) { remarks = task.Remarks() })
	t.Report.Repeat(remarks.Notices...)
	notices, failure = ending.Notices, ending.Unreadable
	if remarks.Unreadable {
		failure = cmp.Or(failure, errUnreadableFile)
	}
	if ending.StopReason == "error" { // no part of ACP, and it comes without a cause
		stderr, _ := t.Instance.Adapter.Stderr()
		failure = cmp.Or(failure, errors.New(`the agent ended its turn with the stop reason "error"`+stderr))
	}
	if failure != nil || !ending.Empty || ending.StopReason != acp.StopReasonEndTurn || t.ctx.Err() != nil {
		return notices, failure
	}
	stderr, namesFailure := t.Instance.Adapter.Stderr()
	if namesFailure || remarks.Failed {
		return notices, errors.New("the agent " + didNothing + stderr)
	}
	return append(notices, "The agent "+didNothing+strings.TrimSuffix(stderr, ".")+"."), nil
}
