package workspace

import (
	"os"
	"path"
	"slices"
	"strings"
)

const dependencyFolder = "a dependency folder"

// toolFolder says why a scratch workspace leaves out a folder that tools fill and nobody wants back, or "".
// The folder lies in dir, and name is its whole path.
func toolFolder(dir *os.Root, name string) string {
	switch base := path.Base(name); base {
	case "node_modules", "bower_components", ".venv", "site-packages", ".tox", ".gradle", ".terraform":
		return dependencyFolder
	case "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".cache":
		return "a cache folder"
	case ".git", ".hg", ".svn":
		return "version control data"
	case "vendor", "venv": // people give these names to their own code too
		if installedInto(dir, base) {
			return dependencyFolder
		}
	case "bundle":
		if path.Base(path.Dir(name)) == "vendor" && has(dir, "bundle/ruby") {
			return dependencyFolder
		}
	}
	return ""
}

// installedInto reports whether a package manager has left its mark in a folder.
func installedInto(dir *os.Root, name string) bool {
	folder, err := openFolder(dir, name)
	if err != nil {
		return false
	}
	defer folder.Close()
	listing, err := folder.Open(".")
	if err != nil {
		return false
	}
	defer listing.Close()
	entries, _ := listing.Readdirnames(maxEntries)
	return slices.ContainsFunc(entries, func(entry string) bool {
		switch entry {
		case "modules.txt", "pyvenv.cfg", "conda-meta": // of Go, Python and conda
			return true
		case "composer":
			return has(folder, "composer/installed.json")
		}
		return strings.HasSuffix(entry, ".dist-info") || has(folder, entry+"/.cargo-checksum.json") // of pip and Cargo
	})
}

func has(dir *os.Root, name string) bool {
	_, err := dir.Lstat(name)
	return err == nil
}

// vendorLast moves the paths under a folder called vendor to the end, so that copied code leaves room for the agent's own.
func vendorLast(paths []string) []string {
	var own, vendored []string
	for _, name := range paths {
		if strings.Contains("/"+name, "/vendor/") {
			vendored = append(vendored, name)
		} else {
			own = append(own, name)
		}
	}
	return append(own, vendored...)
}
