package launch

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"unicode"

	"github.com/ambassy/ambassy/acpbridge/internal/agent/profile"
)

// Credential is what an adapter is given to reach its model.
type Credential struct {
	Kind    string   // what will be billed, or [profile.NoCredential]
	Secrets []string // must be masked in logs and errors
	// Metered says that every model request passes the gateway, which counts its cost.
	Metered bool
	// Lent says that the agent holds the login itself.
	Lent bool
}

// Credential reads the operator's settings and login for the agent. The model
// matters because it may choose the provider.
func (l *Launcher) Credential(model string) (Credential, error) {
	_, credential, err := l.setUp(l.host(model))
	return credential, err
}

// setUp runs for each sandbox too, since the operator may log in while the bridge runs.
func (l *Launcher) setUp(host profile.Host) (profile.Setup, Credential, error) {
	setup, err := l.cfg.Profile.Setup(host)
	if err != nil {
		return profile.Setup{}, Credential{}, err
	}
	if setup.Lent && l.cfg.Shared != "" {
		return profile.Setup{}, Credential{}, fmt.Errorf("the credential is %s; the agent holds that itself, so any caller could take it, "+
			"and this bridge %s; use an API key, or serve one caller on loopback", setup.Credential, l.cfg.Shared)
	}
	short := func(secret string) bool { return len(secret) < shortestSecret }
	if setup.Lent {
		l.lent.watch(slices.DeleteFunc(setup.Tokens, short), slices.Concat(slices.Collect(maps.Values(setup.Logins)), setup.Reads, setup.Writes))
	}
	secrets := slices.Concat(l.env.allowed(l.cfg.PassEnv).secrets(), slices.DeleteFunc(setup.Keys, short), l.mcpSecrets())
	return setup, Credential{Kind: setup.Credential, Secrets: secrets, Metered: setup.Metered(), Lent: setup.Lent}, nil
}

// LentTokens returns the secrets of the logins that agents hold, as they are at this moment and as they
// have been, longest first. They must be masked in everything that leaves. The caller must not change the list.
func (l *Launcher) LentTokens() []string { return l.lent.current() }

const (
	// maxTokens and maxLoginFiles bound the work, since an agent can write its login.
	maxTokens     = 512
	maxLoginFiles = 64
)

// tokenField matches a secret in a login, which is JSON or INI.
var tokenField = regexp.MustCompile(`(?i)(?:token|secret|key|password|access|refresh)"?\s*[:=]\s*(?:"([^"]{12,})"|([^\s"]{12,}))`)

// lentTokens follows the logins' files as they are renewed. It is safe for concurrent use.
type lentTokens struct {
	mu     sync.Mutex
	paths  []string               // files, and folders of them
	read   map[string]os.FileInfo // each file, when it was last read
	tokens []string               // oldest first
	sorted []string
}

func (t *lentTokens) watch(tokens, paths []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, path := range paths {
		if path != "" && !slices.Contains(t.paths, path) {
			t.paths = append(t.paths, path)
		}
	}
	t.add(tokens)
	t.refresh()
}

func (t *lentTokens) current() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.refresh()
	return t.sorted
}

func (t *lentTokens) refresh() {
	if len(t.paths) == 0 {
		return
	}
	read := map[string]os.FileInfo{}
	for _, path := range t.paths {
		for _, file := range loginFiles(path) {
			info, err := os.Stat(file)
			if err != nil {
				continue
			}
			read[file] = info
			if old := t.read[file]; old == nil || !os.SameFile(old, info) || old.Size() != info.Size() || !old.ModTime().Equal(info.ModTime()) {
				text, _ := profile.ReadStart(os.OpenFile, file, 256<<10)
				t.add(tokensIn(string(text)))
			}
		}
	}
	t.read = read
}

// loginFiles follows no link in a folder, where the agent could have made it.
func loginFiles(path string) (files []string) {
	dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return []string{path}
	}
	defer dir.Close()
	entries, _ := dir.ReadDir(maxLoginFiles)
	for _, entry := range entries {
		if entry.Type().IsRegular() {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	return files
}

func tokensIn(text string) (tokens []string) {
	if whole := strings.TrimSpace(text); len(whole) >= 32 && !strings.ContainsAny(whole, " \n\"") {
		return []string{whole} // a file that is one token
	}
	for _, match := range tokenField.FindAllStringSubmatch(text, maxTokens/4) {
		// A private key goes line by line, which fits it both as JSON and as text.
		for line := range strings.SplitSeq(match[1]+match[2], `\n`) {
			// With spaces allowed, an agent could have whole commands masked in the log.
			if len(line) >= 12 && !strings.ContainsFunc(line, unicode.IsSpace) {
				tokens = append(tokens, line)
			}
		}
	}
	return tokens
}

func (t *lentTokens) add(tokens []string) {
	for _, token := range tokens {
		t.tokens = append(slices.DeleteFunc(t.tokens, func(known string) bool { return known == token }), token)
	}
	t.tokens = t.tokens[max(0, len(t.tokens)-maxTokens):]
	t.sorted = slices.SortedFunc(slices.Values(t.tokens), func(a, b string) int { return len(b) - len(a) })
}
