package executor

import (
	"context"
	"maps"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/ambassy/ambassy/shared/giturl"
	"github.com/ambassy/ambassy/shared/options"
)

// misplaced marks a message whose request had options in its own metadata.
const misplaced = options.URI + "#misplaced"

// Prepare has misplaced options stored with their message, so that it is refused after a restart too.
func (*Executor) Prepare(call *a2asrv.ExecutorContext) {
	if call.Metadata[options.URI] != nil {
		marked := map[string]any{}
		maps.Copy(marked, call.Message.Metadata)
		marked[misplaced], call.Message.Metadata = true, marked
	}
}

// optionsOf returns the options of a call's message. They count whether or not the
// request has activated the extension, since to ignore readOnly would do harm.
func optionsOf(call *a2asrv.ExecutorContext) (options.Options, error) {
	if call.Message.Metadata[misplaced] != nil {
		return options.Options{}, options.Refuse(options.URI, "it belongs in the metadata of the message, not of the request")
	}
	return options.Read(call.Message.Metadata)
}

// startingOptions returns those of a task that has not begun: the message's, over those of the empty messages before it.
func startingOptions(call *a2asrv.ExecutorContext) (options.Options, error) {
	if _, err := optionsOf(call); err != nil {
		return options.Options{}, err
	}
	messages := []*a2a.Message{call.Message}
	if call.StoredTask != nil {
		messages = slices.Concat(call.StoredTask.History, messages)
	}
	merged, content := map[string]any{}, []*a2a.Part(nil)
	for _, message := range messages {
		content = append(content, message.Parts...)
		given, _ := message.Metadata[options.URI].(map[string]any)
		for key, value := range given {
			if value != nil {
				merged[key] = value
			}
		}
	}
	o, err := options.Read(map[string]any{options.URI: merged})
	if err != nil {
		return o, err
	}
	if o.Checkout, err = options.ReadCheckout(content); o.Checkout != nil && !giturl.Is(o.Repo) {
		err = options.Refuse("repo", "the message brings a checkout, so this must be the URL of its repository")
	}
	return o, err
}

// checkUnchanged refuses a message to a task that has begun if its options would change anything.
func (e *Executor) checkUnchanged(ctx context.Context, call *a2asrv.ExecutorContext) error {
	o, err := optionsOf(call)
	if err != nil {
		return err
	}
	return e.Conversations.Unchanged(ctx, keyOf(call), o)
}
