package admin

import (
	"errors"
	"os"
	"path/filepath"
)

// maxAddress is the longest socket path that macOS takes. Linux takes 107 bytes.
const maxAddress = 103

func socketPath(dir string) string {
	return filepath.Join(dir, "operator", "socket")
}

// shortAddress returns a name for the socket at path that fits a socket address,
// and is good until release. A long path is reached through a symlink in a
// private temporary folder, so the socket itself stays in the state folder,
// where confinement hides it.
func shortAddress(path string) (address string, release func(), err error) {
	path, err = filepath.Abs(path)
	if err != nil {
		return "", nil, err
	}
	if len(path) <= maxAddress {
		return path, func() {}, nil
	}
	parent := os.TempDir()
	if len(parent) > maxAddress-len("/ambassy-4294967295/d/socket") {
		parent = "/tmp"
	}
	temp, err := os.MkdirTemp(parent, "ambassy-")
	if err != nil {
		return "", nil, err
	}
	link := filepath.Join(temp, "d")
	if err := os.Symlink(filepath.Dir(path), link); err != nil {
		return "", nil, errors.Join(err, os.Remove(temp))
	}
	return filepath.Join(link, filepath.Base(path)), func() { _ = os.RemoveAll(temp) }, nil
}
