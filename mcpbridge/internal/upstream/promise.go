package upstream

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/shared/parts"
)

// SendsOnce reports whether the agent takes a repeated messageId as the same message.
func (c *Card) SendsOnce() bool {
	return slices.ContainsFunc(c.Capabilities.Extensions, func(extension a2a.AgentExtension) bool { return extension.URI == parts.SendOnceURI })
}

// ourRefusal is how Ambassy's servers word a -32000. Others use that code for any failure.
var ourRefusal = regexp.MustCompile(`the agent (is at its limit|works on at most|has no memory free|is shutting down)`)

// TryAgain reports whether the answer to a request says that it was not acted on, and may be later.
func TryAgain(err error) bool {
	_, busy := RetryAfter(err)
	return busy || errors.Is(err, a2a.ErrServerError) && ourRefusal.MatchString(err.Error())
}

// ShuttingDown reports whether the agent has said that it is on its way out.
func ShuttingDown(err error) bool {
	return TryAgain(err) && strings.Contains(err.Error(), "shutting down")
}

// Away reports whether a request failed as it would while its agent restarts.
func Away(err error) bool {
	return err != nil && (FaultOf(err) == Unreachable || ShuttingDown(err))
}
