package git

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// writeFiles writes those files that are not empty, in a folder that the agent has not touched.
func writeFiles(dir string, files map[string][]byte) (err error) {
	for name, content := range files {
		if file := filepath.Join(dir, name); len(content) > 0 {
			err = errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, content, 0o600))
		}
	}
	return err
}

func appendFile(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

// copyRegular makes a new file, with the time of the old one: by that git tells which entries of an index it can trust.
func copyRegular(open opener, name, to string) error {
	from, info, err := openRegular(open, name)
	if err != nil {
		return err
	}
	defer from.Close()
	return errors.Join(create(os.OpenFile, to, 0o600, from), os.Chtimes(to, info.ModTime(), info.ModTime()))
}

func create(open opener, name string, mode fs.FileMode, content io.Reader) error {
	file, err := open(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// makeFolder makes a real folder of each part of name, in place of a file or a symlink.
func makeFolder(root *os.Root, name string) error {
	if name == "." {
		return nil
	}
	if err := makeFolder(root, path.Dir(name)); err != nil {
		return err
	}
	if info, err := root.Lstat(name); err == nil && info.IsDir() {
		return nil
	}
	return errors.Join(root.RemoveAll(name), root.Mkdir(name, 0o777))
}

// carry puts a file or a symlink in place of whatever has its name.
func carry(from, to *os.Root, name, mode string) error {
	if err := makeFolder(to, path.Dir(name)); err != nil {
		return err
	}
	if err := to.RemoveAll(name); err != nil {
		return err
	}
	if mode == linkMode {
		target, err := from.Readlink(name)
		if err != nil {
			return err
		}
		return to.Symlink(target, name)
	}
	file, _, err := openRegular(from.OpenFile, name)
	if err != nil {
		return err
	}
	defer file.Close()
	if mode == executableMode {
		return create(to.OpenFile, name, 0o777, file)
	}
	return create(to.OpenFile, name, 0o666, file)
}

// discard removes a file, and the folders that this leaves empty.
func discard(root *os.Root, name string) {
	for ; name != "." && root.Remove(name) == nil; name = path.Dir(name) {
	}
}

// nulSeparated is the input of a command that was given -z.
func nulSeparated(lines []string) io.Reader {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(line + "\x00")
	}
	return strings.NewReader(text.String())
}
