package host

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode/utf8"
)

// folder is a workspace, and the size of the largest file that is read or written in it.
//
// The bridge reads and writes outside the sandbox, while the agent can change the
// workspace at any moment. So a path is given in the resolved form in which it
// was judged, and is opened through [os.Root] with no symlink followed: one that
// was swapped in since leads neither out of the workspace nor to another file in it.
type folder struct {
	dir      string
	maxBytes int64
}

var errSwapped = errors.New("the path changed after it was checked")

// read returns a file's text. line, counted from 1, and limit select lines unless they are nil.
func (f folder) read(resolved string, line, limit *int64) (string, error) {
	file, err := f.open(resolved, os.O_RDONLY)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, f.maxBytes+1))
	switch {
	case err != nil:
		return "", err
	case int64(len(content)) > f.maxBytes:
		return "", f.tooLarge(resolved)
	case !utf8.Valid(content):
		// JSON would replace the bad bytes, and an edit would then write the damage back.
		return "", fmt.Errorf("%s is not UTF-8 text", resolved)
	}
	text := string(content)
	if line != nil {
		text = text[afterLines(text, *line-1):]
	}
	if limit != nil {
		text = text[:afterLines(text, *limit)]
	}
	return text, nil
}

func afterLines(text string, count int64) (offset int) {
	for line := range strings.Lines(text) {
		if count--; count < 0 {
			break
		}
		offset += len(line)
	}
	return offset
}

// write replaces a file's text, and makes the file and its folders if need be.
func (f folder) write(resolved, text string) error {
	if int64(len(text)) > f.maxBytes {
		return f.tooLarge(resolved)
	}
	file, err := f.open(resolved, os.O_WRONLY)
	if err != nil {
		return err
	}
	if err = file.Truncate(0); err == nil {
		_, err = file.WriteString(text)
	}
	return errors.Join(err, file.Close())
}

func (f folder) tooLarge(name string) error {
	return fmt.Errorf("%s is larger than ACP_MAX_FILE_BYTES (%d)", name, f.maxBytes)
}

func (f folder) open(resolved string, flag int) (*os.File, error) {
	writing := flag == os.O_WRONLY
	dir, err := os.OpenRoot(f.dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = dir.Close() }()
	names := strings.Split(filepath.Clean(resolved), string(filepath.Separator))
	for _, name := range names[:len(names)-1] {
		if writing {
			_ = dir.Mkdir(name, 0o755) // whether it worked shows next
		}
		sub, err := descend(dir, name)
		if err != nil {
			return nil, err
		}
		_ = dir.Close()
		dir = sub
	}

	name := names[len(names)-1]
	listed, err := dir.Lstat(name)
	switch {
	case writing && errors.Is(err, fs.ErrNotExist):
		return dir.OpenFile(name, flag|os.O_CREATE|os.O_EXCL, 0o644)
	case err != nil:
		return nil, err
	case !listed.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", resolved)
	}
	// Without O_NONBLOCK, a FIFO swapped in now would hold this call for ever.
	file, err := dir.OpenFile(name, flag|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if opened, err := file.Stat(); err != nil || !opened.Mode().IsRegular() || !os.SameFile(listed, opened) {
		_ = file.Close()
		return nil, errSwapped
	}
	return file, nil
}

func descend(dir *os.Root, name string) (*os.Root, error) {
	listed, err := dir.Lstat(name)
	if err != nil {
		return nil, err
	}
	if !listed.IsDir() {
		return nil, fmt.Errorf("%s is not a folder", name)
	}
	// The dot makes os.Root open name as a folder, which a FIFO cannot hold up.
	sub, err := dir.OpenRoot(name + "/.")
	if err != nil {
		return nil, err
	}
	if opened, err := sub.Stat("."); err != nil || !os.SameFile(listed, opened) {
		_ = sub.Close()
		return nil, errSwapped
	}
	return sub, nil
}
