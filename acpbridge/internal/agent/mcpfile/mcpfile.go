// Package mcpfile reads the operator's list of MCP servers, in the format of .mcp.json.
package mcpfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
	"golang.org/x/net/http/httpguts"
)

// Server is one MCP server, with its variables filled in. It has a Command or a URL.
type Server struct {
	Name string

	Command []string
	Env     map[string]string

	URL    *url.URL
	Header http.Header

	// Secrets are those of its values that may be a credential.
	Secrets []string
}

// entry is a server as the file has it. Other keys are for the clients that share the file.
type entry struct {
	Type     string            `json:"type"`
	Disabled bool              `json:"disabled"`
	Command  string            `json:"command"`
	Args     []string          `json:"args"`
	Env      map[string]string `json:"env"`
	URL      string            `json:"url"`
	Headers  map[string]string `json:"headers"`
}

// unsupported are keys without which a server would not work as its owner expects.
var unsupported = []string{"cwd", "envFile", "headersHelper", "oauth"}

// validName is what every agent takes, and is a segment of a URL as it is.
var validName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// Parse returns the servers by name. variable gives "" for one that is not set. No error quotes a value.
func Parse(data []byte, variable func(string) string) ([]Server, error) {
	data, err := hujson.Standardize(bytes.TrimPrefix(data, []byte("\uFEFF")))
	if err != nil {
		return nil, fmt.Errorf("it is not JSON in UTF-8: see %s", position.FindString(err.Error()))
	}
	var file struct {
		Servers map[string]json.RawMessage `json:"mcpServers"`
	}
	if json.Unmarshal(data, &file) != nil || file.Servers == nil {
		return nil, errors.New(`it must have the form {"mcpServers": {"NAME": {…}}}`)
	}
	var servers []Server
	for _, name := range slices.Sorted(maps.Keys(file.Servers)) {
		e, err := decode(file.Servers[name])
		if e.Disabled {
			continue
		}
		r := reader{Server: Server{Name: name}, variable: variable}
		if err := cmp.Or(err, r.read(e)); err != nil {
			return nil, fmt.Errorf("the server %.80q %w", name, err)
		}
		servers = append(servers, r.Server)
	}
	return servers, nil
}

// position is the part of a syntax error that quotes nothing.
var position = regexp.MustCompile(`line \d+, column \d+`)

func decode(raw json.RawMessage) (e entry, _ error) {
	var keys map[string]json.RawMessage
	if json.Unmarshal(raw, &keys) != nil {
		return e, errors.New("must be an object")
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](json.Unmarshal(raw, &e)); ok {
		return e, fmt.Errorf("has a value of the wrong type in %q: args is a list of strings, and each value in env and headers is a string", wrong.Field)
	}
	for _, key := range unsupported {
		if keys[key] != nil {
			return e, fmt.Errorf("has %q, which acpbridge does not support; remove it", key)
		}
	}
	return e, nil
}

// reader makes a server of an entry.
type reader struct {
	Server
	variable func(string) string
	unset    string // a variable that was needed
}

func (r *reader) read(e entry) (err error) {
	kind := strings.ToLower(strings.TrimSpace(e.Type))
	switch {
	case !validName.MatchString(r.Name):
		return errors.New("needs a name of up to 64 letters, digits, - and _")
	case (e.Command == "") == (e.URL == ""):
		return errors.New(`needs either a "command" or a "url"`)
	case e.Command != "" && (kind == "" || kind == "stdio"):
		r.readCommand(e)
	case e.URL != "" && slices.Contains([]string{"", "http", "streamable-http", "streamablehttp"}, kind):
		err = r.readURL(e)
	case kind == "sse":
		return errors.New(`has the type "sse", which MCP has retired; use "http" with the server's URL for that, which often ends in /mcp`)
	default:
		return fmt.Errorf(`has the type %.40q; use "stdio" with a "command", or "http" with a "url"`, e.Type)
	}
	if r.unset != "" {
		return fmt.Errorf("needs ${%s}, which is not set; put it in the env file", r.unset)
	}
	return err
}

func (r *reader) readCommand(e entry) {
	r.Command, r.Env = []string{strings.TrimSpace(r.expand(e.Command))}, map[string]string{}
	for _, arg := range e.Args {
		r.Command = append(r.Command, r.expand(arg))
	}
	for name, value := range e.Env {
		r.Env[name] = r.expand(value)
		r.noteSecret(name, r.Env[name])
	}
}

func (r *reader) readURL(e entry) (err error) {
	r.Header = http.Header{}
	r.URL, err = url.Parse(strings.TrimSpace(r.expand(e.URL)))
	if err != nil || r.URL.Hostname() == "" || r.URL.Scheme != "http" && r.URL.Scheme != "https" {
		return errors.New(`needs a "url" that starts with https:// or http://`)
	}
	if user := r.URL.User; user != nil {
		password, _ := user.Password()
		(&http.Request{Header: r.Header}).SetBasicAuth(user.Username(), password)
		r.noteSecret("password", cmp.Or(password, user.Username()))
		r.URL.User = nil
	}
	for segment := range strings.SplitSeq(r.URL.Path, "/") {
		r.noteSecret("", segment)
	}
	for name, values := range r.URL.Query() {
		r.noteSecret(name, values[0])
	}
	for name, value := range e.Headers {
		name, value = strings.TrimSpace(name), strings.TrimSpace(r.expand(value))
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return errors.New("has a header with a line break, or whose name has a space or a colon")
		}
		r.Header.Set(name, value)
	}
	for name, values := range r.Header {
		r.noteSecret(name, values[0][strings.LastIndexByte(values[0], ' ')+1:]) // without "Bearer"
	}
	return nil
}

var reference = regexp.MustCompile(`\$\{(?:env:)?(\w+)(:-[^}]*)?\}`)

// expand fills in ${NAME} and ${NAME:-default}. A bare $NAME is left for the server, as other clients leave it.
func (r *reader) expand(text string) string {
	return reference.ReplaceAllStringFunc(text, func(found string) string {
		match := reference.FindStringSubmatch(found)
		value := r.variable(match[1])
		if value == "" && match[2] == "" {
			r.unset = match[1]
		}
		value = cmp.Or(value, strings.TrimPrefix(match[2], ":-"))
		r.noteSecret(match[1], strings.TrimSpace(value))
		return value
	})
}

var (
	secretName = regexp.MustCompile(`(?i)auth|key|token|secret|pass|cookie|sig|credential|jwt|(^|[_-])pat$`)
	// secretShape is a long word of letters and digits, as no path, host or media type is.
	secretShape = regexp.MustCompile(`^[\w=+~%-]{16,}$`)
)

// noteSecret spares everyday values, which would be masked wherever they appear.
func (r *reader) noteSecret(name, value string) {
	named := secretName.MatchString(name) && len(value) >= 8 && !strings.HasPrefix(value, "/")
	if named || secretShape.MatchString(value) && strings.ContainsAny(value, "0123456789") {
		r.Secrets = append(r.Secrets, value)
	}
}
