package profile

import "path/filepath"

var gemini = Profile{
	Name:    "gemini",
	Title:   "Gemini CLI",
	Package: "@google/gemini-cli",
	Version: "0.72.0",
	Command: []string{"gemini", "--acp"},
	Node:    20,
	Mode:    "default",
	// Gemini reads a file before it creates it, and takes no answer from a
	// client to mean "there is no such file". Left alone it uses the disk.
	Files:       false,
	LoginAdvice: loginAdvice("Gemini", "GEMINI_API_KEY"),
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

	s.pass(h.Env, "GEMINI_API_KEY*", "GEMINI_MODEL", "GOOGLE_API_KEY", "GOOGLE_GENAI_*", "GOOGLE_GEMINI_BASE_URL",
		"GOOGLE_VERTEX_BASE_URL", "GOOGLE_CLOUD_PROJECT*", "GOOGLE_CLOUD_LOCATION")
	s.Env["GEMINI_CLI_HOME"] = h.Folder
	// In a folder that it does not trust, Gemini loads no settings, hooks or servers.
	s.Env["GEMINI_CLI_TRUST_WORKSPACE"] = "false"
	s.Env["NO_BROWSER"] = "1"
	if h.Model != "" {
		s.Env["GEMINI_MODEL"] = h.Model
	}
	if selected := geminiCredential(h, s, own, find[string](auth, "selectedType")); selected != "" {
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
func geminiCredential(h *Host, s *Setup, own, selected string) string {
	share := func(name string) bool { return s.share(".gemini/"+name, filepath.Join(own, name)) }
	switch {
	case selected == "vertex-ai", selected == "" && s.isOn("GOOGLE_GENAI_USE_VERTEXAI"):
		s.useGoogleCloud(h.Env, h.Home)
		return "vertex-ai"
	case selected == "oauth-personal":
		if share("oauth_creds.json") || share("gemini-credentials.json") {
			s.Credential = h.whose("a Google account")
		}
	case s.Env["GEMINI_API_KEY"] != "":
		s.Credential = "an API key (GEMINI_API_KEY)"
	case selected == "gemini-api-key":
		if share("gemini-credentials.json") {
			s.Credential = h.whose("an API key")
		} else if !h.Confined {
			s.Credential = "the API key in the system's keychain, if there is one"
		}
	}
	return selected
}
