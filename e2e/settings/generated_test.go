package settings_test

//go:generate go test -count=1 -run ^TestGeneratedFilesAreCurrent$ . -update

import (
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"text/template"

	"github.com/google/go-cmp/cmp"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

var update = flag.Bool("update", false, "write the settings page and .env.example from the schemas")

const settingsPage = "docs/reference/settings.md"

// schemas are the packages that declare settings, in the order of the page.
var schemas = []struct{ title, dir string }{
	{"All services", "shared/config"},
	{"revisor and acpbridge: the A2A listener", "shared/a2aserver"},
	{"revisor", "revisor/internal/settings"},
	{"acpbridge", "acpbridge/internal/settings"},
	{"mcpbridge", "mcpbridge/internal/settings"},
	{"wiretap", "wiretap/internal/settings"},
}

var seeAlso = map[string]string{
	"acpbridge: the agent":             "[Agents](../operate/agents.md)",
	"acpbridge: where the agent works": "[Security](../operate/security.md)",
	"acpbridge: what the agent may do": "[Permissions](../operate/permissions.md)",
	"mcpbridge":                        "[MCP clients](../use/mcp-clients.md)",
	"wiretap":                          "[wiretap](../use/wiretap.md)",
}

type section struct {
	Title, SeeAlso string
	Settings       []setting
}

type setting struct {
	Name, Default, Derived string
	Repeated               bool // an earlier section has it too

	description string
	choices     []string
}

// Example is the value for the env file, which expands a variable only at the
// start of a path. Any other default that names one is left blank, and so holds.
func (s setting) Example() string {
	if strings.LastIndex(s.Default, "$") > 0 {
		return ""
	}
	return s.Default
}

// readSchemas takes the tags from the source, since no module can import
// another's internal settings. manual_test.go holds the result against the programs.
func readSchemas(t *testing.T) []*section {
	tagPattern := regexp.MustCompile("`(envconfig:\".*)`")
	var sections []*section
	seen := map[string]bool{}
	for _, schema := range schemas {
		files, _ := filepath.Glob(filepath.Join(harness.Root(t), schema.dir, "*.go"))
		var source strings.Builder
		for _, file := range files {
			if !strings.HasSuffix(file, "_test.go") {
				source.WriteString(read(t, file))
			}
		}
		for i, match := range tagPattern.FindAllStringSubmatch(source.String(), -1) {
			tag, title := reflect.StructTag(match[1]), schema.title
			if heading := tag.Get("section"); heading != "" {
				title += ": " + heading
			}
			if i == 0 || title != schema.title {
				sections = append(sections, &section{Title: title, SeeAlso: seeAlso[title]})
			}
			name, current := tag.Get("envconfig"), sections[len(sections)-1]
			current.Settings = append(current.Settings, setting{
				Name: name, Default: tag.Get("default"), Derived: tag.Get("derived"), Repeated: seen[name],
				description: tag.Get("desc"), choices: strings.FieldsFunc(tag.Get("oneof"), func(r rune) bool { return r == ',' }),
			})
			seen[name] = true
		}
	}
	return sections
}

// literal finds what a tag, being in backquotes itself, cannot mark as code:
// JSON, a URL, a path or the name of a variable.
var literal = regexp.MustCompile(`\{\S+\}|\w+://\S*\w|\B~?/[\w./]*\w|\b(?:PORT|[A-Z0-9]+(?:_[A-Z0-9]+)+)\b`)

func asMarkdown(s setting) string {
	text := literal.ReplaceAllString(s.description, "`$0`")
	if len(s.choices) > 0 {
		text += " One of `" + strings.Join(s.choices, "`, `") + "`."
	}
	return text
}

func asComment(s setting) string {
	text := s.description
	if len(s.choices) > 0 {
		text += " One of " + strings.Join(s.choices, ", ") + "."
	}
	if s.Example() != s.Default {
		text += " Unset, it is " + s.Default + "."
	}
	lines := []string{"#"}
	for word := range strings.FieldsSeq(text) {
		if len(lines[len(lines)-1])+len(word) >= 80 {
			lines = append(lines, "#")
		}
		lines[len(lines)-1] += " " + word
	}
	return strings.Join(lines, "\n")
}

func TestGeneratedFilesAreCurrent(t *testing.T) {
	sections := readSchemas(t)
	templates := template.Must(template.New("").
		Funcs(template.FuncMap{"markdown": asMarkdown, "comment": asComment}).ParseGlob("testdata/*.tmpl"))
	for file, name := range map[string]string{settingsPage: "settings.md.tmpl", ".env.example": "env.example.tmpl"} {
		var want strings.Builder
		if err := templates.ExecuteTemplate(&want, name, sections); err != nil {
			t.Fatal(err)
		}
		path := filepath.Join(harness.Root(t), file)
		if *update {
			if err := os.WriteFile(path, []byte(want.String()), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if diff := cmp.Diff(read(t, path), want.String()); diff != "" {
			t.Errorf("%s is stale; run go generate ./e2e/settings (-file +schemas):\n%s", file, diff)
		}
	}
}
