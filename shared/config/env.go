package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
)

// OTelPrefix starts the names of OpenTelemetry's variables. They are in no schema, since its SDK defines them.
const OTelPrefix = "OTEL_"

// Env is an environment laid over an env file. Nothing in the file reaches the
// process's own environment, so no child inherits a token by accident.
type Env struct {
	process map[string]string
	file    map[string]assignment
	path    string
	faults  []Fault // of the file; Load reports them with the rest
}

// NewEnv returns an Env of NAME=value pairs alone, with no file.
func NewEnv(environ ...string) *Env {
	e := &Env{process: make(map[string]string, len(environ))}
	for _, pair := range environ {
		if name, value, ok := strings.Cut(pair, "="); ok && name != "" {
			e.process[name] = value
		}
	}
	return e
}

// ReadEnv lays environ over an env file. That is file, if not empty; else
// $ENV_FILE; else the checkout's .env when the program sits in a checkout's
// bin; else $XDG_CONFIG_HOME/ambassy/.env. It is never the working directory's,
// which belongs to another project or to an agent.
//
// A file that was named must exist. [Env.Load] reports that and any other
// fault of the file.
func ReadEnv(environ []string, file string) *Env {
	e := NewEnv(environ...)
	named := cmp.Or(file, e.Get("ENV_FILE"))
	if named == "" {
		e.path = e.usualFile()
	} else if path, err := resolvePath(named, e.variable, ""); err == nil {
		e.path = path
	} else {
		e.faults = []Fault{{Setting: "ENV_FILE", Problem: "(or --env-file) " + err.Error()}}
	}
	if e.path == "" {
		return e
	}

	text, err := readFile(e.path)
	switch {
	case err == nil:
		e.file, e.faults = parseFile(text, e.path)
	case !errors.Is(err, fs.ErrNotExist):
		e.faults = []Fault{{Problem: fmt.Sprintf("the env file cannot be read: %v; mend it, or name another with --env-file or ENV_FILE", err)}}
	case named != "":
		e.faults = []Fault{{Problem: fmt.Sprintf("the env file %s does not exist; create it, or correct --env-file or ENV_FILE", e.path)}}
	}
	return e
}

func (e *Env) usualFile() string {
	if program, err := os.Executable(); err == nil {
		if root := checkoutOf(program); root != "" {
			return filepath.Join(root, ".env")
		}
	}
	if dir := e.variable("XDG_CONFIG_HOME"); dir != "" {
		return filepath.Join(dir, "ambassy", ".env")
	}
	return ""
}

// checkoutOf returns the checkout whose bin holds program, or "". Any folder may
// have a bin and a .env, a home folder for one, so it looks for our own files.
func checkoutOf(program string) string {
	program, err := filepath.EvalSymlinks(program)
	if err != nil || filepath.Base(filepath.Dir(program)) != "bin" {
		return ""
	}
	root := filepath.Dir(filepath.Dir(program))
	for _, mark := range []string{"go.work", "acpbridge/go.mod"} {
		if _, err := os.Stat(filepath.Join(root, mark)); err != nil {
			return ""
		}
	}
	return root
}

// File returns the absolute path of the env file, whether or not it exists, or
// "" if there is no home folder to hold one.
func (e *Env) File() string { return e.path }

// UsualFile reports whether [Env.File] is the one that is read when none is named.
func (e *Env) UsualFile() bool { return e.path == "" || e.path == e.usualFile() }

// Get returns any variable of the environment or the env file, a setting or
// not. It returns "" for one that is unset or blank.
func (e *Env) Get(name string) string {
	value, _ := e.lookup(name)
	return value
}

// Environ returns every variable that is set, as sorted NAME=value pairs.
// Secrets are among them.
func (e *Env) Environ() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(e.process)), maps.Keys(e.file))
	slices.Sort(names)
	var pairs []string
	for _, name := range slices.Compact(names) {
		if value := e.Get(name); value != "" {
			pairs = append(pairs, name+"="+value)
		}
	}
	return pairs
}

func (e *Env) lookup(name string) (string, Origin) {
	if value := strings.TrimSpace(e.process[name]); value != "" {
		return value, FromEnvironment
	}
	if value := strings.TrimSpace(e.file[name].value); value != "" {
		return value, FromFile
	}
	return "", FromDefault
}

// OTelSettings describes those of OpenTelemetry's variables that are set.
func (e *Env) OTelSettings() (settings []Setting) {
	for _, pair := range e.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		if !strings.HasPrefix(name, OTelPrefix) {
			continue
		}
		value, origin := e.lookup(name)
		if strings.HasSuffix(name, "_HEADERS") || strings.ContainsAny(value, "@?") { // a URL may have a password or a key
			value = masked
		}
		settings = append(settings, Setting{Name: name, Description: "A standard variable of OpenTelemetry.", Value: value, Origin: origin})
	}
	return settings
}

// where gives the line of the env file that sets name, if that is its origin.
func (e *Env) where(name string) string {
	if _, origin := e.lookup(name); origin == FromFile {
		return fmt.Sprintf("%s:%d", e.path, e.file[name].line)
	}
	return ""
}

// baseFor gives the folder that a relative path starts from; "" is the working
// directory. A path in the env file must mean the same wherever we are started.
func (e *Env) baseFor(origin Origin) string {
	if origin == FromFile {
		return filepath.Dir(e.path)
	}
	return ""
}

// variable is Get, with the usual values for the folders that may be unset.
func (e *Env) variable(name string) string {
	switch name {
	case "HOME":
		return e.home()
	case "XDG_CONFIG_HOME":
		return e.xdg(name, ".config")
	case "XDG_STATE_HOME":
		return e.xdg(name, ".local/state")
	}
	return e.Get(name)
}

func (e *Env) home() string {
	if home := cmp.Or(e.Get("HOME"), e.Get("USERPROFILE")); home != "" {
		return home
	}
	// A supervisor may start us with no HOME.
	if u, err := user.Current(); err == nil {
		return u.HomeDir
	}
	return ""
}

// xdg ignores a relative value, as the XDG specification asks.
func (e *Env) xdg(name, underHome string) string {
	if dir := e.Get(name); filepath.IsAbs(dir) {
		return dir
	}
	if home := e.home(); home != "" {
		return filepath.Join(home, underHome)
	}
	return ""
}
