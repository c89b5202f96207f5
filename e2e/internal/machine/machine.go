// Package machine is a user's machine for a set-up to work on: a home folder with a
// repository, Ambassy's programs in a folder that is not on PATH, and an npm whose
// adapters are the scripted agent.
package machine

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/fakes/acpagent"
)

// Machine runs programs as its user would.
type Machine struct {
	*harness.Fixture
	// Shell is the user's environment. It has a PORT that is free, and no key.
	Shell harness.Env
	// Repo has one commit. Tools is first on PATH.
	Repo, Tools, EnvFile string
	// Agents are what npm installs, for claude and codex.
	Agents harness.Agents

	t   harness.T
	bin string
}

// npm lays out the package that its last argument names.
const npm = `#!/bin/sh
for spec; do :; done
name=${spec%%@*}
echo "$name" >>"$HOME/npm.log"
cd "$3" && mkdir -p node_modules/.bin "node_modules/$name"
echo "{\"version\": \"${spec##*@}\"}" >"node_modules/$name/package.json"
cp %s/"${name##*/}" node_modules/.bin/
`

// New puts the programs in bin, under the home folder. A bridge that runs at the end is stopped.
func New(t harness.T, bin string, claude, codex acpagent.Script) *Machine {
	t.Helper()
	f := harness.New(t)
	m := &Machine{
		Fixture: f, t: t, bin: filepath.Join(f.Home, bin),
		Repo: filepath.Join(f.Home, "src", "app"), Tools: filepath.Join(f.Dir, "tools"), EnvFile: filepath.Join(f.Home, ".config", "ambassy", ".env"),
	}
	m.Shell = harness.Env{"PATH": m.Tools, "ENV_FILE": "", "STATE_DIR": "", "PORT": harness.FreePort(t, map[string]bool{}), "ACP_CONFINE": "off", "ACP_WARM": "0"}
	// Links, so that no MCP client that this machine really has is found.
	for tool := range strings.FieldsSeq("git sh mkdir cp cat env") {
		path, err := exec.LookPath(tool)
		harness.Check(t, err)
		m.Link(tool, path)
	}
	codex.Modes = []string{"auto", "read-only"}
	m.Agents = harness.Agents{"claude": f.FakeAgent(claude), "codex": f.FakeAgent(codex)}
	packages := filepath.Join(f.Dir, "packages")
	for agent, program := range map[string]string{"claude": "claude-agent-acp", "codex": "codex-acp"} {
		m.Write(filepath.Join(packages, program), "#!/bin/sh\nexec "+m.Agents[agent].Command()+"\n")
	}
	m.Write(filepath.Join(m.Tools, "npm"), fmt.Sprintf(npm, packages))
	m.Install()

	m.Write(filepath.Join(m.Repo, "greet.sh"), "echo \"Helo, world\"\n")
	m.Must("/bin/sh", nil, "-c", "git init -q && git add . && git -c user.name=Me -c user.email=me@example.com commit -qm Greet")
	t.Cleanup(func() { m.Must("acpbridge", nil, "stop") })
	return m
}

// Install puts new copies of the programs in place, as an upgrade does.
func (m *Machine) Install() {
	m.t.Helper()
	harness.Check(m.t, os.MkdirAll(m.bin, 0o700))
	for _, name := range []string{"acpbridge", "mcpbridge"} {
		m.copy(harness.Program(m.t, name), m.Program(name))
	}
}

// copy leaves the writing to another process. A file that this one has open for writing
// could not be run while any of its children is between fork and exec.
func (m *Machine) copy(from, to string) {
	m.t.Helper()
	if out, err := exec.Command("/bin/sh", "-c", `cp "$1" "$2.new" && chmod 700 "$2.new" && mv -f "$2.new" "$2"`, "sh", from, to).CombinedOutput(); err != nil {
		m.t.Fatalf("copy %s: %v\n%s", from, err, out)
	}
}

// Program gives the path of acpbridge or mcpbridge. An absolute path stands for itself.
func (m *Machine) Program(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(m.bin, name)
}

// Link puts a program on PATH.
func (m *Machine) Link(name, path string) {
	m.t.Helper()
	harness.Check(m.t, os.MkdirAll(m.Tools, 0o700))
	harness.Check(m.t, os.Symlink(path, filepath.Join(m.Tools, name)))
}

// Write makes a file, and its folders. One that starts with #! can be run.
func (m *Machine) Write(path, text string) {
	m.t.Helper()
	harness.Check(m.t, os.MkdirAll(filepath.Dir(path), 0o700))
	harness.Check(m.t, os.WriteFile(path, []byte(text), 0o600))
	if strings.HasPrefix(text, "#!") {
		m.copy(path, path)
	}
}

// Read gives a file's text, or "" if there is no such file.
func (m *Machine) Read(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

// Command prepares a program in the user's shell, in the repository.
func (m *Machine) Command(name string, env harness.Env, args ...string) *exec.Cmd {
	m.t.Helper()
	cmd := m.Fixture.Command(m.Program(name), m.Shell.With(env), args...)
	cmd.Dir = m.Repo
	return cmd
}

// Run runs a program until its output ends, and so waits for whatever holds its pipes.
func (m *Machine) Run(name string, env harness.Env, args ...string) (output string, code int) {
	m.t.Helper()
	cmd := m.Command(name, env, args...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		m.t.Fatalf("run %s: %v", name, err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

// Must is [Machine.Run] for a program that must succeed.
func (m *Machine) Must(name string, env harness.Env, args ...string) string {
	m.t.Helper()
	out, code := m.Run(name, env, args...)
	if code != 0 {
		m.t.Fatalf("%s %q ended with %d:\n%s", filepath.Base(name), args, code, out)
	}
	return out
}
