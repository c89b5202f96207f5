package launch

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/ambassy/ambassy/acpbridge/internal/confine/bwrap"
	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// outsideFolder is in a clone's .git.
const outsideFolder = "outside"

func (s *Sandbox) splitsGit(source domain.Source) bool {
	return source.Kind == domain.Clone && !s.launcher.seatbelt && isPlainFolder(filepath.Join(s.dir, ".git"))
}

// splitGitConfig gives the agent the configuration and hooks of a clone for its own. Git saves
// its configuration by a rename, so that file cannot be a mount point. Instead .git/commondir
// sends any git that runs outside to a protected folder, which has the configuration as it was
// at first, no hooks, and links to all else. Inside, that file points at .git itself.
func (s *Sandbox) splitGitConfig(plan *bwrap.Plan) error {
	git := filepath.Join(s.dir, ".git")
	pointer, outside := filepath.Join(git, commonDir), filepath.Join(git, outsideFolder)
	if inUse := s.running != nil; inUse || readText(pointer) != outsideFolder || !isPlainFile(pointer) || !isPlainFolder(outside) {
		if err := makeOutsideFolder(git, inUse); err != nil {
			return err
		}
	}
	plan.Protect = append(plan.Protect, outside)
	return s.replaceFile(plan, pointer, commonDir, []byte("./\n"))
}

// makeOutsideFolder keeps the folder and the pointer that an unprompted agent's sandbox has, which are mount points.
func makeOutsideFolder(git string, inUse bool) error {
	root, err := os.OpenRoot(git)
	if err != nil {
		return err
	}
	defer root.Close()
	config := readText(filepath.Join(git, "config")) + "\n[core]\n\thooksPath = " + os.DevNull + "\n"
	if !inUse {
		err = errors.Join(root.RemoveAll(commonDir), root.RemoveAll(outsideFolder), root.Mkdir(outsideFolder, 0o700))
		for name := range strings.FieldsSeq("HEAD objects refs packed-refs reftable logs info shallow") {
			err = errors.Join(err, root.Symlink("../"+name, outsideFolder+"/"+name))
		}
	}
	if err := errors.Join(err, root.WriteFile(outsideFolder+"/config", []byte(config), 0o600)); err != nil {
		return err
	}
	return root.WriteFile(commonDir, []byte(outsideFolder+"\n"), 0o600)
}
