package launch

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ambassy/ambassy/acpbridge/internal/confine/bwrap"
)

// installations says, by a pattern that marks a kind of tool chain, which parts of it
// programs need. Both are relative to the folder above bin. The rest of that folder may be
// anything: ~/.cargo holds a token, and above ~/bin is the home folder.
var installations = map[string]string{
	"src/runtime/proc.go": ".", // Go
	"lib/jvm.cfg":         "bin lib conf jmods include release",
	"bin/m2.conf":         "bin lib boot conf/logging",
	"lib/gradle-*.jar":    "bin lib",
	"bin/node":            "bin lib/node_modules include/node",
	"lib/python3*":        "bin lib/python3* lib/libpython* lib64 include/python3* pyvenv.cfg",
	"lib/ruby":            "bin lib/ruby lib/libruby* include/ruby*",
	"lib/rustlib":         "bin lib libexec",
	"conda-meta":          "bin lib libexec include share ssl *-conda-*",
	"Cellar":              "bin sbin Cellar opt lib include share etc/ca-certificates etc/openssl*/cert.pem", // Homebrew
	// asdf, mise, pyenv and their like
	"shims": "shims bin lib libexec installs plugins versions version version.txt *env.d",
}

// toolVariables say where a tool chain is, or which version to use.
var toolVariables = strings.Fields(`ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR PYENV_ROOT PYENV_VERSION RBENV_ROOT RBENV_VERSION
	RUSTUP_HOME RUSTUP_TOOLCHAIN GOROOT JAVA_HOME`)

// programFolders are the names of folders that hold only programs.
var programFolders = []string{"bin", "sbin", ".bin", "shims"}

// maxLoosePrograms bounds the mounts for any other folder on PATH. Under WSL, Windows puts thousands there.
const maxLoosePrograms = 32

// toolFinder collects the paths that programs need in order to run.
type toolFinder struct {
	env      environment
	follower bwrap.Follower
	home     string   // free of symlinks
	writable []string // the same; an agent may have left anything there
	found    map[string]bool
	visited  map[string]bool
}

func (l *Launcher) newToolFinder(writable []string) *toolFinder {
	f := &toolFinder{env: l.env, follower: bwrap.Follower{}, found: map[string]bool{}, visited: map[string]bool{}}
	f.home, _ = f.follower.Follow(l.env["HOME"])
	for _, path := range writable {
		if found, _ := f.follower.Follow(path); found != "" {
			f.writable = append(f.writable, found)
		}
	}
	return f
}

// findTools lists the tool chains to which PATH and the programs lead.
func (l *Launcher) findTools(writable, programs []string) []string {
	f := l.newToolFinder(writable)
	for _, dir := range filepath.SplitList(l.env["PATH"]) {
		f.addFolder(dir)
	}
	for _, path := range append([]string{l.env["JAVA_HOME"] + "/bin/java", l.env["GOROOT"] + "/bin/go"}, programs...) {
		f.addProgram(path)
	}
	return slices.Sorted(maps.Keys(f.found))
}

// follow returns where a path leads, or "" if an agent could have had a say in that.
func (f *toolFinder) follow(path string) string {
	found, links := f.follower.Follow(path)
	for _, step := range append(slices.Collect(maps.Keys(links)), found) {
		if bwrap.WithinAny(f.writable, step) {
			return ""
		}
	}
	return found
}

// add lists paths, but for the folders in which programs keep their logins and those above them.
func (f *toolFinder) add(paths ...string) {
	for _, path := range paths {
		if found := f.follow(path); found != "" && !bwrap.Within(found, f.home+"/.config") && !bwrap.Within(found, f.home+"/.local/share") {
			f.found[path] = true
		}
	}
}

// addFolder takes a folder on PATH.
func (f *toolFinder) addFolder(dir string) {
	found := f.follow(dir)
	if found == "" || bwrap.Within(found, f.home) {
		return
	}
	whole := slices.Contains(programFolders, filepath.Base(found))
	if whole {
		f.add(dir)
		f.addInstallation(found)
	}
	if bwrap.WithinAny(strings.Fields(systemFolders), found) && found != "/usr/local/bin" {
		return
	}
	entries, _ := os.ReadDir(found)
	var programs []string
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); (!whole || entry.Type() == os.ModeSymlink) && isProgram(path) {
			programs = append(programs, path)
		}
	}
	if whole || len(programs) <= maxLoosePrograms {
		for _, path := range programs {
			f.addProgram(path)
		}
	}
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// addProgram takes a program, or a link to one.
func (f *toolFinder) addProgram(path string) {
	found := f.follow(path)
	if found == "" || !isProgram(found) {
		return
	}
	f.add(path)
	if prefix, _, ok := strings.Cut(found, "/node_modules/"); ok {
		f.add(prefix + "/node_modules")
	} else if dir := filepath.Dir(found); filepath.Base(dir) == "bin" {
		f.addInstallation(dir)
	}
}

// addInstallation takes what belongs to the programs in bin, which holds no symbolic link.
func (f *toolFinder) addInstallation(bin string) {
	top := filepath.Dir(bin)
	if f.visited[top] || bwrap.WithinAny(strings.Fields(systemFolders), bin) {
		return
	}
	f.visited[top] = true
	for mark, parts := range installations {
		if len(glob(top, mark)) > 0 {
			f.add(glob(top, parts)...)
		}
	}
	home := f.env["HOME"]
	if present(top + "/pyvenv.cfg") {
		f.addProgram(bin + "/python")
	}
	if present(top + "/installs") {
		f.add(home + "/.tool-versions")
	}
	if present(bin + "/rustup") {
		f.add(glob(cmp.Or(f.env["RUSTUP_HOME"], home+"/.rustup"), "toolchains settings.toml")...)
	}
	if present(bin + "/uv") {
		f.add(cmp.Or(f.env["XDG_DATA_HOME"], home+"/.local/share") + "/uv/python")
	}
}
