package git

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// clarifyHeaders rewrites the two kinds of header that git diff writes and git apply (2.39) misreads.
// No line of a file can pass for a header, since each has a prefix or is base 85.
func clarifyHeaders(text []byte, files []Difference) []byte {
	renames := slices.DeleteFunc(slices.Clone(files), func(file Difference) bool { return file.Old.Path == file.New.Path })
	clarified := make([]byte, 0, len(text))
	for line := range bytes.Lines(text) {
		switch names, isFirst := bytes.CutPrefix(line, []byte("diff --git a/")); {
		case isFirst && bytes.Contains(names, []byte(" /")):
			// A folder's name ends in a space, and without quotes git cannot tell where the first path ends.
			if name := string(names[:(len(names)-len(" b/\n"))/2]); strings.HasSuffix(string(names), " b/"+name+"\n") {
				line = fmt.Appendf(nil, "diff --git \"a/%s\" \"b/%[1]s\"\n", name)
			}
		case bytes.HasPrefix(line, []byte("rename to ")) && len(renames) > 0:
			// Without a mode git does not see that a symlink has gone, and refuses a folder in its place.
			if file := renames[0]; file.Old.Mode == linkMode && file.Old.ID == file.New.ID {
				line = fmt.Appendf(nil, "%sindex %s..%[2]s %s\n", line, file.Old.ID, file.Old.Mode)
			}
			renames = renames[1:]
		}
		clarified = append(clarified, line...)
	}
	return clarified
}
