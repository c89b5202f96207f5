package profile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"github.com/coder/acp-go-sdk"
	"github.com/tailscale/hujson"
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
	Confined bool

	// Folder takes the place of the agent's folder in the operator's home. It holds
	// this conversation's history, and none of the operator's hooks or rules.
	Folder string
	// Instructions returns the text of the named files of the workspace.
	Instructions func(names ...string) string
}

// Setup is what an adapter needs in order to start. The keys of Files, Logins
// and Links, and the entries of Reset, are relative to [Host.Folder].
type Setup struct {
	Env  map[string]string
	Meta acp.Meta // for session/new, session/resume and session/load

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

// pass hands on the variables whose names match one of the patterns.
func (s *Setup) pass(env map[string]string, patterns ...string) {
	for name, value := range env {
		for _, pattern := range patterns {
			if ok, _ := path.Match(pattern, name); ok && value != "" {
				s.Env[name] = value
			}
		}
	}
}

// firstSet returns the first of the variables that the adapter will get.
func (s *Setup) firstSet(names ...string) string {
	for _, name := range names {
		if s.Env[name] != "" {
			return name
		}
	}
	return ""
}

func (s *Setup) isOn(name string) bool {
	switch s.Env[name] {
	case "", "0", "false", "no", "off":
		return false
	}
	return true
}

// A cloud's variables and files open much more than a model, so the agent gets
// them only when that cloud serves its model.

func (s *Setup) useAWS(env map[string]string, home string) {
	s.pass(env, "AWS_*")
	if s.firstSet("AWS_BEARER_TOKEN_BEDROCK", "AWS_ACCESS_KEY_ID") != "" {
		return
	}
	dir := filepath.Join(home, ".aws")
	s.Reads = append(s.Reads, filepath.Join(dir, "config"), filepath.Join(dir, "credentials"),
		s.Env["AWS_CONFIG_FILE"], s.Env["AWS_SHARED_CREDENTIALS_FILE"], s.Env["AWS_WEB_IDENTITY_TOKEN_FILE"])
	s.Writes = append(s.Writes, filepath.Join(dir, "sso", "cache"), filepath.Join(dir, "login", "cache"))
}

func (s *Setup) useGoogleCloud(env map[string]string, home string) {
	s.pass(env, "GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_*", "GCLOUD_PROJECT", "CLOUD_ML_REGION", "VERTEX_*")
	file := s.Env["GOOGLE_APPLICATION_CREDENTIALS"]
	if file == "" {
		file = filepath.Join(home, ".config", "gcloud", "application_default_credentials.json")
	}
	s.Reads = append(s.Reads, file)
}

func (s *Setup) useAzure(env map[string]string) {
	s.pass(env, "AZURE_*")
	s.Reads = append(s.Reads, s.Env["AZURE_FEDERATED_TOKEN_FILE"], s.Env["AZURE_CLIENT_CERTIFICATE_PATH"])
}

// dir returns the folder that a variable names, or else the one under the home.
func (h *Host) dir(variable string, underHome ...string) string {
	if dir := h.Env[variable]; dir != "" {
		return dir
	}
	return filepath.Join(append([]string{h.Home}, underHome...)...)
}

// whose says where a stored login comes from.
func (h *Host) whose(kind string) string {
	if h.Login != "" {
		return kind + " (from `acpbridge login`)"
	}
	return kind + " (the operator's own login)"
}

// readSettings decodes a file into v, and leaves v alone if there is no such file.
func readSettings(file string, v any, decode func([]byte, any) error) error {
	data, err := readFile(file)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
		return nil
	}
	if err == nil {
		err = decode(data, v)
	}
	if err != nil {
		return fmt.Errorf("cannot read the agent's settings in %s: %w; mend or remove that file", file, err)
	}
	return nil
}

// readFile neither waits on a FIFO nor reads without end, since the agent can write
// where its login is.
func readFile(file string) ([]byte, error) {
	f, err := os.OpenFile(file, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(f, 32<<20))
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

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}
