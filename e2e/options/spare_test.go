package options

import (
	"fmt"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// describe prints what the agent finds: its files, its git, and each mount in its workspace with its rights.
const describe = `exec 2>/dev/null; ls -A; cat name .git/commondir .git/outside/config node_modules/file; git status --short; git log --format=%s; git config user.name
	awk -v ws="$PWD" 'index($5, ws) == 1 { print "." substr($5, length(ws) + 1), substr($6, 1, 2) }' /proc/self/mountinfo | sort`

// awaitSpare waits until the agent has started again since the start that was last used, and returns the number.
func (s *setup) awaitSpare(used int) int {
	return len(s.agent.Await(func(r acpagent.Record) bool { return len(r.Starts()) > used }).Starts())
}

func TestASpareServesWhatAColdStartWould(t *testing.T) {
	t.Parallel()
	harness.NeedConfinement(t)
	s := newSetup(t, confined, harness.Env{"ACP_WARM": "1"})
	cold := newSetup(t, confined, harness.Env{"ACP_REPOS": s.src})
	s.repository("src/web")
	s.shell("src/web", "echo node_modules >.gitignore; mkdir node_modules; echo lent >node_modules/file")
	s.repository("src/hooked")
	s.shell("src/hooked", "mkdir .husky; echo true >.husky/pre-commit")

	used := 0
	for i, c := range []struct {
		options given
		edit    string // a repository that its owner edits while the spare waits
		warm    bool
	}{
		{options: given{"repo": "app", "model": "large"}, warm: true},
		{warm: true},
		{options: given{"repo": "web"}}, // its mounts are not in the spare's sandbox
		{options: given{"repo": "web"}, edit: "src/web", warm: true},
		{options: given{"repo": "hooked"}},
		{options: given{"repo": "hooked"}, warm: true},
		{options: given{"repo": "app", "readOnly": true}},
		{options: given{"repo": "lib", "ref": "v1", "readOnly": true}, warm: true},
	} {
		name := fmt.Sprint(i, c.options)
		spare := s.awaitSpare(used)
		if c.edit != "" {
			s.shell(c.edit, "echo later >>name")
		}
		equal(t, name, s.run(name, c.options, describe), cold.run(name, c.options, describe))
		if used, _ = strconv.Atoi(s.run(name, nil, "echo {{start}}")); (used == spare) != c.warm {
			t.Errorf("%s was served by start %d, and the spare was start %d", name, used, spare)
		}
	}
	s.bridge.Stop()
	if left, _ := filepath.Glob(filepath.Join(s.StateDir, "acpbridge/custom/workspaces/*")); len(left) != 8 {
		t.Errorf("want the conversations' workspaces and no spare's, got %v", left)
	}
}
