package profile

import (
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"encoding/hex"
	"net/http"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/crypto/scrypt"

	"github.com/ambassy/ambassy/acpbridge/internal/confine/egress"
)

var gemini = Profile{
	Name:    "gemini",
	Title:   "Gemini CLI",
	Package: "@google/gemini-cli",
	Version: "0.72.0",
	// Only with --debug does Gemini give a command's exit code.
	Command: []string{"gemini", "--acp", "--debug"},
	Node:    20,
	Mode:    "default",
	// Gemini reads a file before it creates it, and takes no answer from a
	// client to mean "there is no such file". Left alone it uses the disk.
	Files:       false,
	ListsFiles:  true,
	LoginAdvice: loginAdvice("Gemini", "GEMINI_API_KEY"),
	Chatter:     []string{"play.googleapis.com", "www.googleapis.com"},
	MCP:         MCP{AutoLoaded: []string{".gemini"}, calls: geminiCallsMCP},
	setup:       setupGemini,
	SignIn:      &SignIn{Folders: map[string]string{"GEMINI_CLI_HOME": "."}},
}

func setupGemini(h *Host, s *Setup) error {
	own := filepath.Join(h.dir("GEMINI_CLI_HOME", "."), ".gemini")
	operator, err := readSettings(filepath.Join(own, "settings.json"), decodeJSON)
	if err != nil {
		return err
	}
	settings := pick(operator, "model", "modelConfigs", "privacy")
	auth := child(child(operator, "security"), "auth")
	if h.Login != "" {
		own = filepath.Join(h.Login, ".gemini")
		login, err := readSettings(filepath.Join(own, "settings.json"), decodeJSON)
		if err != nil {
			return err
		}
		auth = child(child(login, "security"), "auth")
	}

	s.pass(h.Env, "GEMINI_MODEL", "GOOGLE_GENAI_*", "GOOGLE_CLOUD_PROJECT*", "GOOGLE_CLOUD_LOCATION")
	s.Env["GEMINI_CLI_HOME"] = h.Folder
	// In a folder that it does not trust, Gemini loads no settings, hooks or servers, not even the
	// operator's. For those it has to trust the folder, whose .gemini is then covered.
	s.Env["GEMINI_CLI_TRUST_WORKSPACE"] = strconv.FormatBool(h.MCPServers)
	if h.MCPServers {
		s.Files[".gemini/policies/ask.toml"] = []byte(geminiAsks)
	}
	s.Env["NO_BROWSER"] = "1"
	if h.Model != "" {
		s.Env["GEMINI_MODEL"] = h.Model
	}
	selected, err := geminiCredential(h, s, own, find[string](auth, "selectedType"))
	if err != nil {
		return err
	}
	if selected != "" {
		auth["selectedType"] = selected
	}
	settings["security"] = object{"auth": auth}
	settings["general"] = object{"enableAutoUpdate": false, "enableAutoUpdateNotification": false}
	// Even untrusted, a workspace's .env could choose the key and the project.
	settings["advanced"] = object{"ignoreLocalEnv": true}

	s.Reset = []string{".gemini/policies", ".gemini/extensions", ".gemini/agents", ".gemini/.env", ".env"}
	s.Files[".gemini/settings.json"] = encode(settings)
	// Untrusted, it skips the workspace's GEMINI.md too, but still reads its own.
	s.Files[".gemini/GEMINI.md"] = []byte(h.instructions("GEMINI.md", "AGENTS.md", "CLAUDE.md"))
	return nil
}

// geminiCredential returns the kind of login to select: in ACP mode Gemini does not
// work that out from its environment.
func geminiCredential(h *Host, s *Setup, own, selected string) (string, error) {
	share := func(name string) bool { return s.share(".gemini/"+name, filepath.Join(own, name)) }
	switch {
	case selected == "vertex-ai", selected == "" && s.isOn("GOOGLE_GENAI_USE_VERTEXAI"):
		s.pass(h.Env, "GOOGLE_API_KEY", "GOOGLE_VERTEX_BASE_URL")
		s.useGoogleCloud(h.Env, h.Home, h.Env["GOOGLE_VERTEX_BASE_URL"])
		return "vertex-ai", nil
	case selected == "oauth-personal":
		// Gemini reads this login from its encrypted file only when told to, which the bridge never does.
		if share("oauth_creds.json") {
			s.lend(h.whose("a Google account"), "cloudcode-pa.googleapis.com", "oauth2.googleapis.com")
		}
	case h.Env["GEMINI_API_KEY"] != "":
		s.Credential = "an API key (GEMINI_API_KEY)"
		return geminiByKey, routeGemini(h, s, h.Env["GEMINI_API_KEY"])
	case selected == geminiByKey:
		if key := geminiStoredKey(filepath.Join(own, "gemini-credentials.json")); key != "" {
			s.Credential = h.whose("an API key")
			return selected, routeGemini(h, s, key)
		}
		if !h.Confined {
			s.pass(h.Env, "GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY_AUTH_MECHANISM")
			s.lend("the API key in the system's keychain, if there is one")
		}
	}
	return selected, nil
}

const geminiByKey = "gemini-api-key"

func routeGemini(h *Host, s *Setup, key string) (err error) {
	header := setKey(http.Header{}, egress.Gemini, key)
	if h.Env["GEMINI_API_KEY_AUTH_MECHANISM"] == "bearer" {
		header.Set("Authorization", "Bearer "+key)
	}
	s.Env["GEMINI_API_KEY"] = h.Placeholder
	s.Env["GOOGLE_GEMINI_BASE_URL"], err = s.route(h, "gemini", egress.Gemini,
		cmp.Or(h.Env["GOOGLE_GEMINI_BASE_URL"], "https://generativelanguage.googleapis.com"), header)
	return err
}

// geminiStoredKey opens the file that Gemini uses where there is no keychain. Its form is
// nonce:tag:data in hex, under a key made of the machine's and the user's names.
func geminiStoredKey(file string) string {
	text, _ := ReadStart(os.OpenFile, file, 1<<20)
	fields := strings.Split(string(text), ":")
	account, err := user.Current()
	if len(fields) != 3 || err != nil {
		return ""
	}
	machine, _ := os.Hostname()
	nonce, _ := hex.DecodeString(fields[0]) // damage shows when the data is opened
	sealed, _ := hex.DecodeString(fields[2] + fields[1])
	key, _ := scrypt.Key([]byte("gemini-cli-oauth"), []byte(machine+"-"+account.Username+"-gemini-cli"), 1<<14, 8, 1, 32)
	block, _ := aes.NewCipher(key)
	gcm, err := cipher.NewGCMWithNonceSize(block, len(nonce))
	if err != nil {
		return ""
	}
	plain, err := gcm.Open(nil, nonce, sealed, nil)
	var items, item object
	if err != nil || decodeJSON(plain, &items) != nil || decodeJSON([]byte(find[string](items, "gemini-cli-api-key", "default-api-key")), &item) != nil {
		return ""
	}
	return find[string](item, "token", "accessToken")
}
