package patches

import (
	"slices"
	"strings"

	"github.com/ambassy/ambassy/shared/sandbox"
)

// ProtectedNames lists the files and folders of a work tree from which git or an agent runs commands.
func ProtectedNames() []string {
	return slices.Concat([]string{".git"}, sandbox.HookPaths(), sandbox.AgentPaths())
}

// Protected reports whether a slash-separated path has one of [ProtectedNames], at any depth and in any case.
func Protected(path string) bool {
	names := ProtectedNames()
	for segment := range strings.SplitSeq(path, "/") {
		if slices.ContainsFunc(names, func(name string) bool { return sandbox.SameName(segment, name) }) {
			return true
		}
	}
	return false
}
