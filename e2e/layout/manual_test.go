package layout_test

import (
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func manualPages(t *testing.T) []string {
	t.Helper()
	pages, err := fs.Glob(checkout, "docs/*/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatal("the manual has no pages:", err)
	}
	return pages
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	readme := read(t, "README.md")
	for _, name := range manualPages(t) {
		if !strings.Contains(readme, "]("+name+")") {
			t.Errorf("the README does not list %s", name)
		}
	}
}

// A message or a comment sends its reader to a page by its path.
func TestPagesThatTheCodeNamesExist(t *testing.T) {
	pages := manualPages(t)
	files := []string{".env.example"}
	for _, file := range sources(t) {
		if !file.isTest() {
			files = append(files, file.path)
		}
	}
	for _, file := range files {
		for _, name := range regexp.MustCompile(`\bdocs/[\w/-]+\.md`).FindAllString(read(t, file), -1) {
			if !slices.Contains(pages, name) {
				t.Errorf("%s names %s, which is not there", file, name)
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
