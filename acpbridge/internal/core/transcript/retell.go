package transcript

import (
	"strconv"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/acpbridge/internal/core/translate"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/telemetry"
	"github.com/ambassy/ambassy/shared/parts"
)

// retell makes entries of a task from before transcripts, by way of the events that it would have caused. The
// task does not say when each thing happened, so its answer follows all of its messages, and all have its last time.
func retell(task *a2a.Task, secrets telemetry.Secrets) (entries []domain.Entry) {
	d := (&Recorder{secrets: secrets}).newDraft(domain.Key{}, string(task.ID))
	fold := func(event telemetry.Event) {
		d.fold(event)
		d.bytes = 0 // no store lags behind
	}
	retellMessages(task.History, fold)
	for _, artifact := range task.Artifacts {
		if artifact.ID == translate.Answer {
			retellAnswer(artifact.Parts, fold)
		}
	}
	if outcome, ok := translate.Chosen(task.Status); ok {
		fold(outcome)
	}
	d.endSpeech()

	for _, it := range d.unwritten {
		if task.Status.Timestamp != nil {
			it.Time = *task.Status.Timestamp
		}
		entries = append(entries, it.entry(d.editorOf(it)))
	}
	return entries
}

func retellMessages(history []*a2a.Message, fold func(telemetry.Event)) {
	for i, message := range history {
		switch {
		case message.Role == a2a.MessageRoleAgent:
			fold(telemetry.OutcomeChosen{State: domain.NeedsAnswer, Text: parts.MessageText(message)})
		case i == 0:
			fold(translate.Taken(domain.EntryPrompt, message, nil))
		case history[i-1].Role == a2a.MessageRoleAgent:
			fold(translate.Taken(domain.EntryReply, message, history[i-1]))
		default:
			fold(translate.Taken(domain.EntrySteer, message, nil))
		}
	}
}

func retellAnswer(answer []*a2a.Part, fold func(telemetry.Event)) {
	var summary struct {
		Usage *domain.Budget   `json:"usage"`
		Steps []translate.Step `json:"steps"`
	}
	_ = parts.DecodeData(answer, &summary) // only a closed answer has one
	for i, step := range summary.Steps {
		status := step.Status
		switch status {
		case translate.StepUnknown:
			status = translate.StepCompleted
		case translate.StepUnfinished:
			status = "in_progress"
		}
		fold(telemetry.ToolChanged{
			ID: strconv.Itoa(i + 1), Title: step.Title, Kind: string(step.Kind), Status: string(status),
			ExitCode: step.ExitCode, Took: time.Duration(step.Seconds * float64(time.Second)), Shown: step.Error,
		})
	}
	fold(telemetry.Said{Text: parts.TextOf(answer)})
	for _, file := range parts.FilesOf(answer) {
		fold(telemetry.Said{Attachment: translate.NameOf(file)})
	}
	if summary.Usage != nil {
		fold(telemetry.TurnEnded{Usage: *summary.Usage})
	}
}
