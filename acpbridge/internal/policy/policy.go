// Package policy decides what an agent may do without a person's approval.
//
// It judges what the adapter chooses to ask about, so it is no sandbox:
// confinement is that. A request passes through it like this:
//
//	calls.Observe(update)                  // each session update, in order
//	request := calls.Permission(params)    // or Terminal, WriteFile
//	verdict := Decide(rules, request)
//	response := Answer(rules, request, verdict.Allow)
package policy

import (
	"fmt"
	"slices"
	"strconv"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/shared/safetext"
)

// Rules is all that Decide knows besides the request.
type Rules struct {
	Rights domain.Rights

	// Workspace is the agent's folder, as the agent was told it.
	Workspace string
	// Protected lists the files and folders that configure an agent, relative to
	// the workspace. Those of git are always protected.
	Protected []string

	// Made says that the bridge made the workspace, and that it is not the operator's own folder.
	Made bool
	// Confined says that the agent runs in the sandbox.
	Confined bool
	// ReadOnly says that the sandbox holds the workspace read-only. Commands are left to it.
	ReadOnly bool
	// Exposed says that the bridge is served beyond loopback.
	Exposed bool

	// AskingMode is the id of the mode in which the agent asks, if it has modes.
	AskingMode string
}

// Verdict is the answer to a request.
type Verdict struct {
	Allow bool
	// Askable says that the operator may overrule this refusal.
	Askable bool
	// Reason is a clause for the log, the caller and the operator.
	Reason string
}

func allow(reason string) Verdict { return Verdict{Allow: true, Reason: reason} }

func refuse(format string, args ...any) Verdict {
	return Verdict{Askable: true, Reason: fmt.Sprintf(format, args...)}
}

// Decide judges a request. It changes nothing, and looks at files only to resolve links.
func Decide(rules Rules, request Request) Verdict {
	offered := slices.ContainsFunc(request.options, saysYes(rules, request))
	if request.switchesMode() {
		if !offered {
			return Verdict{Reason: "the agent may switch only into the mode in which it asks for permission"}
		}
		return allow("it switches into the asking mode")
	}
	if request.Source == FromPermission && !offered {
		return Verdict{Reason: "the agent offered no way to allow this just once"}
	}
	// opencode announces a read or an edit, and then asks about its being outside
	// the workspace under the kind "other". Both descriptions must pass, unless
	// the request is for a command, whose rights include the rest.
	if request.announced != "" && request.announced != request.Kind && request.Kind != acp.ToolKindExecute {
		if verdict := decideAs(request.announced, rules, request); !verdict.Allow {
			return verdict
		}
	}
	return decideAs(request.Kind, rules, request)
}

func decideAs(kind acp.ToolKind, rules Rules, request Request) Verdict {
	switch kind {
	case acp.ToolKindThink:
		return allow("thinking changes nothing")
	case acp.ToolKindRead, acp.ToolKindSearch, acp.ToolKindEdit, acp.ToolKindDelete, acp.ToolKindMove:
		return decideFiles(kind, rules, request)
	default: // execute, fetch, other, and kinds that ACP has yet to name
		return decideExecute(rules, request)
	}
}

func decideFiles(kind acp.ToolKind, rules Rules, request Request) Verdict {
	resolved, err := rules.checkInside(request)
	switch {
	case rules.ReadOnly && !atMostReads(kind):
		return Verdict{Reason: "the caller has made the workspace read-only, with the option readOnly"}
	case err != nil:
		return refuse("%v", err)
	case atMostReads(kind):
		return allow("it names no path outside the workspace")
	case len(resolved) == 0 && rules.Made:
		return allow("it names no path, and the bridge made the workspace")
	case len(resolved) == 0:
		return refuse("it names no path, and the workspace is not one that the bridge made")
	}
	if err := rules.checkUnprotected(request.Paths, resolved, kind != acp.ToolKindEdit); err != nil {
		return refuse("%v", err)
	}
	return allow("every path is inside the workspace")
}

func decideExecute(rules Rules, request Request) Verdict {
	var barred string
	switch {
	case rules.Rights.Execute == domain.ExecuteAlways:
		return allow("ACP_ALLOW_EXECUTE is true")
	case rules.Rights.Execute != domain.ExecuteAuto:
		barred = "ACP_ALLOW_EXECUTE is false"
	case request.MCP && (rules.Confined || !rules.Exposed):
		return allow("ACP_ALLOW_EXECUTE is auto and the tool is from ACP_MCP_SERVERS")
	case !rules.Made:
		barred = "ACP_ALLOW_EXECUTE is auto and the workspace is not one that the bridge made"
	case rules.Exposed && !rules.Confined:
		barred = "ACP_ALLOW_EXECUTE is auto and an unconfined agent is served beyond loopback"
	default:
		return allow("ACP_ALLOW_EXECUTE is auto and the bridge made the workspace")
	}

	// To a tool of another kind, "command" is an argument like any other.
	if request.Command == "" || request.Kind != acp.ToolKindExecute {
		return refuse("%s", barred)
	}
	if err := Commands(rules.Rights.Commands).cover(request.Command, request.Env); err != nil {
		return refuse("%s; %v", barred, err)
	}
	if _, err := rules.checkInside(request); err != nil {
		return refuse("%s; ACP_ALLOW_COMMANDS covers the command, but %v", barred, err)
	}
	return allow("ACP_ALLOW_COMMANDS covers the command")
}

// quote makes the agent's text fit into a reason: short, and free of control
// characters.
func quote(text string) string { return strconv.Quote(safetext.Shorten(text, 200)) }
