package policy

import (
	"slices"
	"strings"

	acp "github.com/coder/acp-go-sdk"
)

// exitPlan starts the id of each option with which Claude leaves plan mode. The
// rest of the id is the only sign of the mode that the option leads to.
const exitPlan = "exit-plan-"

// Answer picks the option that says yes or no to a permission request. Ids
// differ between agents, so it goes by kind. It never picks allow_always, which
// agents write to disk, and says no where no option fits a yes.
func Answer(rules Rules, request Request, allowed bool) acp.RequestPermissionResponse {
	offered, yes := request.options, saysYes(rules, request)
	// The best comes first. Codex's "cancel" ends the whole turn; its other reject_once lets it go on.
	for _, fits := range []func(acp.PermissionOption) bool{
		func(o acp.PermissionOption) bool { return allowed && yes(o) },
		func(o acp.PermissionOption) bool {
			return o.Kind == acp.PermissionOptionKindRejectOnce && o.OptionId != "cancel"
		},
		func(o acp.PermissionOption) bool { return o.Kind == acp.PermissionOptionKindRejectOnce },
		func(o acp.PermissionOption) bool { return o.Kind == acp.PermissionOptionKindRejectAlways },
	} {
		if at := slices.IndexFunc(offered, fits); at >= 0 {
			return acp.RequestPermissionResponse{Outcome: acp.NewRequestPermissionOutcomeSelected(offered[at].OptionId)}
		}
	}
	return acp.RequestPermissionResponse{Outcome: acp.NewRequestPermissionOutcomeCancelled()}
}

// saysYes returns the test for an option that allows the request once, and that leads
// into no mode but the asking one.
func saysYes(rules Rules, request Request) func(acp.PermissionOption) bool {
	switches := request.switchesMode()
	return func(o acp.PermissionOption) bool {
		return o.Kind == acp.PermissionOptionKindAllowOnce && (!switches || leadsTo(rules.AskingMode, request, o))
	}
}

func leadsTo(mode string, request Request, option acp.PermissionOption) bool {
	if mode == "" {
		return false
	}
	if destination, named := strings.CutPrefix(string(option.OptionId), exitPlan); named {
		return destination == mode
	}
	return string(option.OptionId) == mode || request.mode == mode
}

func (r Request) switchesMode() bool {
	return r.Kind == acp.ToolKindSwitchMode || r.announced == acp.ToolKindSwitchMode ||
		slices.ContainsFunc(r.options, func(o acp.PermissionOption) bool {
			return strings.HasPrefix(string(o.OptionId), exitPlan)
		})
}
