package policy

import (
	"slices"
	"strings"
	"testing"

	acp "github.com/coder/acp-go-sdk"
	"pgregory.net/rapid"
)

func listing(t *testing.T, list string) Rules {
	t.Helper()
	rules := newRules(t)
	if err := (*Commands)(&rules.Rights.Commands).Decode(list); err != nil {
		t.Fatal(err)
	}
	return rules
}

func TestAllowCommands(t *testing.T) {
	rules := listing(t, "go test, git status,head")
	for reason, scripts := range map[string][]string{
		"covers the command": {
			"go test", "go  test ./... -run 'A|B'", `"go" 't'es\t`, "go test ./*", "go test \\\n ./...", `go test "a;b" '$(x)' \$y`,
			"git status && go test || git status; go test\ngo test | head -5",
			`bash -lc 'go test && git status'`, `/bin/sh -c "go test \"a b\""`, `zsh -l -c 'bash -c "go test"'`,
		},
		`cover "rm x"`: {"go test; rm x", "go test && rm x", "go test || rm x", "go test | rm x", "go test\nrm x", `bash -c 'go test; rm x'`},
		"does not cover \"": {
			"go", "go testify", "go vet test", "./go test", "'go test'", "git -C /etc status", "env go test", "sudo go test", "g? test", `"\go" test`,
			`./bash -c 'go test'`, `bash -c 'go test' x`, `bash --rcfile=x -c 'go test'`, `bash -c "go test "*`, `bash -c "go test "{a,b}`,
			`sh -c 'sh -c "sh -c \"sh -c head\""'`,
		},
		"a substitution":   {"go test $(rm x)", "go test `rm x`", `go test "$(rm x)"`, "go test $X", "go test <(rm x)", "go test $((1))", `go test $'\x41'`, "go test *(e:x:)"},
		"a redirection":    {"go test > x", "go test >> x", "go test < x", "go test 2>&1", "go test <<< x", "go test |& head", "> x"},
		"assignment":       {"GOFLAGS=-x go test", "PATH=.; go test"},
		"background":       {"go test &"},
		"compound":         {"(go test)", "{ go test; }", "go() { head; }; go test", "while go test; do head; done", "export A=b", "time go test"},
		"a comment":        {"go test # \\\nrm x"},
		"control":          {"go test \\\r\nrm x", "go test \x00"},
		"does not parse":   {"go test 'open", "go test &&"},
		"an empty command": {" ", `sh -c ""`},
		"this long":        {"go test " + strings.Repeat("(", maxScriptBytes)},
	} {
		for _, script := range scripts {
			t.Run(quote(script), func(t *testing.T) {
				check(t, Decide(rules, Terminal(acp.CreateTerminalRequest{Command: script})), reason == "covers the command", reason)
			})
		}
	}
}

func TestTerminalsHaveTheRightsOfACommand(t *testing.T) {
	rules := listing(t, "go test")
	outside := rules.Workspace + "/out"
	for _, tt := range []struct {
		params acp.CreateTerminalRequest
		allow  bool
	}{
		{acp.CreateTerminalRequest{Command: "go", Args: []string{"test", "; rm x", "$(y)"}}, true}, // no shell reads these
		{acp.CreateTerminalRequest{Command: "sh", Args: []string{"-c", "go test"}}, true},
		{acp.CreateTerminalRequest{Command: "sh", Args: []string{"-c", "go test; rm x"}}, false},
		{acp.CreateTerminalRequest{Command: "go test", Env: []acp.EnvVariable{{Name: "NO_COLOR", Value: "1"}}}, true},
		{acp.CreateTerminalRequest{Command: "go test", Env: []acp.EnvVariable{{Name: "LD_PRELOAD", Value: "x"}}}, false},
		{acp.CreateTerminalRequest{Command: "go test", Cwd: &rules.Workspace}, true},
		{acp.CreateTerminalRequest{Command: "go test", Cwd: &outside}, false},
	} {
		if verdict := Decide(rules, Terminal(tt.params)); verdict.Allow != tt.allow {
			t.Errorf("%+v: %+v", tt.params, verdict)
		}
	}
}

func TestCommandsSetting(t *testing.T) {
	var list Commands
	if err := list.Decode(` go  test ,, npm run "my task",`); err != nil || list.String() != "go test,npm run 'my task'" {
		t.Errorf("got %q, %v", list, err)
	}
	for _, bad := range []string{"go test; rm x", "*", "go test *", "$SHELL", "A=b", "'open", "go test > x"} {
		if err := list.Decode(bad); err == nil {
			t.Errorf("took %q", bad)
		}
	}
}

// An argument list is judged as the words that it is, whatever they hold.
func TestJoinedWordsParseBack(t *testing.T) {
	word := rapid.StringOfN(rapid.RuneFrom([]rune("ab=é '\"\\$`;&|<>()*{},#~!\n\t")), 0, 6, -1)
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOfN(word, 1, 4).Draw(t, "words")
		commands, err := parseScript(joinWords(words))
		if err != nil || len(commands) != 1 || !slices.Equal(commands[0].words, words) {
			t.Fatalf("%s parsed as %+v, %v", joinWords(words), commands, err)
		}
	})
}
