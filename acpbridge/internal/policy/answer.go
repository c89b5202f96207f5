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
	id, ok := allowOption(rules, request)
	if !allowed || !ok {
		id, ok = rejectOption(request.options)
	}
	if !ok {
		return acp.RequestPermissionResponse{Outcome: acp.NewRequestPermissionOutcomeCancelled()}
	}
	return acp.RequestPermissionResponse{Outcome: acp.NewRequestPermissionOutcomeSelected(id)}
}

func allowOption(rules Rules, request Request) (acp.PermissionOptionId, bool) {
	switches := request.switchesMode()
	for _, option := range request.options {
		if option.Kind == acp.PermissionOptionKindAllowOnce && (!switches || leadsTo(rules.AskingMode, request, option)) {
			return option.OptionId, true
		}
	}
	return "", false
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

func rejectOption(options []acp.PermissionOption) (acp.PermissionOptionId, bool) {
	preferences := []func(acp.PermissionOption) bool{
		// Codex's "cancel" ends the whole turn. Its other reject_once lets it go on.
		func(o acp.PermissionOption) bool {
			return o.Kind == acp.PermissionOptionKindRejectOnce && o.OptionId != "cancel"
		},
		func(o acp.PermissionOption) bool { return o.Kind == acp.PermissionOptionKindRejectOnce },
		func(o acp.PermissionOption) bool { return o.Kind == acp.PermissionOptionKindRejectAlways },
	}
	for _, fits := range preferences {
		if at := slices.IndexFunc(options, fits); at >= 0 {
			return options[at].OptionId, true
		}
	}
	return "", false
}

func (r Request) switchesMode() bool {
	return r.Kind == acp.ToolKindSwitchMode || r.announced == acp.ToolKindSwitchMode ||
		slices.ContainsFunc(r.options, func(o acp.PermissionOption) bool {
			return strings.HasPrefix(string(o.OptionId), exitPlan)
		})
}
