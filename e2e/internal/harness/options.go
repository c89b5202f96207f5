package harness

import (
	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/options"
)

// Options are those of a conversation, as they stand on the wire.
type Options = map[string]any

// WithOptions puts options into the message.
func WithOptions(given Options) Option {
	return func(m *a2a.Message) { m.Metadata = map[string]any{options.URI: given} }
}
