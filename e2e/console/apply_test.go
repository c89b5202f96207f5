package console_test

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

func TestTheDownloadAndTheApplyLineBothBringTheAgentsFiles(t *testing.T) {
	t.Parallel()
	// Text that is not UTF-8, CRLF with no last line end, a binary file, and more than one frame of a stream.
	const firstTurn = `printf 'caf\351\r\nend' > latin.txt; printf '\0\1\377' > a.bin; yes 'a long line of a large file, again and again' | head -n 30000 > large.txt`
	const secondTurn, describe = `mv a.txt 'b c.txt'; chmod +x a.bin`, `cksum *; ls -l a.bin | cut -c4`
	for _, names := range [][]string{{"claude"}, {"claude", "codex"}} {
		t.Run(strings.Join(names, " and "), func(t *testing.T) {
			t.Parallel()
			f, scripts := harness.New(t), map[string]acpagent.Script{}
			for _, name := range names {
				scripts[name] = acpagent.Script{}
			}
			repo, copied, envFile := filepath.Join(f.Dir, "src", "shop"), filepath.Join(f.Dir, "copy"), filepath.Join(f.Dir, "the owner's env")
			inFolder(t, f, repo, firstCommit)
			inFolder(t, f, copied, firstCommit)
			harness.Check(t, os.WriteFile(envFile, nil, 0o600))
			s := startScene(t, f, f.FakeAgents(scripts).Env().With(harness.Env{"ACP_REPOS": repo, "ENV_FILE": envFile}))
			settings := s.bridge.SamePort().With(harness.Env{"STATE_DIR": f.StateDir, "ACP_AGENTS": strings.Join(names, ",")})
			harness.Check(t, os.WriteFile(envFile, []byte(strings.Join(settings.List(), "\n")), 0o600))

			agent, want := names[len(names)-1], ""
			for _, script := range []string{firstTurn, secondTurn, describe} {
				want = s.bridge.A2AOf(agent).Send(acpagent.Prompt(acpagent.Shell(script), acpagent.SayResult()),
					harness.InContext("c"), harness.WithOptions(harness.Options{"repo": repo})).Want(a2a.TaskStateCompleted).Answer()
			}

			p := s.open(pathOf("/changes", agent, "", "c"))
			p.Eval(`void fetch(document.querySelector("a[href^='/patch']").href).then(r => r.bytes()).then(b => { window.patch = btoa(Array.from(b, c => String.fromCharCode(c)).join("")) })`)
			p.Until("typeof window.patch", "string")
			patch, err := base64.StdEncoding.DecodeString(p.Eval("window.patch"))
			harness.Check(t, err)
			harness.Check(t, os.WriteFile(filepath.Join(f.Dir, "download"), patch, 0o600))

			for dir, line := range map[string]string{copied: "git apply ../download", repo: p.Eval(`document.querySelector(".apply [data-copy]").dataset.copy`)} {
				inFolder(t, f, dir, line)
				if got := inFolder(t, f, dir, describe); strings.TrimSpace(got) != strings.TrimSpace(want) || !strings.Contains(got, "b c.txt") {
					t.Errorf("after %s the files are\n%s\nand the agent has\n%s", line, got, want)
				}
			}
		})
	}
}
