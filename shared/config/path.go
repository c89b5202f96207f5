package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/ambassy/ambassy/shared/giturl"
)

// Path is a path that [Env.Load] makes absolute. It may be written starting
// with ~, $NAME or ${NAME}. A relative one starts from the env file's folder if
// it stands in that file, else from the working directory.
type Path string

// Paths is a [List] whose items are each read as a [Path].
type Paths []string

// Decode implements envconfig.Decoder.
func (p *Paths) Decode(text string) error { return (*List)(p).Decode(text) }

func (p Paths) String() string { return List(p).String() }

// Repositories is a [List] whose items are each read as a [Path], or as a prefix of git URLs that has no credential.
type Repositories []string

// Decode implements envconfig.Decoder.
func (r *Repositories) Decode(text string) error {
	if err := (*List)(r).Decode(text); err != nil {
		return err
	}
	for i, item := range *r {
		if giturl.Is(item) {
			prefix, err := giturl.ParsePrefix(item)
			if err != nil {
				return fmt.Errorf("has a URL that cannot be used: %w", err)
			}
			(*r)[i] = prefix.String()
		}
	}
	return nil
}

func (r Repositories) String() string { return List(r).String() }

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
