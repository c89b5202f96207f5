package layout_test

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// anchors gives a page's headings as GitHub turns them into fragments.
func anchors(text string) (list []string) {
	dropped := regexp.MustCompile(`[^a-z0-9_ -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(text, -1) {
		list = append(list, strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return list
}

func TestManualLinksResolve(t *testing.T) {
	pages, _ := fs.Glob(checkout, "docs/*/*.md")
	readme := read(t, "README.md")
	for _, name := range pages {
		if !strings.Contains(readme, "]("+name+")") {
			t.Errorf("the README does not list %s", name)
		}
	}
	for _, name := range append(pages, "README.md") {
		for _, link := range regexp.MustCompile(`\]\(([^):]+)\)`).FindAllStringSubmatch(read(t, name), -1) {
			file, fragment, _ := strings.Cut(link[1], "#")
			target := name
			if file != "" {
				target = path.Join(path.Dir(name), file)
			}
			if _, err := fs.Stat(checkout, target); err != nil || (fragment != "" && !slices.Contains(anchors(read(t, target)), fragment)) {
				t.Errorf("%s links to %s, which is not there", name, link[1])
			}
		}
	}
}

func TestNamedTestsExist(t *testing.T) {
	rows := regexp.MustCompile("(?m)^\\| .* \\| `([a-z0-9/]+)` \\| (`Test.*) \\|$").FindAllStringSubmatch(read(t, "docs/develop/testing.md"), -1)
	if len(rows) == 0 {
		t.Fatal("docs/develop/testing.md names no tests")
	}
	for _, row := range rows {
		files, _ := fs.Glob(checkout, row[1]+"/*_test.go")
		for _, test := range regexp.MustCompile(`Test\w+`).FindAllString(row[2], -1) {
			if !slices.ContainsFunc(files, func(file string) bool { return strings.Contains(read(t, file), "func "+test+"(") }) {
				t.Errorf("%s has no %s", row[1], test)
			}
		}
	}
}
