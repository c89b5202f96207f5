package launch

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/ambassy/ambassy/acpbridge/internal/confine/bwrap"
)

// ConfineGit returns the command line that runs the bridge's own git on an agent's files, or nil if agents are
// not confined. Its sandbox has the system's programs and these folders. It has no network and no process of
// the agent's, and lasts for one command.
func (l *Launcher) ConfineGit(read, write []string) []string {
	if !l.Confined() {
		return nil
	}
	git := l.outside.lookPath("git")
	tools := l.newToolFinder(nil)
	tools.addProgram(git)
	for path := range tools.found {
		read = append(read, path)
	}
	// Only loans and replacements can fail to be arranged.
	layout, _ := bwrap.Arrange(bwrap.Plan{Read: slices.Concat(strings.Fields(systemFolders), []string{"/etc/ld.so.cache"}, read), Write: write})
	if l.seatbelt {
		return append(seatbeltPolicy(layout).Wrapper(), git)
	}
	wrapper, _ := layout.Wrapper(l.bwrap, true, 0)
	// Git takes a file for changed if its owner is not the one that the index has.
	own := []string{"--die-with-parent", "--uid", strconv.Itoa(os.Getuid()), "--gid", strconv.Itoa(os.Getgid())}
	return append(slices.Insert(wrapper, len(wrapper)-1, own...), git)
}
