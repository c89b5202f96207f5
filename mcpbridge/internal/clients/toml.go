package clients

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

func isTOML(file string) bool { return filepath.Ext(file) == ".toml" }

func decodeTOML(text string) (object, error) {
	settings := object{}
	return settings, toml.Unmarshal([]byte(text), &settings)
}

// tomlTable writes an entry as one table. JSON's strings and arrays of strings are TOML's too.
func tomlTable(section string, e entry) string {
	lines := []string{"[" + section + "." + serverName + "]"}
	inline := func(key string, table map[string]string) {
		var pairs []string
		for _, name := range slices.Sorted(maps.Keys(table)) {
			pairs = append(pairs, name+" = "+compact(table[name]))
		}
		if pairs != nil {
			lines = append(lines, key+" = { "+strings.Join(pairs, ", ")+" }")
		}
	}
	if e.URL != "" {
		lines = append(lines, "url = "+compact(e.URL))
	} else {
		lines = append(lines, "command = "+compact(e.Command), "args = "+compact(e.Args))
	}
	inline("http_headers", e.HTTPHeaders)
	inline("env", e.Env)
	lines = append(lines, fmt.Sprint("tool_timeout_sec = ", e.TimeoutSec), "default_tools_approval_mode = "+compact(e.Approval))
	return strings.Join(lines, "\n") + "\n"
}

// editTOML gives the text with the entry set, or removed if it is nil. No library keeps a
// TOML file's comments, so it goes by lines, and then proves that the rest means what it did.
func editTOML(text, section string, want *entry) (string, error) {
	ourHeader := regexp.MustCompile(`^\[\s*["']?` + section + `["']?\s*\.\s*["']?` + serverName + `["']?\s*[.\]]`)
	newline, ours := newlineOf(text), false
	var kept []string
	for line := range strings.Lines(text) {
		start := strings.TrimSpace(line)
		if strings.HasPrefix(start, "[") {
			if ours = ourHeader.MatchString(start); ours && len(kept) > 0 && kept[len(kept)-1] == newline {
				kept = kept[:len(kept)-1]
			}
		}
		if !ours || start == "" || start[0] == '#' {
			kept = append(kept, line)
		}
	}
	edited := strings.Join(kept, "")
	if want != nil {
		if edited != "" {
			edited = strings.TrimSuffix(edited, newline) + newline + newline
		}
		edited += strings.ReplaceAll(tomlTable(section, *want), "\n", newline)
	}

	before, _ := decodeTOML(text) // the caller has read it
	after, err := decodeTOML(edited)
	takeEntry(before, section)
	if left := takeEntry(after, section); err != nil || left != (want != nil) || fmt.Sprint(before) != fmt.Sprint(after) {
		return "", errors.New("its servers are not written as [" + section + ".NAME] tables")
	}
	return edited, nil
}

// takeEntry removes our entry from the settings, and reports whether there was one.
func takeEntry(settings object, section string) bool {
	servers, _ := settings[section].(object)
	_, had := servers[serverName]
	if delete(servers, serverName); len(servers) == 0 {
		delete(settings, section)
	}
	return had
}
