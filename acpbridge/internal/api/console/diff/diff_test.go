package diff

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func rows(lines []Line) (list []string) {
	short := strings.NewReplacer(`<span class="unseen">`, "<", "</span>", ">", "<mark>", "[", "</mark>", "]")
	for _, line := range lines {
		list = append(list, fmt.Sprint(line.Kind, " ", line.Old, " ", line.New, " ", short.Replace(string(line.HTML()))))
	}
	return list
}

func TestLines(t *testing.T) {
	for name, c := range map[string]struct {
		before, after string
		want          []string
	}{
		"words":        {"a\nreturn x < 10\nz\n", "a\nreturn x < 20\nnew\nz\n", []string{"context 1 1 a", "deleted 2 0 return x &lt; [10]", "added 0 2 return x &lt; [20]", "added 0 3 new", "context 3 4 z"}},
		"unlike lines": {"one thing\n", "quite another\n", []string{"deleted 1 0 one thing", "added 0 1 quite another"}},
		"no newline":   {"end", "end\n", []string{"deleted 1 0 end", "remark 0 0 No newline at end of file", "added 0 1 end"}},
		"all CRLF":     {"a\r\n", "a\r\nb\r\n", []string{"context 1 1 a", "added 0 2 b"}},
		"to CRLF":      {"same\n", "same\r\n", []string{"deleted 1 0 same", "added 0 1 same[<CR>]"}},
		"hidden":       {"", "caf\xe9\u202e\n", []string{`added 0 1 caf<\xE9><U+202E>`}},
		"like a patch": {"-- x\n", "++ x\ndiff --git a/b b/b\nGIT binary patch\n", []string{"deleted 1 0 [--] x", "added 0 1 [++] x", "added 0 2 diff --git a/b b/b", "added 0 3 GIT binary patch"}},
		"long":         {"", strings.Repeat("x", maxLineBytes) + "y\n", []string{"added 0 1 " + strings.Repeat("x", maxLineBytes), "added 0 0 y"}},
	} {
		if diff := cmp.Diff(c.want, rows(Between("f", c.before, c.after).Lines[1:])); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestEveryKindOfFileThatGitWrites(t *testing.T) {
	dir := t.TempDir()
	sh := exec.Command("sh", "-ec", `
		git init -q; seq 50 >old; echo x >gone; echo x >tool; printf 'a\r\n' >dos; git add .; before=$(git write-tree)
		mv old 'new name'; rm gone; chmod +x tool; printf 'b\r\n' >>dos; printf '\0\1' >blob; : >empty; ln -s dos link
		echo 1 >'שלום "x"'; echo 2 >"$(printf 'a\nb\351')"; echo 3 >'two  spaces '
		git add -A; git diff-tree -r --find-renames --patch --binary --full-index $before $(git write-tree)`)
	sh.Dir, sh.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(dir, "none")}
	patch, err := sh.Output()
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, f := range Parse(string(patch)) {
		got = append(got, fmt.Sprintf("%s %q %q +%d -%d %v %v", f.Status, f.OldPath, f.Path, f.Added, f.Deleted, f.Binary, f.Notes))
	}
	if diff := cmp.Diff([]string{
		`added "" "a\nb\xe9" +1 -0 false []`,
		`added "" "blob" +0 -0 true []`,
		`modified "" "dos" +1 -0 false [CRLF]`,
		`added "" "empty" +0 -0 false []`,
		`deleted "" "gone" +0 -1 false []`,
		`added "" "link" +1 -0 false [symbolic link]`,
		`renamed "old" "new name" +0 -0 false []`,
		`modified "" "tool" +0 -0 false [mode 100644 → 100755]`,
		`added "" "two  spaces " +1 -0 false []`,
		`added "" "שלום \"x\"" +1 -0 false []`,
	}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAPartThatCannotBeReadIsShownAndCostsNoOther(t *testing.T) {
	files := Parse("diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1,9 +1 @@\n+kept\ndiff --git a/b b/b\n--- a/b\n+++ b/b\n@@ -1 +1 @@\n-x\n+y\n")
	if len(files) != 2 || files[0].Lines[4].Text != "+kept" || files[1].Path != "b" || files[1].Added != 1 {
		t.Errorf("got %+v", files)
	}
}
