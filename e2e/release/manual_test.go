package release_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

// manualFolder is where the manual lies under a prefix, and in an archive.
const manualFolder = "share/doc/ambassy"

var (
	codeBlock   = regexp.MustCompile("(?ms)^```.*?^```$")
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^a-z0-9_ -]`)
	localLink   = regexp.MustCompile(`\]\(([^):]+)\)`)
)

// prose gives a page without its code blocks, where a comment looks like a heading.
func prose(manual fs.FS, page string) (string, error) {
	text, err := fs.ReadFile(manual, page)
	return codeBlock.ReplaceAllString(string(text), ""), err
}

// hasAnchor turns a page's headings into fragments as GitHub does.
func hasAnchor(manual fs.FS, page, anchor string) bool {
	text, _ := prose(manual, page)
	return slices.ContainsFunc(heading.FindAllStringSubmatch(text, -1), func(match []string) bool {
		return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-") == anchor
	})
}

// wantManual requires that dir has every page of the checkout, and that each link
// on them leads to a file and a heading within dir.
func wantManual(t *testing.T, checkout, dir string) {
	t.Helper()
	pages, err := fs.Glob(os.DirFS(checkout), "docs/*/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("%s has no pages: %v", checkout, err)
	}
	manual := os.DirFS(dir)
	for _, page := range append(pages, "README.md", "CHANGELOG.md") {
		text, err := prose(manual, page)
		if err != nil {
			t.Fatalf("the manual in %s lacks a page: %v", dir, err)
		}
		for _, link := range localLink.FindAllStringSubmatch(text, -1) {
			file, anchor, _ := strings.Cut(link[1], "#")
			target := page
			if file != "" {
				target = path.Join(path.Dir(page), file)
			}
			if _, err := fs.Stat(manual, target); err != nil || (anchor != "" && !hasAnchor(manual, target, anchor)) {
				t.Errorf("%s links to %s, which is not there", page, link[1])
			}
		}
	}
}

func TestManualLinksResolve(t *testing.T) {
	wantManual(t, harness.Root(t), harness.Root(t))
}

// fakeGo "builds" programs that do nothing, so that the packaging is tested in a
// second. The rehearsal checks the same manual beside real programs.
const fakeGo = `#!/bin/sh
while [ "$1" != -o ]; do shift; done
folder=$2
shift 2
mkdir -p "$folder"
for package; do
	echo '#!/bin/sh' >"$folder/$package"
	chmod +x "$folder/$package"
done
`

// copyForPackaging copies what "make install" and "make dist" read, Go source
// aside. It gives the copy, and a function that runs a shell script there.
func copyForPackaging(t *testing.T) (dir string, shell func(script string) string) {
	t.Helper()
	for _, tool := range []string{"make", "bash", "tar"} {
		harness.Need(t, tool)
	}
	dir, tools := t.TempDir(), t.TempDir()
	if err := os.WriteFile(filepath.Join(tools, "go"), []byte(fakeGo), 0o700); err != nil {
		t.Fatal(err)
	}
	shell = func(script string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "bash", "-ec", script)
		cmd.Dir = dir
		cmd.Env = []string{"PATH=" + tools + ":" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + tools, "CHECKOUT=" + harness.Root(t)}
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", script, err, out)
		}
		return string(out)
	}
	shell(`cp -R "$CHECKOUT"/{Makefile,.make,README.md,CHANGELOG.md,.env.example,docs} .`)
	return dir, shell
}

func TestTheDocumentedInstallFromAnArchiveBringsTheWholeManual(t *testing.T) {
	dir, shell := copyForPackaging(t)
	page, err := os.ReadFile(filepath.Join(dir, "docs/start/install.md"))
	if err != nil {
		t.Fatal(err)
	}
	steps := regexp.MustCompile("(?s)\n(tar -xzf .*?)```").FindSubmatch(page)
	if steps == nil {
		t.Fatal("docs/start/install.md does not show how to unpack an archive")
	}
	shell("make dist VERSION=1.2.3; cd dist\n" + string(steps[1]))

	wantManual(t, dir, filepath.Join(dir, "dist/ambassy_1.2.3_linux_amd64", manualFolder))
	wantManual(t, dir, filepath.Join(dir, ".local", manualFolder))
}

func TestInstallReplacesTheManualAndUninstallRemovesIt(t *testing.T) {
	dir, shell := copyForPackaging(t)
	const where = ` DESTDIR="$HOME/stage" PREFIX="/my prefix"`
	installed := filepath.Join(dir, "stage/my prefix", manualFolder)

	shell("touch docs/start/old.md; make install" + where)
	// A packager's strict umask must not keep the manual from its readers.
	shell("rm docs/start/old.md; umask 077; make install" + where)
	wantManual(t, dir, installed)
	if found := shell(`find stage/*/share/doc/ambassy -name old.md -o ! -perm -044`); found != "" {
		t.Errorf("left from the earlier install, or not readable by all:\n%s", found)
	}

	shell("touch 'stage/my prefix/share/doc/other'; make uninstall" + where)
	if left := shell("find stage -type f -o -name ambassy"); left != "stage/my prefix/share/doc/other\n" {
		t.Errorf("uninstall should leave only another program's file, and left:\n%s", left)
	}
}
