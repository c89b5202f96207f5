package clients

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var bridge = Server{Command: `/my "bin"/mcpbridge`, Args: []string{"stdio"}, Env: map[string]string{"A2A_URL": "http://x/?a=b&c"}}

// home is one client's settings file in a home folder.
type home struct {
	t      *testing.T
	client Client
	getenv func(string) string
	file   string
}

func newHome(t *testing.T, name, text string) home {
	dir := t.TempDir()
	h := home{t: t, client: All[slices.IndexFunc(All, func(c Client) bool { return c.Name == name })]}
	h.getenv = func(name string) string { return map[string]string{"HOME": dir}[name] }
	h.file = h.client.files(h.getenv)[0]
	kept := filepath.Join(dir, "dotfile")
	for _, err := range []error{os.MkdirAll(filepath.Dir(h.file), 0o700), os.WriteFile(kept, []byte(text), 0o640), os.Symlink(kept, h.file)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return h
}

// change returns the file's text afterwards.
func (h home) change(s *Server) (string, error) {
	change, err := h.client.Plan(s, h.getenv)
	if err == nil && change.Needed {
		err = change.Apply(h.t.Context(), nil)
	}
	if again, _ := h.client.Plan(s, h.getenv); err == nil && again.Needed {
		h.t.Error("the change is still needed")
	}
	link, _ := os.Lstat(h.file)
	if target, _ := os.Stat(h.file); link.Mode().Type() != os.ModeSymlink || target.Mode() != 0o640 {
		h.t.Errorf("the link is now %v, to %v", link.Mode(), target.Mode())
	}
	text, _ := os.ReadFile(h.file)
	return string(text), err
}

func TestAnInstallIsUndoneByteForByte(t *testing.T) {
	for _, c := range [][2]string{
		{"gemini", "{\n    // mine\n    \"mcpServers\": { /* theirs */ \"other\": {\"env\": {\"K\": \"$KEY\"}} }, \"n\": 1.50\n}\n"},
		{"opencode", "\uFEFF{\r\n\t\"mcp\": {\r\n\t\t\"other\": {}, // why\r\n\t},\r\n} // end"},
		{"cursor", `{"mcpServers":{"other":{"url":"x"}}}`},
		{"vscode", "{\n  \"servers\": {\n    // none yet\n  }\n}\n"},
		{"codex", "# top\nmodel = 'x' # why\n\n[mcp_servers.ambassy2]\n# inner\ncommand   = \"a\"\n# end\n"},
		{"codex", "\uFEFFa = nan\r\n[mcp_servers]\r\nother = { command = 'a' }\r\n"},
		{"codex", ""},
	} {
		h := newHome(t, c[0], c[1])
		text, err := h.change(&bridge)
		if err != nil || !strings.Contains(text, "stdio") || strings.Contains(c[1], "\r") && strings.Count(text, "\r\n") != strings.Count(text, "\n") {
			t.Errorf("%s: %v\n%q", c[0], err, text)
		}
		if text, err = h.change(nil); err != nil || text != c[1] {
			t.Errorf("%s: %v\n got %q\nwant %q", c[0], err, text, c[1])
		}
	}
}

func TestAnEarlierEntryIsReplacedAndItsNeighboursStay(t *testing.T) {
	for _, c := range [][2]string{
		{"codex", "[mcp_servers.\"ambassy\"]\nurl = 'old'\n[mcp_servers.ambassy.http_headers]\nA = 'old'\n\n# keep\n[other]\nkeep = 1"},
		{"gemini", "{\"mcpServers\": {\"keep\": {}, // keep\n \"ambassy\": {\"url\": \"old\"}}}"},
		{"cursor", "// keep keep\n"},
		{"opencode", "{\n  \"keep\": \"keep\"\n}\n"},
	} {
		h := newHome(t, c[0], c[1])
		for _, s := range []*Server{&bridge, nil} {
			if text, err := h.change(s); err != nil || strings.Contains(text, "old") || strings.Count(text, "keep") != 2 {
				t.Errorf("%s: %v\n%s", c[0], err, text)
			}
		}
	}
}

func TestAFileThatCannotBeEditedSafelyIsLeftAlone(t *testing.T) {
	for _, c := range [][2]string{
		{"gemini", `{"mcpServers": {`},
		{"gemini", `{"mcpServers": []}`},
		{"cursor", `[]`},
		{"codex", "model = \n"},
		{"codex", "mcp_servers = { other = { command = 'a' } }\n"},
		{"codex", "note = '''\n[mcp_servers.ambassy]\ntext\n[x]\n'''\n"},
	} {
		if text, err := newHome(t, c[0], c[1]).change(&bridge); err == nil || text != c[1] {
			t.Errorf("%s: %v\n%s", c[0], err, text)
		}
	}
}
