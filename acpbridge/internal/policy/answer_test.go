package policy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// options turns "id:kind id:kind" into JSON.
func options(list string) string {
	var items []string
	for option := range strings.FieldsSeq(list) {
		id, kind, _ := strings.Cut(option, ":")
		items = append(items, fmt.Sprintf(`{"optionId":%q,"name":"","kind":%q}`, id, kind))
	}
	return "[" + strings.Join(items, ",") + "]"
}

func chosen(rules Rules, request Request, allowed bool) string {
	if selected := Answer(rules, request, allowed).Outcome.Selected; selected != nil {
		return string(selected.OptionId)
	}
	return "(cancelled)"
}

func TestAnswerGoesByKind(t *testing.T) {
	for _, tt := range []struct{ name, offered, yes, no string }{
		{"Claude", "allow-once:allow_once allow-with-updates:allow_always reject:reject_once", "allow-once", "reject"},
		{"Codex", "allow_once:allow_once allow_for_session:allow_always cancel:reject_once", "allow_once", "cancel"},
		{"Codex with a way to go on", "allow_once:allow_once cancel:reject_once decline:reject_once", "allow_once", "decline"},
		{"Gemini", "proceed_always:allow_always proceed_once:allow_once cancel:reject_once", "proceed_once", "cancel"},
		{"ids that mislead", "reject:allow_once never:reject_always allow:reject_once", "reject", "allow"},
		{"only for ever", "always:allow_always never:reject_always", "never", "never"},
		{"no way to refuse", "once:allow_once", "once", "(cancelled)"},
		{"nothing", "", "(cancelled)", "(cancelled)"},
	} {
		request := permission(t, &Calls{}, "1", `"kind":"think"`, options(tt.offered))
		if yes, no := chosen(Rules{}, request, true), chosen(Rules{}, request, false); yes != tt.yes || no != tt.no {
			t.Errorf("%s: yes is %s and no is %s, want %s and %s", tt.name, yes, no, tt.yes, tt.no)
		}
	}
}

// The log must not say "allowed" of what the agent hears as a no.
func TestNoOptionThatFitsIsARefusal(t *testing.T) {
	verdict := Decide(Rules{}, permission(t, &Calls{}, "1", `"kind":"think"`, options("always:allow_always no:reject_once")))
	if check(t, verdict, false, "just once"); verdict.Askable {
		t.Error("the operator is offered what cannot be answered")
	}
}

func TestSwitchModeOnlyIntoTheAskingMode(t *testing.T) {
	const switchMode = `"kind":"switch_mode"`
	for _, tt := range []struct{ name, asking, fields, offered, want string }{
		{"Claude leaves plan mode", "default", switchMode, "exit-plan-auto:allow_once exit-plan-default:allow_once reject:reject_once", "exit-plan-default"},
		{"only into auto", "default", switchMode, "exit-plan-auto:allow_once reject:reject_once", "reject"},
		{"only for ever", "default", switchMode, "exit-plan-default:allow_always reject:reject_once", "reject"},
		{"under another kind", "default", `"kind":"other"`, "exit-plan-auto:allow_once reject:reject_once", "reject"},
		{"the id is the mode", "ask", switchMode, "code:allow_once ask:allow_once reject:reject_once", "ask"},
		{"the input names the asking mode", "ask", switchMode + `,"rawInput":{"modeId":"ask"}`, "yes:allow_once reject:reject_once", "yes"},
		{"the input names another", "ask", switchMode + `,"rawInput":{"mode":"code"}`, "yes:allow_once reject:reject_once", "reject"},
		{"no destination", "ask", switchMode, "yes:allow_once reject:reject_once", "reject"},
		{"no asking mode", "", switchMode, "yes:allow_once reject:reject_once", "reject"},
	} {
		rules := Rules{Rights: domain.Rights{Execute: domain.ExecuteAlways}, AskingMode: tt.asking}
		request := permission(t, &Calls{}, "1", tt.fields, options(tt.offered))
		if verdict := Decide(rules, request); verdict.Allow != (tt.want != "reject") || verdict.Askable {
			t.Errorf("%s: %+v", tt.name, verdict)
		}
		// Not even a yes from elsewhere leads out of the asking mode.
		if got := chosen(rules, request, true); got != tt.want {
			t.Errorf("%s: chose %s, want %s", tt.name, got, tt.want)
		}
	}
}
