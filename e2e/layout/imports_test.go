package layout_test

import (
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A rule says what the packages that match from may not come to import. Our
// packages go by their folder, and acpbridge's own by their folder under internal, with a leading "~/".
type rule struct {
	from, to, why string
	// direct says that the rule is broken only by an import in the package itself.
	direct bool
	// tests says that the rule holds for test files too.
	tests bool
	// broken is a pair that the rule must catch, since a clean tree would pass any rule.
	broken [2]string
}

const (
	a2aSDK = `github\.com/a2aproject/a2a-go`
	acpSDK = `github\.com/coder/acp-go-sdk`
)

var rules = []rule{
	{from: `shared`, to: `fakes|e2e|revisor|wiretap|mcpbridge|acpbridge|~`, why: "shared imports nothing of ours", tests: true, broken: [2]string{"shared/parts", "fakes/a2aagent"}},
	{from: `fakes`, to: `shared|e2e|revisor|wiretap|mcpbridge|acpbridge|~`, why: "the fakes share no code with what they test", tests: true, broken: [2]string{"fakes/model", "shared/parts"}},
	{from: `e2e`, to: `revisor|wiretap|mcpbridge|acpbridge|~`, why: "e2e speaks only the protocols", tests: true, broken: [2]string{"e2e/chain", "acpbridge"}},
	{from: `revisor`, to: `e2e|wiretap|mcpbridge|acpbridge|~`, why: "no service imports another", tests: true, broken: [2]string{"revisor", "~/domain"}},
	{from: `wiretap`, to: `e2e|revisor|mcpbridge|acpbridge|~`, why: "no service imports another", tests: true, broken: [2]string{"wiretap/internal/cli", "revisor/internal/agent"}},
	{from: `mcpbridge`, to: `e2e|revisor|wiretap|acpbridge|~`, why: "no service imports another", tests: true, broken: [2]string{"mcpbridge", "revisor/internal/settings"}},
	{from: `acpbridge|~`, to: `e2e|revisor|wiretap|mcpbridge`, why: "no service imports another", tests: true, broken: [2]string{"~/app", "mcpbridge"}},
	{from: `revisor|wiretap|mcpbridge|acpbridge|~`, to: `fakes`, why: "a service uses the fakes only in tests", broken: [2]string{"revisor", "fakes/a2aagent"}},
	{from: `.*`, to: `C`, why: "there is no cgo", direct: true, tests: true, broken: [2]string{"acpbridge", "C"}},
	{from: `shared|revisor|wiretap|mcpbridge`, to: acpSDK, why: "only acpbridge knows ACP", broken: [2]string{"mcpbridge", "github.com/coder/acp-go-sdk"}},
	// uuid names database/sql/driver, which is only its interfaces.
	{from: `shared`, to: `database/sql$|modernc\.org/sqlite`, why: "shared has no SQL", broken: [2]string{"shared/taskstore", "database/sql"}},
	{from: `shared|revisor|wiretap`, to: `github\.com/prometheus/client_golang`, why: "only the bridges pay for Prometheus at start-up", broken: [2]string{"shared/service", "github.com/prometheus/client_golang/prometheus"}},

	{from: `~/app`, to: `~/cli`, why: "imports point down", broken: [2]string{"~/app", "~/cli"}},
	{from: `~/api`, to: `~/(cli|app|settings|store)`, why: "imports point down", broken: [2]string{"~/api/admin", "~/settings"}},
	{from: `~/core`, to: `~/(cli|app|settings|store|api)`, why: "imports point down", broken: [2]string{"~/core/retention", "~/store/sqlite"}},
	{from: `~/agent`, to: `~/(cli|app|settings|store|api|core|workspace)`, why: "imports point down", broken: [2]string{"~/agent/host", "~/core/turn"}},
	{from: `~/settings`, to: `~/(cli|app|store|api|core)`, why: "the settings are a schema", broken: [2]string{"~/settings", "~/core/pool"}},
	{from: `~/(confine|workspace|store)`, to: `~/(cli|app|settings|api|core|agent)`, why: "imports point down", broken: [2]string{"~/confine/bwrap", "~/agent/profile"}},
	{from: `~/(confine|workspace)`, to: `~/store`, why: "only cli and app choose a store", broken: [2]string{"~/workspace", "~/store/sqlite"}},
	{from: `~/(domain|policy|telemetry)`, to: `~/(cli|app|settings|store|api|core|agent|confine|workspace|policy|telemetry)`, why: "a leaf imports only domain", broken: [2]string{"~/telemetry", "~/policy"}},
	{from: `~/(agent|policy)`, to: a2aSDK, why: "the agent's side knows no A2A", broken: [2]string{"~/agent/acpclient", "github.com/a2aproject/a2a-go/v2/a2a"}},
	{from: `~/(confine|workspace|domain|telemetry)`, to: a2aSDK + `|` + acpSDK, why: "it knows neither protocol", broken: [2]string{"~/workspace/git", "github.com/coder/acp-go-sdk"}},
}

// under matches a package that the pattern names, or one below it.
func under(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(` + pattern + `)(/|$)`) }

// graph is what each package imports.
type graph map[string][]string

func shortName(importPath string) string {
	return strings.Replace(strings.TrimPrefix(importPath, modulePrefix), "acpbridge/internal/", "~/", 1)
}

// importGraphs returns the imports of our packages and of every library that they use, and those of our tests.
func importGraphs(t *testing.T) (code, tests graph) {
	code, tests = graph{}, graph{}
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "work").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(listed)) {
		if names := strings.Fields(line); !strings.HasPrefix(names[0], modulePrefix) {
			code[names[0]] = names[1:]
		}
	}
	for _, file := range sources(t) {
		into, name := code, shortName(path.Dir(file.path))
		if file.isTest() {
			into = tests
		}
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			into[name] = append(into[name], shortName(imported))
		}
	}
	return code, tests
}

// breaches returns a shortest chain of imports for each package that breaks the rule.
func (r rule) breaches(code, tests graph) (chains []string) {
	from, to := under(r.from), under(r.to)
	starts := graph{}
	for name, imports := range code {
		if first, _, _ := strings.Cut(name, "/"); first == "~" || slices.Contains(modules, first) {
			starts[name] = imports
		}
	}
	for name, imports := range tests {
		if r.tests {
			starts[name] = slices.Concat(starts[name], imports)
		}
	}
	for name, imports := range starts {
		if !from.MatchString(name) {
			continue
		}
		chain, queue := map[string]string{}, slices.Clone(imports)
		for _, imported := range imports {
			chain[imported] = name + " → " + imported
		}
		for ; len(queue) > 0; queue = queue[1:] {
			if to.MatchString(queue[0]) {
				chains = append(chains, chain[queue[0]])
				break
			}
			for _, next := range code[queue[0]] {
				if !r.direct && chain[next] == "" {
					chain[next], queue = chain[queue[0]]+" → "+next, append(queue, next)
				}
			}
		}
	}
	return chains
}

func TestImports(t *testing.T) {
	code, tests := importGraphs(t)
	for _, r := range rules {
		for _, chain := range r.breaches(code, tests) {
			t.Errorf("%s, but %s", chain, r.why)
		}
	}
	layers := []string{"cli", "app", "settings", "api", "core", "agent", "confine", "workspace", "store", "domain", "policy", "telemetry"}
	for name := range code {
		if folders := strings.Split(name, "/"); folders[0] == "~" && !slices.Contains(layers, folders[1]) {
			t.Errorf("%s is in no layer, so no rule holds it", name)
		}
	}
}

func TestEachImportRuleCatchesABreach(t *testing.T) {
	for _, r := range rules {
		from, to := r.broken[0], r.broken[1]
		if len(r.breaches(graph{from: {to}}, nil)) != 1 {
			t.Errorf("%s may import %s", from, to)
		}
		if caught := len(r.breaches(graph{from: {"example.com/library"}, "example.com/library": {to}}, nil)) == 1; caught == r.direct {
			t.Errorf("%s imports %s through a library: caught = %t", from, to, caught)
		}
		if caught := len(r.breaches(nil, graph{from: {to}})) == 1; caught != r.tests {
			t.Errorf("a test in %s imports %s: caught = %t", from, to, caught)
		}
	}
}
