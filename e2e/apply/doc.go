// Package apply tests the whole way of a change: from the owner's repository to
// the agent's clone, back as a patch, and in through mcpbridge apply.
package apply
