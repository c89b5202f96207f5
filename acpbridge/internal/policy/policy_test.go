package policy

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	acp "github.com/coder/acp-go-sdk"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

const usualOptions = `[
	{"optionId":"always","name":"","kind":"allow_always"},
	{"optionId":"once","name":"","kind":"allow_once"},
	{"optionId":"reject","name":"","kind":"reject_once"}]`

// newRules returns the strictest rules, over a real workspace with a sibling.
func newRules(t testing.TB) Rules {
	t.Helper()
	workspace := filepath.Join(t.TempDir(), "ws")
	for _, dir := range []string{workspace + "/sub/deep", workspace + "-sibling"} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	link(t, workspace+"-sibling", workspace+"/out")
	link(t, "sub/deep", workspace+"/in")
	return Rules{
		Rights: domain.Rights{Execute: domain.ExecuteNever}, Workspace: workspace,
		Protected: []string{".claude", ".mcp.json", ".tool/settings.json"}, AskingMode: "default",
	}
}

func link(t testing.TB, target, name string) {
	t.Helper()
	if err := os.Symlink(target, name); err != nil {
		t.Fatal(err)
	}
}

func decode[T any](t testing.TB, text string) T {
	t.Helper()
	var v T
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return v
}

func observe(t testing.TB, calls *Calls, kind, id, fields string) {
	t.Helper()
	calls.Observe(decode[acp.SessionUpdate](t, fmt.Sprintf(`{"sessionUpdate":%q,"toolCallId":%q,"title":"",%s}`, kind, id, fields)))
}

func permission(t testing.TB, calls *Calls, id, fields, options string) Request {
	t.Helper()
	return calls.Permission(decode[acp.RequestPermissionRequest](t,
		fmt.Sprintf(`{"sessionId":"s","toolCall":{"toolCallId":%q,%s},"options":%s}`, id, fields, options)))
}

func check(t *testing.T, got Verdict, allow bool, reason string) {
	t.Helper()
	if got.Allow != allow || got.Reason == "" || !strings.Contains(got.Reason, reason) {
		t.Errorf("got %+v, want allow=%t with a reason holding %q", got, allow, reason)
	}
}

func TestVerdictsByKind(t *testing.T) {
	const (
		inside  = `"locations":[{"path":"$WS/a.txt"}]`
		outside = `"locations":[{"path":"$WS/a.txt"},{"path":"$WS-sibling/a.txt"}]`
		hook    = `"locations":[{"path":"$WS/.git/hooks/pre-commit"}]`
		nothing = `"locations":[]`
	)
	rules := newRules(t)
	for _, tt := range []struct {
		kinds, fields string
		made, allow   bool
		reason        string
	}{
		{"think", outside, false, true, ""},
		{"read search", inside, false, true, ""},
		{"read search", nothing, false, true, ""},
		{"read search", hook, false, true, ""},
		{"read search", outside, true, false, "sibling/a.txt\" is outside"},
		{"edit delete move", inside, false, true, ""},
		{"edit delete move", outside, true, false, "is outside"},
		{"edit delete move", nothing, true, true, "names no path"},
		{"edit delete move", nothing, false, false, "names no path"},
		{"edit delete move", `"locations":[{"path":""}]`, false, false, "names no path"},
		{"edit delete move", hook, true, false, "configures"},
		{"edit", `"content":[{"type":"diff","path":"/etc/motd","newText":""}],` + inside, true, false, "is outside"},
		{"execute fetch other teleport", inside, true, false, "ACP_ALLOW_EXECUTE is false"},
	} {
		for kind := range strings.FieldsSeq(tt.kinds) {
			t.Run(fmt.Sprint(kind, tt.fields, tt.made), func(t *testing.T) {
				rules.Made = tt.made
				fields := fmt.Sprintf(`"kind":%q,%s`, kind, strings.ReplaceAll(tt.fields, "$WS", rules.Workspace))
				verdict := Decide(rules, permission(t, &Calls{}, "1", fields, usualOptions))
				check(t, verdict, tt.allow, tt.reason)
				if verdict.Askable == verdict.Allow {
					t.Errorf("askable = %t", verdict.Askable)
				}
			})
		}
	}
}

func TestAllowExecute(t *testing.T) {
	for _, tt := range []struct {
		rules Rules
		allow bool
	}{
		{Rules{Rights: domain.Rights{Execute: domain.ExecuteAlways}, Exposed: true}, true},
		{Rules{Rights: domain.Rights{Execute: domain.ExecuteNever}, Made: true, Confined: true}, false},
		{Rules{Made: true, Confined: true}, false}, // rules that were never filled in
		{Rules{Rights: domain.Rights{Execute: domain.ExecuteAuto}, Made: true}, true},
		{Rules{Rights: domain.Rights{Execute: domain.ExecuteAuto}, Made: true, Confined: true}, true},
		{Rules{Rights: domain.Rights{Execute: domain.ExecuteAuto}, Made: true, Confined: true, Exposed: true}, true},
		{Rules{Rights: domain.Rights{Execute: domain.ExecuteAuto}, Made: true, Exposed: true}, false},
		{Rules{Rights: domain.Rights{Execute: domain.ExecuteAuto}, Confined: true}, false},
	} {
		for _, fields := range []string{`"kind":"execute"`, `"kind":"fetch"`, `"kind":"other"`, `"kind":"teleport"`, `"title":"no kind"`} {
			t.Run(fmt.Sprintf("%+v %s", tt.rules, fields), func(t *testing.T) {
				check(t, Decide(tt.rules, permission(t, &Calls{}, "1", fields, usualOptions)), tt.allow, "ACP_ALLOW_EXECUTE")
			})
		}
		check(t, Decide(tt.rules, Terminal(acp.CreateTerminalRequest{Command: "make"})), tt.allow, "ACP_ALLOW_EXECUTE")
	}
}

// The shapes are those of the real adapters.
func TestWhatEachAgentSends(t *testing.T) {
	rules := newRules(t)
	rules.Rights.Commands = Commands{{"go", "test"}}
	for name, tt := range map[string]struct {
		earlier, asked string
		allow          bool
		reason         string
	}{
		"Codex names a move's destination only in the earlier diff": {
			`"kind":"edit","content":[{"type":"diff","path":"/outside/m.txt","oldText":"x","newText":"y"}]`,
			`"kind":"edit","locations":[{"path":"$WS/d.txt"}]`, false, "/outside/m.txt"},
		"Codex moves within the workspace": {
			`"kind":"edit","content":[{"type":"diff","path":"$WS/m.txt","oldText":"x","newText":"y"}]`,
			`"kind":"edit","locations":[{"path":"$WS/d.txt"}]`, true, ""},
		"Codex announces a command as a search":  {`"kind":"search"`, `"rawInput":{"command":"rg --pre ./x y"}`, false, "does not cover"},
		"Codex runs a listed command":            {`"kind":"execute"`, `"rawInput":{"command":"go test","cwd":"$WS/sub"}`, true, ""},
		"Codex runs a listed command elsewhere":  {`"kind":"execute"`, `"rawInput":{"command":"go test","cwd":"/outside"}`, false, "is outside"},
		"a command of no kind":                   {`"status":"pending"`, `"rawInput":{"command":"go test"}`, true, "covers"},
		"a shell wrapper as a list":              {`"kind":"execute"`, `"rawInput":{"command":["/bin/zsh","-lc","go test ./..."]}`, true, ""},
		"a list is not joined into a script":     {`"kind":"execute"`, `"rawInput":{"command":["go test","x"]}`, false, "does not cover"},
		"an input that sets variables":           {`"kind":"execute"`, `"rawInput":{"command":"go test","env":{"GOFLAGS":"-x"}}`, false, "GOFLAGS"},
		"Gemini's command is its title":          {`"kind":"execute"`, `"title":"go test ./..."`, true, ""},
		"a title does not outrank the input":     {`"kind":"execute"`, `"title":"go test","rawInput":{"command":"make"}`, false, "make"},
		"a title is no command beside an input":  {`"kind":"execute"`, `"title":"go test","rawInput":{"script":"make"}`, false, ""},
		"the title of a fetch is no command":     {`"kind":"fetch"`, `"title":"go test"`, false, ""},
		"nor is a stray key in its input":        {`"kind":"fetch"`, `"rawInput":{"url":"https://example.com","command":"go test"}`, false, ""},
		"nor another tool's argument":            {`"kind":"other"`, `"rawInput":{"host":"example.com","command":"go test"}`, false, ""},
		"a second key does not hide the command": {`"kind":"execute"`, `"rawInput":{"cmd":"make","command":"go test"}`, false, "make"},
		"nor does it hide the folder":            {`"kind":"execute"`, `"rawInput":{"command":"go test","cwd":"/outside","workdir":"$WS"}`, false, "is outside"},
		"the kind came earlier":                  {`"kind":"edit","rawInput":{"file_path":"a.txt"}`, `"status":"pending"`, true, "every path"},
		"a path only in the input":               {`"kind":"edit"`, `"rawInput":{"notebook_path":"/outside/n.ipynb"}`, false, "is outside"},
		"a path deep in the input":               {`"kind":"edit"`, `"rawInput":{"files":[{"filePath":"a","movePath":"../b"}]}`, false, "../b"},
		"a path relative to the input's cwd":     {`"kind":"edit"`, `"rawInput":{"cwd":"$WS/.claude","path":"settings.json"}`, false, "configures"},
		"content is not a path":                  {`"kind":"edit"`, `"rawInput":{"file_path":"a","content":"/etc/passwd"}`, true, ""},
		"a glob's pattern is a path":             {`"kind":"search","name":"Glob"`, `"rawInput":{"pattern":"/etc/*"}`, false, "is outside"},
		"a regular expression is not":            {`"kind":"search","name":"Grep"`, `"rawInput":{"pattern":"/etc/*"}`, true, ""},
	} {
		t.Run(name, func(t *testing.T) {
			var calls Calls
			expand := strings.NewReplacer("$WS", rules.Workspace).Replace
			observe(t, &calls, "tool_call", "1", expand(tt.earlier))
			check(t, Decide(rules, permission(t, &calls, "1", expand(tt.asked), usualOptions)), tt.allow, tt.reason)
		})
	}
}

// opencode asks about a read outside the workspace under the kind "other".
func TestVagueKindDoesNotHideAPath(t *testing.T) {
	rules := newRules(t)
	rules.Rights.Execute = domain.ExecuteAlways
	var calls Calls
	observe(t, &calls, "tool_call", "1", `"kind":"read"`)
	asked := `"kind":"other","locations":[{"path":"/outside/o.txt"}]`
	check(t, Decide(rules, permission(t, &calls, "1", asked, usualOptions)), false, "is outside")
	check(t, Decide(rules, permission(t, &calls, "2", asked, usualOptions)), true, "")

	// Codex announces cat as a read, and asks about it as the command that it is.
	command := `"kind":"execute","locations":[{"path":"/outside/o.txt"}],"rawInput":{"command":"cat /outside/o.txt"}`
	check(t, Decide(rules, permission(t, &calls, "1", command, usualOptions)), true, "ACP_ALLOW_EXECUTE")
}

func TestLaterUpdatesDoNotEraseAPath(t *testing.T) {
	rules := newRules(t)
	var calls Calls
	observe(t, &calls, "tool_call", "1", `"kind":"edit"`)
	observe(t, &calls, "tool_call_update", "1", `"locations":[{"path":"/outside"}]`)
	observe(t, &calls, "tool_call_update", "1", `"locations":[{"path":"a"}]`)
	asked := `"kind":"edit","locations":[{"path":"a"}]`
	check(t, Decide(rules, permission(t, &calls, "1", asked, usualOptions)), false, "is outside")

	observe(t, &calls, "tool_call_update", "1", `"status":"failed"`)
	check(t, Decide(rules, permission(t, &calls, "1", asked, usualOptions)), true, "")
	if calls.kept != 0 || len(calls.open) != 0 {
		t.Errorf("an ended call is still kept: %d bytes", calls.kept)
	}
}

// Forgetting a call must not make its request look harmless.
func TestFullMemoryRefuses(t *testing.T) {
	rules := newRules(t)
	asked := `"kind":"edit","locations":[{"path":"a"}]`
	var calls Calls
	for i := range maxOpenCalls + 1 {
		calls.Observe(acp.SessionUpdate{ToolCall: &acp.SessionUpdateToolCall{ToolCallId: acp.ToolCallId(fmt.Sprint(i))}})
	}
	check(t, Decide(rules, permission(t, &calls, "0", asked, usualOptions)), true, "")
	check(t, Decide(rules, permission(t, &calls, fmt.Sprint(maxOpenCalls), asked, usualOptions)), false, "keep track")

	calls = Calls{}
	calls.Observe(acp.SessionUpdate{ToolCall: &acp.SessionUpdateToolCall{ToolCallId: "big", RawInput: make([]byte, maxKeptBytes/2+1)}})
	check(t, Decide(rules, permission(t, &calls, "big", asked, usualOptions)), false, "keep track")
	check(t, Decide(rules, permission(t, &calls, "small", asked, usualOptions)), true, "")
}

func TestFileWrites(t *testing.T) {
	rules := newRules(t)
	check(t, Decide(rules, WriteFile(acp.WriteTextFileRequest{Path: rules.Workspace + "/new/a"})), true, "")
	check(t, Decide(rules, WriteFile(acp.WriteTextFileRequest{Path: rules.Workspace + "/.mcp.json"})), false, "configures")
}

func TestGrantIsGoodOnceForTheSameThing(t *testing.T) {
	var calls Calls
	calls.Grant(permission(t, &calls, "1", `"kind":"execute","rawInput":{"command":"make all"}`, usualOptions))
	calls.Grant(permission(t, &calls, "2", `"kind":"edit","locations":[{"path":"/w/.mcp.json"}]`, usualOptions))
	wrapped := acp.CreateTerminalRequest{Command: "bash", Args: []string{"-c", "make all"}}
	withPath := wrapped
	withPath.Env = []acp.EnvVariable{{Name: "PATH", Value: "."}}
	for i, tt := range []struct {
		request Request
		want    bool
	}{
		{Terminal(acp.CreateTerminalRequest{Command: "make clean"}), false},
		{Terminal(withPath), false},
		{permission(t, &calls, "3", `"kind":"execute","rawInput":{"command":"make all"}`, usualOptions), false},
		{Terminal(wrapped), true},
		{Terminal(wrapped), false},
		{WriteFile(acp.WriteTextFileRequest{Path: "/w/.git/config"}), false},
		{WriteFile(acp.WriteTextFileRequest{Path: "/w/.mcp.json"}), true},
		{WriteFile(acp.WriteTextFileRequest{Path: "/w/.mcp.json"}), false},
	} {
		if got := calls.Redeem(tt.request); got != tt.want {
			t.Errorf("%d: Redeem(%s) = %t", i, tt.request.Title, got)
		}
	}
}
