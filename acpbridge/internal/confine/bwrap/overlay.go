package bwrap

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Loan shows the folder Source at Path, in such a way that Source cannot be changed.
// What the plan hides in Source is hidden at Path too. Path is Source itself, or an
// existing folder in a writable one, to which no symbolic link leads.
type Loan struct {
	Path, Source string
	// Changes is a folder out of the process's sight, which takes what it writes at Path.
	// That needs [HasOverlay]. Without Changes, Path is read-only.
	Changes string
}

// The folders in a loan's Changes.
const (
	upperLayer = "upper"
	maskLayer  = "mask"
	workFolder = "work"
)

// HasOverlay reports whether a loan can keep its changes in dir. That takes bubblewrap 0.11,
// Linux 5.11, and a file system that can be an overlay's upper layer.
func HasOverlay(ctx context.Context, program, dir string) bool {
	changes, err := os.MkdirTemp(dir, "overlay")
	if err != nil {
		return false
	}
	defer os.RemoveAll(changes)
	defer os.Remove(filepath.Join(changes, workFolder, "work")) // the kernel's, which nobody may list
	source := filepath.Join(changes, "source")
	if errors.Join(os.Mkdir(source, 0o700), makeLayers(changes, []string{"hidden"})) != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	argv := append(baseArgs(program, false), "--ro-bind", "/", "/")
	argv = append(append(argv, mount{overlay, source, changes}.args(source)...), "--", "/bin/sh", "-c", `: > "$0/file"`, source)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env, cmd.Dir = []string{}, "/"
	return cmd.Run() == nil
}

// makeLayers readies an overlay from which the hidden names are missing. A mount over each
// would not do: the process may have left a link on the way there.
func makeLayers(changes string, hidden []string) error {
	mask := filepath.Join(changes, maskLayer)
	err := os.RemoveAll(mask)
	for _, name := range []string{upperLayer, maskLayer, workFolder} {
		err = errors.Join(err, os.MkdirAll(filepath.Join(changes, name), 0o700))
	}
	for _, name := range hidden {
		// To an overlay the device 0, which anyone may make, says that the name is gone.
		path := filepath.Join(mask, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), syscall.Mknod(path, syscall.S_IFCHR, 0))
	}
	return err
}

// lend takes the hidden paths with parents first.
func (l *Layout) lend(path string, loan Loan, hidden []string) error {
	source, _ := Follow(loan.Source)
	if source == "" || source != path && !l.Writable(path) {
		return nil
	}
	var names []string
	for _, file := range hidden {
		if file == source {
			return nil
		}
		if name, ok := strings.CutPrefix(file, source+"/"); ok && !WithinAny(names, name) {
			names = append(names, name)
		}
	}
	l.lent[path] = true
	if loan.Changes != "" {
		l.mounts[path] = mount{overlay, source, loan.Changes}
		return makeLayers(loan.Changes, names)
	}
	l.mounts[path] = mount{flag: readOnly, source: source}
	for _, name := range names {
		l.mounts[filepath.Join(path, name)] = cover(filepath.Join(source, name))
	}
	return nil
}
