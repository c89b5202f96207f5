package profile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"

	"github.com/coder/acp-go-sdk"
	"github.com/tailscale/hujson"

	"github.com/ambassy/ambassy/acpbridge/internal/confine/egress"
)

// NoCredential is the kind of credential when none was found.
const NoCredential = "none found"

// SharedDir is the one folder within [Host.Login] that a confined agent may write.
// It holds no settings, so nothing that is left there runs at the next login.
const SharedDir = "credentials"

// Host is what a profile may know when it sets up one conversation's adapter.
type Host struct {
	Env      map[string]string // the bridge's environment and env file, all of it
	Home     string            // the operator's home folder
	Login    string            // the folder that `acpbridge login` filled, if it did
	Model    string            // ACP_MODEL
	Adapter  string            // the program that is started
	Confined bool
	PassEnv  []string // ACP_PASS_ENV
	// Seatbelt says that the sandbox is that of macOS, in which no other can start.
	Seatbelt bool
	// ModelOnly says that the agent can reach no host but those that the profile names.
	ModelOnly bool
	// MCPServers says that the agent is given some.
	MCPServers bool

	// Gateway is the URL at which the agent reaches the gateway, and Placeholder what it has for a key.
	Gateway, Placeholder string

	// Folder takes the place of the agent's folder in the operator's home. It holds
	// this conversation's history, and none of the operator's hooks or rules.
	Folder string
	// Workspace is free of symlinks. It is empty when only the credential is wanted.
	Workspace string
	Hidden    []string // what the sandbox hides
	// CodeCache is a read-only folder for [CodeCacheVariable], or empty.
	CodeCache string
}

// Setup is what an adapter needs in order to start. The keys of Files, Logins
// and Links, and the entries of Reset, are relative to [Host.Folder].
type Setup struct {
	Env  map[string]string
	Meta acp.Meta // for session/new, session/resume and session/load
	// AuthMethod, unless it is empty, is sent with authenticate after the handshake.
	AuthMethod acp.AuthMethodId

	// Reset is removed before each start, so that what the agent wrote there in an
	// earlier life configures nothing.
	Reset []string
	Files map[string][]byte
	// Logins maps a name to the login that must be reachable, and renewable, under
	// it. A login is shared and never copied: its refresh token works only once.
	Logins map[string]string
	// ReadOnly says that a confined agent may use the logins but not renew them.
	ReadOnly bool
	// Links are symbolic links to make, by name.
	Links map[string]string
	// Reads and Writes are what a cloud provider's login needs in folders that
	// confinement would hide.
	Reads, Writes []string

	Credential string // the kind that will be billed, for people
	// Routes lead through the gateway, and Keys are the secrets that stay outside with them.
	Routes []egress.Route
	Keys   []string
	// Lent says that the agent holds a subscription's or a cloud's login. Hosts are where it uses
	// that. Tokens are those of its secrets that the agent finds in its variables and settings.
	Lent          bool
	Hosts, Tokens []string

	direct bool // some model requests go past the gateway
}

// Setup reads the operator's settings for the agent, and changes nothing.
func (p Profile) Setup(h Host) (Setup, error) {
	s := Setup{
		Env:        map[string]string{},
		Files:      map[string][]byte{},
		Logins:     map[string]string{},
		Credential: NoCredential,
	}
	if p.setup == nil {
		s.Credential = "the agent's own"
		return s, nil
	}
	return s, p.setup(&h, &s)
}

// secretName matches the names of variables and options that hold a credential.
var secretName = regexp.MustCompile(`(?i)(key|token|secret|password|passphrase|headers)(_|$)`)

// aboutSecret matches those of them that only say where one is, or how it is sent.
var aboutSecret = regexp.MustCompile(`_(FILE|URL|MECHANISM)`)

// pass hands on the variables whose names match one of the patterns. One that may hold
// a credential must be named in full.
func (s *Setup) pass(env map[string]string, patterns ...string) {
	for name, value := range env {
		for _, pattern := range patterns {
			if ok, _ := path.Match(pattern, name); ok && value != "" && (name == pattern || !secretName.MatchString(name)) {
				s.Env[name] = value
				if secretName.MatchString(name) && !aboutSecret.MatchString(name) {
					s.Tokens = append(s.Tokens, value)
				}
			}
		}
	}
}

// passSecrets hands on all the variables whose names match the pattern.
func (s *Setup) passSecrets(env map[string]string, pattern string) {
	for name := range env {
		if ok, _ := path.Match(pattern, name); ok {
			s.pass(env, name)
		}
	}
}

// firstSet returns the first of the variables that has a value.
func firstSet(env map[string]string, names ...string) string {
	for _, name := range names {
		if env[name] != "" {
			return name
		}
	}
	return ""
}

func (s *Setup) isOn(name string) bool {
	return !slices.Contains([]string{"", "0", "false", "no", "off"}, s.Env[name])
}

// share makes a login reachable under a name, and reports whether there is one.
func (s *Setup) share(name, login string) bool {
	_, err := os.Stat(login)
	if err == nil {
		s.Logins[name] = login
	}
	return err == nil
}

// dir returns the folder that a variable names, or else the one under the home.
func (h *Host) dir(variable, underHome string) string {
	return cmp.Or(h.Env[variable], filepath.Join(h.Home, underHome))
}

// whose says where a stored login comes from.
func (h *Host) whose(kind string) string {
	if h.Login != "" {
		return kind + " (from `acpbridge login`)"
	}
	return kind + " (the operator's own login)"
}

// readSettings decodes a file. One that is missing or empty has no settings.
func readSettings(file string, decode func([]byte, any) error) (object, error) {
	settings := object{}
	data, err := ReadStart(os.OpenFile, file, 32<<20)
	if err == nil && len(data) > 0 {
		err = decode(data, &settings)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the agent's settings in %s: %w; mend or remove that file", file, err)
	}
	return settings, nil
}

// readLogin takes an unreadable login for none: the agent will say so itself.
func readLogin(file string) object {
	login, _ := readSettings(file, decodeJSON)
	return login
}

// ReadStart reads at most limit bytes of a file that an agent may have written, and
// nothing of one that is not regular: a FIFO would make it wait for ever.
func ReadStart(open func(string, int, fs.FileMode) (*os.File, error), name string, limit int64) ([]byte, error) {
	f, err := open(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(f, limit))
}

// decodeJSON allows comments and trailing commas, as the agents do.
func decodeJSON(data []byte, v any) error {
	data, err := hujson.Standardize(data)
	if err != nil || string(bytes.TrimSpace(data)) == "null" { // which would make a map nil
		return err
	}
	return json.Unmarshal(data, v)
}

// object is a part of an agent's settings, whose schema is the agent's business.
type object = map[string]any

// pick returns the entries of from that have one of the keys.
func pick(from object, keys ...string) object {
	picked := object{}
	for _, key := range keys {
		if value, ok := from[key]; ok {
			picked[key] = value
		}
	}
	return picked
}

// find returns what lies under the keys, one in the other, if it is a T.
func find[T any](from any, keys ...string) T {
	for _, key := range keys {
		parent, _ := from.(object)
		from = parent[key]
	}
	found, _ := from.(T)
	return found
}

// child returns the object under a key, which it adds if there is none.
func child(parent object, key string) object {
	found, ok := parent[key].(object)
	if !ok {
		found = object{}
		parent[key] = found
	}
	return found
}

// encode is for values that were decoded from JSON or are literals, and cannot fail.
func encode(v any) []byte {
	data, _ := json.Marshal(v)
	return data
}
