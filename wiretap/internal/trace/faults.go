package trace

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ambassy/ambassy/wiretap/internal/wire"
)

// maxArtifacts bounds the ids that are remembered for one stream.
const maxArtifacts = 4096

// fault records a breach of the protocol. The tap reports one only when it is
// sure: what lies beyond the capture limit gets the benefit of the doubt.
func (x *Exchange) fault(code, format string, args ...any) {
	x.emit(&Record{Type: TypeFault, Fault: code, Text: fmt.Sprintf(format, args...)})
}

// checkVersion finds a 1.0 call that an agent will take for 0.3. The version
// may also be given as a query parameter.
func (x *Exchange) checkVersion(call wire.Call) {
	if call.Version == wire.V1 && x.request.Header.Get("A2A-Version") == "" && !strings.Contains(strings.ToLower(x.request.URL.RawQuery), "a2a-version=") {
		x.fault("missing_version", `%s is A2A 1.0, but no A2A-Version header was sent, which means 0.3; add "A2A-Version: 1.0"`, call.Name)
	}
}

// A streamCheck follows the events of one stream.
type streamCheck struct {
	exchange  *Exchange
	existing  bool   // the task may be older than the stream
	events    int    // how many so far
	ended     string // what ended the stream, if anything has
	mayClose  bool   // closing now would be in order
	state     string
	artifacts map[string]bool
	blind     bool // the task may have artifacts that were not seen
}

func (c *streamCheck) event(e wire.Event, cut bool) {
	switch e.Kind {
	case wire.KindTask, wire.KindMessage, wire.KindStatus, wire.KindArtifact, wire.KindError:
	default:
		if cut {
			c.events++
			c.blind, c.mayClose = true, true
		} else {
			c.exchange.fault("not_an_event", "the frame's data is no task, message, status update, artifact update or error")
		}
		return
	}
	c.events++
	first := c.events == 1
	if c.ended != "" {
		c.exchange.fault("event_after_end", "an event (%s) came after %s had ended the stream", e.Kind, c.ended)
	}
	if first && (e.Kind == wire.KindStatus || e.Kind == wire.KindArtifact) {
		c.exchange.fault("bad_first_event", "the stream opens with an update (%s), not with a task or a message", e.Kind)
		c.blind = c.existing
	}
	for _, artifact := range e.Artifacts {
		if known := c.remember(artifact.ID); !known && e.Append && !c.blind {
			c.exchange.fault("unknown_artifact", "an append to the artifact %q, which was never started", clip(artifact.ID))
		}
	}
	if e.Kind == wire.KindTask && cut {
		c.blind = true
	}
	c.advance(e, first, cut)
}

// advance notes whether the event ends the stream, or lets it end. A task that
// waits for its caller does the latter: a subscription follows it further.
func (c *streamCheck) advance(e wire.Event, first, cut bool) {
	if e.Kind == wire.KindTask || e.Kind == wire.KindStatus {
		c.state = clip(e.State)
		c.mayClose = e.Interrupted() || cut && e.State == ""
	}
	switch {
	case c.ended != "":
	case e.Terminal():
		c.ended = c.state
	case e.Kind == wire.KindError:
		c.ended = "an error"
	case e.Kind == wire.KindMessage && first:
		c.ended = "a direct message"
	case e.Final:
		c.ended = `"final": true`
	}
}

func (c *streamCheck) remember(id string) (known bool) {
	if id == "" || len(c.artifacts) >= maxArtifacts {
		c.blind = true
		return false
	}
	if id = clip(id); c.artifacts[id] {
		return true
	}
	if c.artifacts == nil {
		c.artifacts = map[string]bool{}
	}
	c.artifacts[id] = true
	return false
}

// end judges a stream that the agent has closed or lost.
func (c *streamCheck) end(insideFrame bool) {
	switch {
	case insideFrame:
		c.exchange.fault("no_ending", "the stream stopped inside a frame, before the blank line that ends it")
	case c.ended != "" || c.mayClose:
	case c.events == 0:
		c.exchange.fault("no_ending", "the stream stopped before any event")
	default:
		c.exchange.fault("no_ending", "the stream stopped with no ending; the task was last %s", cmp.Or(c.state, "in no state"))
	}
}
