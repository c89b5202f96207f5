package launch

import (
	"slices"
	"strings"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
)

// unsavedInHome are the usual caches, and the files in which tools keep a login.
var unsavedInHome = strings.Fields(`.cache .npm .cargo/registry .cargo/git .m2/repository go/pkg Library/Caches
	.aws .azure .config/gcloud .config/gh .kube .gnupg .ssh .pgpass .netrc .git-credentials .npmrc .pypirc .docker/config.json .cargo/credentials.toml`)

// Saved reports whether a slash-separated path in a conversation's private folder goes with it to another machine.
// Ask about a folder before what is in it.
func Saved(path string) bool {
	switch folder, name, _ := strings.Cut(path, "/"); folder {
	case agentFolder:
		return !profile.Unsaved(name)
	case homeFolder:
		return !slices.Contains(unsavedInHome, name)
	}
	return false
}
