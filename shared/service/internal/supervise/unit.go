package supervise

import (
	"embed"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"text/template"
	"unicode"
	"unicode/utf8"

	"github.com/ambassy/ambassy/shared/config"
)

//go:embed units/*.tmpl
var units embed.FS

var formats = []string{"systemd", "launchd", "supervisord"}

// unit is what the templates in units/ are filled with. Settings, and so
// secrets, stay in the env file.
type unit struct {
	Service     string
	ID          string // ambassy-<service>[-<instance>]
	Program     string
	EnvFile     string
	Environment map[string]string
	UID         int // negative where the system has none
	StopSeconds int
}

// unitEnvironment is the whole environment that a unit gives a service.
func unitEnvironment(shell *config.Env) map[string]string {
	environment := map[string]string{
		"HOME": shell.Get("HOME"),
		"PATH": searchPath(shell.Get("PATH")),
		// A Go program that panics exits with 2, which here means "do not restart".
		// This makes it die of SIGABRT instead.
		"GOTRACEBACK": "crash",
	}
	// The service must find the same folders as the operator's commands do.
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_STATE_HOME"} {
		if dir := shell.Get(name); filepath.IsAbs(dir) {
			environment[name] = dir
		}
	}
	return environment
}

// searchPath turns the operator's PATH, which finds the adapter, Node and the
// agent's tools, into one that means the same to a manager.
func searchPath(path string) string {
	var dirs []string
	add := func(dir string) {
		if filepath.IsAbs(dir) && !slices.Contains(dirs, filepath.Clean(dir)) {
			dirs = append(dirs, filepath.Clean(dir))
		}
	}
	for _, dir := range append(filepath.SplitList(path), "/usr/local/bin", "/usr/bin", "/bin") {
		add(dir)
		// A Node version manager may reach Node through a symlink that lasts only as
		// long as the shell.
		if lasting, err := filepath.EvalSymlinks(dir); err == nil && !missing(filepath.Join(dir, "node")) {
			add(lasting)
		}
	}
	return strings.Join(dirs, ":")
}

// LaunchdLog is the file to which launchd sends the service's narration.
func (u unit) LaunchdLog() string {
	return filepath.Join(u.Environment["HOME"], "Library", "Logs", u.ID+".log")
}

func (u unit) render(format string) (string, error) {
	for _, text := range slices.AppendSeq([]string{u.Program, u.EnvFile}, maps.Values(u.Environment)) {
		if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
			return "", fmt.Errorf("a unit cannot hold %q, which has a control character or is not UTF-8; rename it", text)
		}
	}
	templates := template.Must(template.New("").Funcs(template.FuncMap{
		"systemdString": systemdString, "systemdProgram": systemdProgram, "systemdArgument": systemdArgument,
		"supervisordWord": supervisordWord, "supervisordValue": supervisordValue,
	}).ParseFS(units, "units/*.tmpl"))
	var text strings.Builder
	err := templates.ExecuteTemplate(&text, format+".tmpl", u)
	if cause := errors.Unwrap(errors.Unwrap(err)); cause != nil {
		return "", cause // a quoting function's own words, without the template's line
	}
	return text.String(), err
}

// systemdString doubles %, which starts a specifier anywhere in a unit.
func systemdString(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, `%`, `%%`).Replace(text) + `"`
}

// systemdArgument also doubles $, which starts a variable in an argument.
func systemdArgument(text string) string { return systemdString(strings.ReplaceAll(text, "$", "$$")) }

func systemdProgram(path string) (string, error) {
	if strings.ContainsAny(path, `"'\`) {
		return "", fmt.Errorf("systemd runs no program whose path has a quote or a backslash; move %s", path)
	}
	return systemdString(path), nil
}

// supervisordWord quotes a word of a command. supervisord cuts comments, which
// start at a ; or # after white space even inside quotes; then it expands
// %(name)s; then it splits words as a shell does.
func supervisordWord(text string) string {
	return `"` + strings.NewReplacer(`%`, `%%`, `\`, `\\`, `"`, `\"`, `;`, `"";`, `#`, `""#`).Replace(text) + `"`
}

// supervisordValue quotes a variable's value, in which supervisord knows no escapes.
func supervisordValue(text string) (string, error) {
	if strings.Contains(text, `"`) || strings.HasSuffix(text, "'") || strings.Contains(text, " ;") || strings.Contains(text, " #") {
		return "", fmt.Errorf("supervisord cannot read the value %s, for the quote, ; or # in it; run this command with another", text)
	}
	return `"` + strings.ReplaceAll(text, "%", "%%") + `"`, nil
}
