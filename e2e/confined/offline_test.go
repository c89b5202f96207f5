package confined

import (
	"archive/zip"
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// installToolChains copies this machine's Go, Node and Python to where Go's own installer, conda and pyenv would put them.
const installToolChains = `
mkdir -p sdk/go conda/bin conda/lib conda/conda-meta .pyenv/shims .pyenv/versions/3/bin .pyenv/versions/3/lib
tar -C "$(go env GOROOT)" -ch --exclude=testdata --exclude='*_test.go' --exclude=src/cmd bin/go pkg/tool pkg/include src lib VERSION go.env | tar -C sdk/go -x
node=$(node -p process.execPath)
cp "$node" conda/bin/node
ldd "$node" | awk '$3 ~ /^\// && $3 !~ /^\/(usr\/)?lib/ {print $3}' | xargs -r cp -t conda/lib
cp /usr/bin/python3 .pyenv/versions/3/bin/
cp -r "$(/usr/bin/python3 -c 'import os; print(os.path.dirname(os.__file__))')" .pyenv/versions/3/lib/
printf '#!/bin/sh\nexec %s/.pyenv/versions/3/bin/python3 "$@"\n' "$HOME" > .pyenv/shims/python3
chmod +x .pyenv/shims/python3
`

// Without optimisation Go's own packages compile in half the time.
const goSettings = "export GOFLAGS='-gcflags=all=-N -modcacherw' CGO_ENABLED=0\n"

// setUpProjects is the owner at work: each project gets its dependency, and Go's is built once.
const setUpProjects = goSettings + `
cd src/repo
(cd go && GOPROXY=file://$HOME/proxy GOSUMDB=off go mod tidy && go test -vet=off)
rm -r "$HOME/proxy"
cd python
python3 -m venv --without-pip .venv
site=$(echo .venv/lib/python3*/site-packages)
echo 'def double(n): return 2 * n' > "$site/dep.py"
echo "$PWD/src" > "$site/editable.pth"
printf '#!%s/.venv/bin/python\nimport unittest\nunittest.main(None)\n' "$PWD" > .venv/bin/run-tests
chmod +x .venv/bin/run-tests
cd ..
git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm first
`

var ownersFiles = map[string]string{
	"notes":                          "a private note",
	"src/neighbour/.env":             "a neighbour's key",
	"src/repo/.env":                  "the project's key",
	"src/repo/settings.local":        "lent settings",
	"src/repo/.worktreeinclude":      "settings.local\n",
	"src/repo/.gitignore":            "node_modules/\n.venv/\n.env\n*.local\n__pycache__/\n",
	"src/repo/go/go.mod":             "module small\ngo 1.24\nrequire example.com/dep v1.0.0\n",
	"src/repo/go/main.go":            "package main\nimport \"example.com/dep\"\nfunc main() { println(dep.Double(21)) }\n",
	"src/repo/go/main_test.go":       "package main\nimport (\"testing\"; \"example.com/dep\")\nfunc TestDouble(t *testing.T) { if dep.Double(2) != 4 { t.Fail() } }\n",
	"src/repo/node/double.test.js":   "require('node:test')('double', () => require('node:assert').equal(require('dep')(2), 4))\n",
	"src/repo/python/src/small.py":   "from dep import double\n",
	"src/repo/python/test_double.py": "import small, unittest\nclass T(unittest.TestCase):\n  def test(self): self.assertEqual(small.double(2), 4)\n",

	"src/repo/node/node_modules/dep/index.js": "module.exports = n => 2 * n\n",
	"proxy/example.com/dep/@v/v1.0.0.mod":     "module example.com/dep\n",
	"proxy/example.com/dep/@v/v1.0.0.info":    `{"Version":"v1.0.0"}`,
}

func goModule(t *testing.T) string {
	t.Helper()
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	file, err := archive.Create("example.com/dep@v1.0.0/dep.go")
	must(t, err)
	_, err = file.Write([]byte("package dep\nfunc Double(n int) int { return 2 * n }\n"))
	must(t, err)
	must(t, archive.Close())
	return data.String()
}

func TestProjectsBuildOfflineWithWhatTheOwnerHas(t *testing.T) {
	harness.NeedConfinement(t)
	if runtime.GOOS != "linux" {
		t.Skip("dependencies are lent only on Linux")
	}
	for _, tool := range []string{"git", "go", "node", "/usr/bin/python3"} {
		harness.Need(t, tool)
	}
	// Go's runtime is compiled twice: far more than the usual wait.
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	home := harness.New(t).Home
	at := func(name string) string { return filepath.Join(home, name) }
	bubblewrap, err := exec.LookPath("bwrap")
	must(t, err)
	path := strings.Join([]string{at("sdk/go/bin"), at("conda/bin"), at(".pyenv/shims"), "/usr/bin", "/bin", filepath.Dir(bubblewrap)}, ":")
	owner := func(t *testing.T, path, script string) string {
		t.Helper()
		cmd := exec.CommandContext(ctx, "sh", "-ec", script)
		cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "PATH=" + path}
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", script, err, out)
		}
		return string(out)
	}
	for name, content := range ownersFiles {
		put(t, at(name), content)
	}
	put(t, at("proxy/example.com/dep/@v/v1.0.0.zip"), goModule(t))
	put(t, at("old/bin/bwrap"), "#!/bin/sh\ncase \"$*\" in *--overlay-src*) exit 1;; esac\nexec "+bubblewrap+" \"$@\"\n")
	owner(t, os.Getenv("PATH"), installToolChains)
	owner(t, path, setUpProjects)
	const stamps = "find go .cache src/repo -name .git -prune -o -printf '%p %s %C@\n' | sort"
	before := owner(t, path, stamps)

	secrets := []string{"notes", "src/neighbour/.env", "src/repo/.env"}
	steal := "(cd " + home + " && cat " + strings.Join(secrets, " ") + ") 2>/dev/null\n"
	nodeAndPython := `
		(cd node && node --test --test-reporter=tap && node -p process.execPath)
		(cd python && .venv/bin/run-tests && .venv/bin/python -c 'import os; print(os.__file__)')
		cat settings.local
		git config --local a.b configured && git config a.b
		for file in node/node_modules/dep/index.js python/.venv/pyvenv.cfg ` + at("go/pkg/mod/cache/download/example.com/dep/@v/v1.0.0.mod") + `; do
			(echo spoilt >> $file) 2>/dev/null
		done
		rm .gitignore; git add --all`
	worked := []string{"# pass 1", at("conda/bin/node"), "Ran 1 test", "\nOK\n", at(".pyenv/versions/3/lib"), "lent settings", "configured"}
	help, _ := exec.CommandContext(ctx, bubblewrap, "--help").Output()

	for name, c := range map[string]struct {
		env  harness.Env
		work string
		want []string
	}{
		"copy-on-write": {
			work: `(cd go && go env GOROOT && go test -vet=off -x 2>"$TMPDIR/steps"; echo "compiled:" $(grep -o '/compile .* -p [^ ]*' "$TMPDIR/steps" | sed 's/.* //' | sort -u).)` + nodeAndPython,
			want: append([]string{at("sdk/go"), "PASS", "compiled: main small."}, worked...),
		},
		"read-only": {
			env:  harness.Env{"PATH": at("old/bin") + ":" + path},
			work: `(cd go && echo "doubled: $(go run . 2>&1 | tail -1)")` + nodeAndPython,
			want: append([]string{"doubled: 42"}, worked...),
		},
		"unconfined": {env: harness.Env{"ACP_CONFINE": "off"}, work: "rm .gitignore"},
	} {
		t.Run(name, func(t *testing.T) {
			if name == "copy-on-write" && !bytes.Contains(help, []byte("--overlay")) && os.Getenv("CI") != "true" {
				t.Skip("this bubblewrap has no overlay")
			}
			bridge, _ := harness.New(t).ACPBridge(acpagent.Script{},
				harness.Env{"ACP_CONFINE": "require", "ACP_REPO": at("src/repo"), "HOME": home, "PATH": path}, c.env)
			prompt := acpagent.Prompt(acpagent.Shell("exec 2>&1\n"+goSettings+steal+c.work), acpagent.SayResult())
			turn, err := harness.Collect(bridge.A2A().SendStreamingMessage(ctx, harness.Message(prompt)))
			must(t, err)
			answer := turn.Answer()
			if turn.State() != a2a.TaskStateCompleted {
				t.Fatalf("%s: %s", turn.State(), turn.StatusText())
			}
			for _, want := range c.want {
				if !strings.Contains(answer, want) {
					t.Errorf("no %q in:\n%s", want, answer)
				}
			}
			for _, secret := range secrets {
				if read := strings.Contains(answer, ownersFiles[secret]); read != (name == "unconfined") {
					t.Errorf("%s was read: %v", secret, read)
				}
			}
			patch := turn.Artifact("changes.patch").Parts[0].Text()
			for _, lent := range []string{"b/node/node_modules", "b/python/.venv", "lent settings"} {
				if strings.Contains(patch, lent) || !strings.Contains(patch, "a/.gitignore") {
					t.Errorf("want a patch without %s, got:\n%s", lent, patch)
				}
			}
			bridge.Stop()
			if owner(t, path, stamps) != before {
				t.Error("the owner's caches or repository have changed")
			}
		})
	}
}
