// Package layout_test holds the repository to its folder and import rules. It
// reads the source, so a build tag or another platform hides nothing from it.
package layout_test

import (
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

const modulePrefix = "github.com/ambassy/ambassy/"

var (
	checkout = os.DirFS("../..")
	services = []string{"acpbridge", "mcpbridge", "revisor", "wiretap"}
	modules  = append([]string{"e2e", "fakes", "shared"}, services...)
)

// source is one Go file; its path starts at the checkout's root.
type source struct {
	path string
	*ast.File
}

func (s source) module() string { return strings.Split(s.path, "/")[0] }
func (s source) isTest() bool   { return strings.HasSuffix(s.path, "_test.go") }
func (s source) under(folder string) bool {
	return slices.Contains(strings.Split(path.Dir(s.path), "/"), folder)
}

var parseAll = sync.OnceValues(func() (files []source, err error) {
	for _, module := range modules {
		err := fs.WalkDir(checkout, module, func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case entry.IsDir() && (entry.Name() == "node_modules" || entry.Name() == "testdata"):
				return fs.SkipDir
			case path.Ext(name) != ".go":
				return nil
			}
			text, err := fs.ReadFile(checkout, name)
			if err != nil {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.ParseComments)
			files = append(files, source{name, file})
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
})

func sources(t *testing.T) []source {
	t.Helper()
	files, err := parseAll()
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := fs.ReadFile(checkout, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTopLevelHasOnlyTheModulesAndDocs(t *testing.T) {
	entries, err := fs.ReadDir(checkout, ".")
	if err != nil {
		t.Fatal(err)
	}
	ignored := strings.Fields(read(t, ".gitignore"))
	for _, entry := range entries {
		switch name := entry.Name(); {
		case name == "go.mod" || path.Ext(name) == ".go":
			t.Errorf("%s: the root is a workspace, not a module", name)
		case !entry.IsDir(), name[0] == '.', name == "docs", slices.Contains(modules, name), slices.Contains(ignored, "/"+name+"/"):
		default:
			t.Errorf("%s/ is neither a module nor docs", name)
		}
	}
}

func TestModulesBuildWithAndWithoutTheWorkspace(t *testing.T) {
	work := strings.Fields(read(t, "go.work"))
	required := regexp.MustCompile(regexp.QuoteMeta(modulePrefix) + `(\w+) v`)
	for _, module := range modules {
		if !slices.Contains(work, "./"+module) {
			t.Errorf("go.work does not use %s", module)
		}
		mod := read(t, module+"/go.mod")
		if !strings.HasPrefix(mod, "module "+modulePrefix+module+"\n") {
			t.Errorf("%s/go.mod does not declare %s", module, modulePrefix+module)
		}
		for _, ours := range required.FindAllStringSubmatch(mod, -1) {
			if replace := modulePrefix + ours[1] + " => ../" + ours[1]; !strings.Contains(mod, replace) {
				t.Errorf("%s/go.mod lacks: replace %s", module, replace)
			}
		}
	}
}

func TestServicesHaveMainAtTheRootAndTheRestInternal(t *testing.T) {
	for _, service := range services {
		for _, name := range []string{"main.go", "internal/settings"} {
			if _, err := fs.Stat(checkout, service+"/"+name); err != nil {
				t.Error(err)
			}
		}
	}
	for _, file := range sources(t) {
		module := file.module()
		if slices.Contains(services, module) && !strings.HasPrefix(file.path, module+"/internal/") &&
			file.path != module+"/main.go" && file.path != module+"/main_test.go" {
			t.Errorf("%s belongs under %s/internal", file.path, module)
		}
	}
}

// forbids gives the rule that an import breaks, or "".
func forbids(file source, imported string) string {
	module := file.module()
	if ours, ok := strings.CutPrefix(imported, modulePrefix); ok {
		switch target := strings.Split(ours, "/")[0]; {
		case target == module, target == "shared":
		case module == "shared":
			return "shared imports nothing of ours"
		case target != "fakes":
			return "the services meet only over their protocols"
		case module != "e2e" && !file.isTest():
			return "a service uses fakes only in tests"
		}
		return ""
	}
	switch {
	case imported == "C":
		return "there is no cgo"
	case strings.Contains(imported, "acp-go-sdk") && !slices.Contains([]string{"acpbridge", "fakes", "e2e"}, module):
		return module + " knows nothing of ACP"
	case module == "shared" && (strings.HasPrefix(imported, "database/sql") || strings.Contains(imported, "sqlite")):
		return "shared has no SQL"
	case strings.Contains(imported, "prometheus") && slices.Contains([]string{"shared", "revisor", "wiretap"}, module):
		return "only the bridges pay for Prometheus at start-up"
	}
	return ""
}

func TestImports(t *testing.T) {
	for _, file := range sources(t) {
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			if rule := forbids(file, imported); rule != "" {
				t.Errorf("%s imports %s, but %s", file.path, imported, rule)
			}
		}
	}
}

// On a clean tree TestImports would pass with no rules at all.
func TestImportRulesCatchWhatTheyShould(t *testing.T) {
	for _, c := range [][2]string{
		{"shared/parts/a_test.go", modulePrefix + "fakes/a2aagent"},
		{"mcpbridge/main_test.go", modulePrefix + "revisor/internal/settings"},
		{"e2e/chain/a_test.go", modulePrefix + "acpbridge"},
		{"fakes/model/a.go", modulePrefix + "e2e/internal/harness"},
		{"revisor/main.go", modulePrefix + "fakes/a2aagent"},
		{"mcpbridge/main.go", "github.com/coder/acp-go-sdk"},
		{"shared/taskstore/a.go", "database/sql"},
		{"shared/service/a.go", "github.com/prometheus/client_golang/prometheus"},
		{"acpbridge/main.go", "C"},
	} {
		if forbids(source{path: c[0]}, c[1]) == "" {
			t.Errorf("%s may import %s", c[0], c[1])
		}
	}
}

// shared and fakes are for strangers to import. An example counts only with an
// Output comment, without which go test does not run it.
func TestEveryLibraryPackageHasARunnableExample(t *testing.T) {
	hasExample := map[string]bool{"shared/parts": false, "shared/sandbox": false, "shared/listen": false}
	for _, file := range sources(t) {
		if file.module() != "shared" && file.module() != "fakes" || file.under("internal") || file.under("cmd") {
			continue
		}
		if file.under("util") || file.under("utils") {
			t.Errorf("%s: name the package for its job", file.path)
		}
		folder := path.Dir(file.path)
		needsT := strings.HasSuffix(folder, "test") // an example cannot make a *testing.T
		runs := slices.ContainsFunc(doc.Examples(file.File), func(e *doc.Example) bool { return e.Output != "" || needsT })
		hasExample[folder] = hasExample[folder] || runs && file.isTest()
	}
	for folder, has := range hasExample {
		if !has {
			t.Errorf("%s has no Example with an Output comment", folder)
		}
	}
}
