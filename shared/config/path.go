package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// pathDecoder is a Decoder that needs to know where its text came from.
type pathDecoder interface {
	decodePath(text string, variable func(string) string, base string) error
}

// Path is an absolute path. It may be written starting with ~, $NAME or
// ${NAME}. A relative one starts from the env file's folder if it stands in
// that file, else from the working directory.
type Path string

// Decode implements envconfig.Decoder, against the process's own environment.
func (p *Path) Decode(text string) error {
	return p.decodePath(text, NewEnv(os.Environ()...).variable, "")
}

func (p *Path) decodePath(text string, variable func(string) string, base string) error {
	path, err := resolvePath(text, variable, base)
	*p = Path(path)
	return err
}

// Paths is a [List] whose items are each read as a [Path].
type Paths []string

// Decode implements envconfig.Decoder, against the process's own environment.
func (p *Paths) Decode(text string) error {
	return p.decodePath(text, NewEnv(os.Environ()...).variable, "")
}

func (p *Paths) decodePath(text string, variable func(string) string, base string) error {
	var items List
	err := items.Decode(text)
	for i := 0; i < len(items) && err == nil; i++ {
		items[i], err = resolvePath(items[i], variable, base)
	}
	*p = Paths(items)
	return err
}

func (p Paths) String() string { return List(p).String() }

func resolvePath(text string, variable func(string) string, base string) (string, error) {
	first, rest, _ := strings.Cut(filepath.ToSlash(text), "/")
	if first == "~" {
		first = "$HOME"
	}
	if strings.HasPrefix(first, "~") {
		return "", errors.New("must not start with ~name; write that home folder out")
	}
	if name, ok := strings.CutPrefix(first, "$"); ok {
		name = strings.TrimSuffix(strings.TrimPrefix(name, "{"), "}")
		start := variable(name)
		if start == "" {
			return "", fmt.Errorf("starts with $%s, which is not set", name)
		}
		text = filepath.Join(start, rest)
	}
	if !filepath.IsAbs(text) {
		text = filepath.Join(base, text)
	}
	return filepath.Abs(text)
}
