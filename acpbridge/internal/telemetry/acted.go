package telemetry

import "github.com/ambassy/ambassy/shared/safetext"

// Action is something that an operator does.
type Action string

// The actions, as they are logged.
const (
	ActionStart    Action = "start"
	ActionFollowUp Action = "follow_up"
	ActionAnswer   Action = "answer"
	ActionSteer    Action = "steer"
	ActionCancel   Action = "cancel"
	ActionApprove  Action = "approve"
	ActionDeny     Action = "deny"
	ActionDoctor   Action = "doctor"
)

// Acted is an operator's action, once it is done. Err is why it was refused, if it
// was, and then the ids may name nothing that exists.
type Acted struct {
	Actor                 string
	Action                Action
	MessageID, ApprovalID string
	Err                   error
}

func (e Acted) log(r record) {
	line := r.call().Str("actor", e.Actor).Str("action", string(e.Action))
	if e.MessageID != "" {
		line = line.Str("messageId", safetext.Shorten(e.MessageID, maxIDBytes))
	}
	if e.ApprovalID != "" {
		line = line.Str("approvalId", safetext.Shorten(e.ApprovalID, maxIDBytes))
	}
	if e.Err != nil {
		line = line.Str("refused", r.Quote(e.Err.Error()))
	}
	line.Msg("operator.action")
}
