package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// The settings that are passed on. None of them names a program or a file.
var (
	// contentKeys decide how a file and its blob correspond.
	contentKeys = []string{"core.autocrlf", "core.eol", "core.precomposeunicode"}
	sparseKeys  = []string{"core.sparsecheckout", "core.sparsecheckoutcone"}
	// statusKeys describe the owner's index and file system.
	statusKeys = []string{ignoreCase, "core.filemode", "core.symlinks", "core.trustctime", "core.checkstat", "index.sparse"}
)

const (
	ignoreCase       = "core.ignorecase"
	globalAttributes = "info/global-attributes"
	sparsePatterns   = "info/sparse-checkout"
)

// settings is the part of a repository's configuration that the bridge's own git folders get.
type settings struct {
	values map[string]string
	files  map[string][]byte // by their names in a git folder
}

func (r *Repository) settings(ctx context.Context) (*settings, error) {
	listing, err := r.query(ctx, "config", "--list", "--show-scope", "-z")
	if err != nil {
		return nil, err
	}
	s := &settings{values: map[string]string{}, files: map[string][]byte{}}
	for pair := range slices.Chunk(slices.Collect(records(listing)), 2) {
		key, value, hasValue := strings.Cut(pair[len(pair)-1], "\n")
		if !hasValue {
			value = "true"
		}
		// Another user must not choose which of the operator's files are read.
		namesFile := key == "core.excludesfile" || key == "core.attributesfile" || key == "lfs.storage"
		if !namesFile || r.own || pair[0] == "global" || pair[0] == "system" {
			s.values[key] = value
		}
	}
	read := func(open opener, name string) []byte {
		text, failure := readRegular(open, name)
		if !errors.Is(failure, fs.ErrNotExist) && !errors.Is(failure, syscall.ENOTDIR) {
			err = cmp.Or(err, failure)
		}
		return text
	}
	userFile := func(key, name string) []byte {
		usual := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), "~/.config"), "git", name)
		return read(os.OpenFile, absolute(r.Top, ExpandHome(cmp.Or(s.values[key], usual))))
	}
	common := r.opener(r.commonDir)
	s.files["info/exclude"] = slices.Concat(userFile("core.excludesfile", "ignore"), []byte("\n"), read(common, "info/exclude"))
	s.files["info/attributes"] = read(common, "info/attributes")
	s.files[globalAttributes] = userFile("core.attributesfile", "attributes")
	s.files["shallow"] = read(common, "shallow")
	s.files[sparsePatterns] = read(r.opener(r.gitDir), sparsePatterns)
	return s, err
}

// ExpandHome replaces a leading ~ with the home folder.
func ExpandHome(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return os.Getenv("HOME") + path[1:]
	}
	return path
}

func (s *settings) is(key string, fallback bool) bool {
	value, set := s.values[key]
	return !set && fallback || slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(value))
}

func (s *settings) format() string { return cmp.Or(s.values["extensions.objectformat"], "sha1") }

// partial reports whether the repository may lack objects.
func (s *settings) partial() bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(s.values)), func(key string) bool {
		return key == "extensions.partialclone" || strings.HasSuffix(key, ".promisor") && s.is(key, false)
	})
}

// initialize makes a git folder with no objects, which has the files and the chosen settings.
func (s *settings) initialize(gitDir string, head Head, keys ...string) error {
	files := map[string][]byte{"HEAD": []byte(head.Commit + "\n")}
	if head.Branch != "" {
		files["HEAD"] = []byte("ref: " + head.Branch + "\n")
		if head.Commit != "" {
			files[head.Branch] = []byte(head.Commit + "\n")
		}
	}
	maps.Copy(files, s.files)
	if !slices.Contains(keys, sparseKeys[0]) {
		delete(files, sparsePatterns)
	}
	err := writeFiles(gitDir, files)
	config := []string{"core.repositoryformatversion", "0"}
	if s.format() != "sha1" {
		config = []string{"core.repositoryformatversion", "1", "extensions.objectformat", s.format()}
	}
	if len(files[globalAttributes]) > 0 {
		config = append(config, "core.attributesfile", filepath.Join(gitDir, globalAttributes))
	}
	// Where the setting is not true of the file system, git overlooks a new file A beside a.
	if !slices.Contains(keys, ignoreCase) && exists(filepath.Join(gitDir, "head")) {
		config = append(config, ignoreCase, "true")
	}
	for _, key := range keys {
		if value, set := s.values[key]; set {
			config = append(config, key, value)
		}
	}
	return errors.Join(os.MkdirAll(filepath.Join(gitDir, "objects", "pack"), 0o700), os.MkdirAll(filepath.Join(gitDir, "refs", "heads"), 0o700),
		err, configure(gitDir, config...))
}

// configure adds keys and values, given in turn, to a configuration that the bridge has made.
func configure(gitDir string, pairs ...string) error {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	var text []byte
	for pair := range slices.Chunk(pairs, 2) {
		dot := strings.LastIndex(pair[0], ".")
		section := pair[0][:dot]
		if name, subsection, ok := strings.Cut(section, "."); ok {
			section = name + ` "` + subsection + `"`
		}
		text = fmt.Appendf(text, "[%s]\n\t%s = \"%s\"\n", section, pair[0][dot+1:], quote(pair[1]))
	}
	return appendFile(filepath.Join(gitDir, "config"), text)
}
