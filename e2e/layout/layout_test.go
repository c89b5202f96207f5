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
	"os/exec"
	"path"
	"path/filepath"
	"slices"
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

// Alone, a module has only its own go.mod and go.sum, as it does for "go install".
func TestModulesBuildWithAndWithoutTheWorkspace(t *testing.T) {
	for _, module := range modules {
		for _, work := range []string{"auto", "off"} {
			// This compiles and spares the linking. Its flags are those of "make build", whose cache it shares.
			build := exec.CommandContext(t.Context(), "go", "list", "-trimpath", "-export", "./...")
			build.Dir, build.Env = filepath.Join("../..", module), append(os.Environ(), "GOWORK="+work, "CGO_ENABLED=0")
			if out, err := build.CombinedOutput(); err != nil {
				t.Errorf("%s with GOWORK=%s: %v\n%s", module, work, err, out)
			}
		}
	}
}

// Otherwise "go install" would build something other than what the tests have run.
func TestAModuleAloneHasTheWorkspacesVersions(t *testing.T) {
	for _, module := range modules {
		versions := func(work string) []string {
			list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", `{{with .Module}}{{if not (or .Main .Replace)}}{{.}}{{end}}{{end}}`, "./...")
			list.Dir, list.Env = filepath.Join("../..", module), append(os.Environ(), "GOWORK="+work)
			out, err := list.Output()
			if err != nil {
				t.Fatalf("%s with GOWORK=%s: %v", module, work, err)
			}
			return slices.Compact(slices.Sorted(strings.Lines(string(out))))
		}
		together := versions("auto")
		for _, alone := range versions("off") {
			if !slices.Contains(together, alone) {
				t.Errorf(`%s alone has %s; run "go work sync"`, module, strings.TrimSpace(alone))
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
