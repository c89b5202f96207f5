// Picture draws the README's picture. It runs `make setup` and the commands that follow in
// a temporary home, with the real agents of e2e/adapters on a scripted model, and no network.
package main

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/e2e/internal/realagent"
	"github.com/ambassy/ambassy/fakes/model"
)

func main() {
	err := realagent.Isolate()
	if err == nil {
		err = harness.Run(context.Background(), draw)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

const project = `mkdir -p ~/src/app && cd ~/src/app && git init -q
echo 'echo "Helo, $1"' >greet.sh
echo 'test "$(sh greet.sh you)" = "Hello, you"' >test.sh
git add greet.sh && git -c user.name=Me -c user.email=me@example.com commit -qm Greet`

var scripts = map[string][]model.Script{
	realagent.Claude: {{When: "test pass", Steps: []model.Step{
		model.Run("sed -i s/Helo/Hello/ greet.sh && sh test.sh"), model.Say("greet.sh had a typo. The test passes now."),
	}}},
	realagent.Codex: {{When: "Review", Steps: []model.Step{
		model.Shell("git status --short"), model.Say(`The new test.sh is sound, but it fails: greet.sh prints "Helo".`),
	}}, {When: "test pass", Steps: []model.Step{
		model.Run("sed -i s/Hello/Helo/ test.sh && sh test.sh"), model.Say("I made the test expect what greet.sh prints."),
	}}},
}

func draw(t *harness.Runner) {
	harness.Check(t, os.Setenv("TMPDIR", "/var/tmp")) // the sandbox treats /tmp differently from a home
	f, root := harness.New(t), harness.Root(t)
	env := harness.Env{}
	for agent, script := range scripts {
		server := httptest.NewServer(model.New(script...))
		t.Cleanup(server.Close)
		env = env.With(realagent.Env(t, agent, server.URL))
	}
	tools := filepath.Join(f.Dir, "tools")
	installTools(t, tools)
	env = env.With(harness.Env{
		"ACP_AGENT": "", "ACP_WARM": "", "ENV_FILE": "", "STATE_DIR": "", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "",
		"PATH": filepath.Join(f.Home, ".local", "bin") + ":" + tools + ":/usr/bin:/bin",
	})

	shell := func(dir, line string) string {
		cmd := f.CommandContext(t.Context(), "/bin/sh", env, "-c", line)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", line, err, out)
		}
		return strings.ReplaceAll(string(out), f.Home, "~")
	}
	var screen screen
	typed := func(dir, line string) string {
		out := shell(dir, line)
		fmt.Printf("$ %s\n%s", line, out)
		screen.add(line, out)
		return out
	}

	shell(f.Home, project)
	typed(root, "make setup YES=1")
	t.Cleanup(func() { shell(f.Home, "acpbridge stop") })
	typed(f.Home, "cd ~/src/app")
	app := filepath.Join(f.Home, "src", "app")
	typed(app, `mcpbridge ask --here --read-only --agent codex "Review my changes"`)
	tries := typed(app, `mcpbridge ask --here --agent claude,codex "Make the test pass"`)
	task := regexp.MustCompile(`(?m)^claude .*?([0-9a-f-]{36})`).FindStringSubmatch(tries)
	if task == nil {
		t.Fatalf("the table names no task of claude")
	}
	typed(app, "mcpbridge apply "+task[1])
	shell(app, "sh test.sh")
	harness.Check(t, os.WriteFile(filepath.Join(root, "docs", "start", "flow.svg"), screen.svg(), 0o644))
}

// installTools fills a folder for PATH. Only the go command gets to see this user's caches.
func installTools(t *harness.Runner, dir string) {
	harness.Check(t, os.Mkdir(dir, 0o700))
	node, err := exec.LookPath("node")
	harness.Check(t, err)
	harness.Check(t, os.Symlink(node, filepath.Join(dir, "node")))
	for _, name := range []string{"claude", "codex", "claude-agent-acp", "codex-acp"} {
		harness.Check(t, os.Symlink(realagent.Program(t, name), filepath.Join(dir, name)))
	}
	out, err := exec.CommandContext(t.Context(), "go", "env", "GOCACHE", "GOMODCACHE", "GOROOT").Output()
	harness.Check(t, err)
	paths := strings.Split(string(out), "\n")
	script := fmt.Sprintf("#!/bin/sh\nGOCACHE=%q GOMODCACHE=%q exec %q/bin/go \"$@\"\n", paths[0], paths[1], paths[2])
	harness.Check(t, os.WriteFile(filepath.Join(dir, "go"), []byte(script), 0o700))
}
