package workspace

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"strings"
	"unicode"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

const (
	// attachments is the folder of the workspace in which the caller's files are saved. Keeping them out of
	// the top folder keeps them from replacing the project's files, or configuring the agent.
	attachments = ".attachments"

	maxNameBytes = 120
)

// Attach saves a caller's files, all or none, and returns their absolute paths. It never replaces a file:
// a name that is taken gets a random suffix.
func (w *Workspace) Attach(files []File) ([]string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	folder, err := w.openAttachments()
	if err != nil {
		return nil, err
	}
	defer folder.Close()

	var paths []string
	saved := snapshot{}
	for _, file := range files {
		name := SafeName(file.Name)
		err := create(folder, name, file.Content)
		if errors.Is(err, fs.ErrExist) {
			ext := path.Ext(name)
			name = strings.TrimSuffix(name, ext) + "-" + strings.ToLower(rand.Text()[:8]) + ext
			err = create(folder, name, file.Content)
		}
		if err != nil {
			for name := range saved {
				_ = folder.Remove(path.Base(name)) // the caller is told of the fault that matters
			}
			return nil, err
		}
		saved[path.Join(attachments, name)] = entry{Mode: modeFile, Sum: formatOf("").sum(file.Content)}
		paths = append(paths, path.Join(w.Dir, attachments, name))
	}

	// The caller has these files already, so they come back only if the agent changes them.
	if w.Source.Kind == domain.Scratch {
		last, known := w.lastReported(), snapshot{}
		maps.Copy(known, last.Files)
		maps.Copy(known, saved)
		next := &reported{Files: known}
		if sent := last.Sent; sent != nil {
			next.Sent = &unconfirmed{Task: sent.Task, Artifact: sent.Artifact, Files: maps.Clone(saved)}
			maps.Copy(next.Sent.Files, sent.Files)
		}
		w.report(next)
	}
	return paths, nil
}

func (w *Workspace) openAttachments() (*os.Root, error) {
	root, err := w.openRoot()
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if err := root.Mkdir(attachments, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	if info, err := root.Lstat(attachments); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder; ask the agent to remove it", attachments)
	}
	folder, err := openFolder(root, attachments)
	if err != nil || w.Source.Kind == domain.Scratch {
		return folder, err
	}
	// This keeps attachments out of patches, and out of the operator's `git status`.
	if err := create(folder, ".gitignore", []byte("*\n")); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, errors.Join(err, folder.Close())
	}
	return folder, nil
}

// create writes a new file. O_EXCL refuses whatever is there already, a symlink or a FIFO included.
func create(dir *os.Root, name string, content []byte) error {
	file, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = dir.Remove(name)
	}
	return err
}

// SafeName reduces a caller's file name to one that means nothing to a path, a shell or an option parser.
func SafeName(name string) string {
	name = name[strings.LastIndexAny(name, `/\`)+1:]
	name = strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark) || r == '.' || r == '-' {
			return r
		}
		return '_'
	}, name)
	if len(name) > maxNameBytes {
		name = strings.ToValidUTF8(name[len(name)-maxNameBytes:], "") // the end has the extension
	}
	if name = strings.TrimLeft(name, ".-"); name == "" {
		return "file"
	}
	return name
}
