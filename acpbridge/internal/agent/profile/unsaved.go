package profile

import (
	"path"
	"slices"
)

// unsaved holds patterns for what is not an agent's memory, relative to [Host.Folder].
var unsaved = []string{
	// Logins.
	SharedDir, claudeLoginFile, ".claude.json*", "backups", codexLoginFile, "data/opencode/*auth.json",
	".gemini/oauth_creds.json", ".gemini/google_accounts.json", ".gemini/*token*.json", ".gemini/*credentials*",
	// Settings, which each start writes anew. They may hold the operator's.
	"settings.json", "config.toml", ".env", ".gemini/settings.json", ".gemini/.env", "config",
	// Records of the environment, which holds tokens.
	"shell-snapshots", "shell_snapshots", "session-env",
	// Indexes that name this machine's paths and processes. The agents make them again from their history.
	"state_*.sqlite*", "thread_history_*.sqlite*", "thread-writer-locks", "sessions/*.json", "sessions/*.key",
	".gemini/projects.json", ".gemini/*/*/.project_root",
	// Logs, caches and temporary files.
	"debug", "telemetry", "statsig", "cache", "log", "logs_*.sqlite*", "*.sqlite-shm", "tmp", ".tmp", "skills/.system", "data/opencode/log", "data/opencode/bin",
}

// Unsaved reports whether a path in [Host.Folder] stays on its machine when a conversation moves to another.
func Unsaved(name string) bool {
	return slices.ContainsFunc(unsaved, func(pattern string) bool {
		matches, _ := path.Match(pattern, name) // the patterns are valid
		return matches
	})
}
