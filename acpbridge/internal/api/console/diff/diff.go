// Package diff reads patches into files and numbered lines, for a page to show.
package diff

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
	unified "github.com/rogpeppe/go-internal/diff"

	"github.com/ambassy/ambassy/shared/patches"
)

// File is what happens to one path.
type File struct {
	patches.File
	// Notes say what the lines do not: a mode, a link, line endings.
	Notes []string
	Lines []Line
}

// Parse reads a patch that git wrote. A part that cannot be read becomes a file that shows it as it is.
func Parse(patch string) []File {
	// No line of a file can pass for this, since each has a prefix or is base 85.
	const header = "diff --git "
	var files []File
	for patch != "" {
		end := len(patch)
		if next := strings.Index(patch, "\n"+header); next >= 0 {
			end = next + 1
		}
		files, patch = append(files, parseFile(patch[:end])), patch[end:]
	}
	return files
}

// Between compares two versions of a file, or of a part of one.
func Between(path, before, after string) (file File) {
	if !strings.HasSuffix(before, "\n") && !strings.HasSuffix(after, "\n") { // a part may end anywhere
		before, after = endLine(before), endLine(after)
	}
	if before != after {
		_, hunks, _ := strings.Cut(string(unified.Diff("a/x", []byte(before), "b/x", []byte(after))), "\n")
		file = parseFile("diff --git a/x b/x\n" + hunks)
	}
	file.Path, file.Status = path, patches.Modified
	return file
}

func endLine(text string) string {
	if text == "" {
		return ""
	}
	return text + "\n"
}

// Whole numbers the lines of a file that has no earlier version to compare with.
func Whole(path, content string) File {
	file := File{File: patches.File{Path: path, Binary: strings.Contains(content, "\x00")}}
	if !file.Binary {
		var number int64
		for line := range strings.Lines(strings.ReplaceAll(content, "\r\n", "\n")) {
			number++
			file.add(Line{Kind: Context, New: number, Text: strings.TrimSuffix(line, "\n")})
		}
	}
	return file
}

func parseFile(part string) File {
	// The library would unpack binary content, which nobody reads and which may be huge.
	part, _, binary := strings.Cut(part, "\nGIT binary patch\n")
	if binary {
		part += "\n"
	}
	parsed, _, err := gitdiff.Parse(strings.NewReader(part))
	if err != nil || len(parsed) != 1 {
		first, _, _ := strings.Cut(part, "\n")
		file := Whole(first, part)
		file.Notes = []string{"shown as it stands in the patch"}
		return file
	}
	p := parsed[0]
	file := File{File: patches.File{Path: cmp.Or(p.NewName, p.OldName), Status: patches.Modified, Binary: binary || p.IsBinary}, Notes: modeNotes(p)}
	switch {
	case p.IsNew:
		file.Status = patches.Added
	case p.IsDelete:
		file.Status = patches.Deleted
	case p.IsRename:
		file.Status, file.OldPath = patches.Renamed, p.OldName
	}
	ending := "\n"
	if allCRLF(p.TextFragments) {
		ending, file.Notes = "\r\n", append(file.Notes, "CRLF")
	}
	for _, hunk := range p.TextFragments {
		file.Added += int(hunk.LinesAdded)
		file.Deleted += int(hunk.LinesDeleted)
		for _, line := range linesOf(hunk, ending) {
			file.add(line)
		}
	}
	return file
}

func modeNotes(p *gitdiff.File) []string {
	if p.OldMode != 0 && p.NewMode != 0 && p.OldMode != p.NewMode {
		return []string{fmt.Sprintf("mode %o → %o", p.OldMode, p.NewMode)}
	}
	return map[os.FileMode][]string{0o100755: {"executable"}, 0o120000: {"symbolic link"}, 0o160000: {"submodule"}}[cmp.Or(p.NewMode, p.OldMode)]
}

// allCRLF reports whether every line that ends, ends with CRLF. Only a mixture is worth marking line by line.
func allCRLF(hunks []*gitdiff.TextFragment) bool {
	has := func(match func(string) bool) bool {
		return slices.ContainsFunc(hunks, func(hunk *gitdiff.TextFragment) bool {
			return slices.ContainsFunc(hunk.Lines, func(line gitdiff.Line) bool { return match(line.Line) })
		})
	}
	crlf := func(line string) bool { return strings.HasSuffix(line, "\r\n") }
	return has(crlf) && !has(func(line string) bool { return strings.HasSuffix(line, "\n") && !crlf(line) })
}
