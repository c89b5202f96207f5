package config_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/ambassy/ambassy/shared/config"
)

func draftOf(t *testing.T, path string) *config.Draft {
	t.Helper()
	draft, err := config.NewDraft(path, "by a test")
	if err != nil {
		t.Fatal(err)
	}
	return draft
}

func TestADraftKeepsTheOtherLinesAndCanBeUndone(t *testing.T) {
	values := map[string]string{"A": "/x y,/z", "B": `it's "$HOME" \ # x`, "C": "{\n  \"a\": 1\n}", "D": "#", "MINE": "3"}
	for _, original := range []string{
		"# mine\nexport MINE = 1 # why\nJSON='{\nA=2\n}'\n\n",
		"\uFEFFMINE=1\r\n# caf\u00e9\r\n",
		"# caf\xe9\nMINE=1\n",
		"\xff\xfeM\x00I\x00N\x00E\x00=\x001\x00\r\x00\n\x00",
	} {
		path := filepath.Join(t.TempDir(), ".env")
		if err := os.WriteFile(path, []byte(original), 0o644); err != nil {
			t.Fatal(err)
		}
		for range 2 {
			draft := draftOf(t, path)
			for name, value := range values {
				draft.Set(name, value)
			}
			if err := draft.Save(); err != nil {
				t.Fatal(err)
			}
		}
		for name, want := range values {
			if got := config.ReadEnv(nil, path).Get(name); got != want {
				t.Errorf("%q: %s is %q, want %q", original, name, got, want)
			}
		}
		draft := draftOf(t, path)
		removed, err := draft.RemoveMarked(), draft.Save()
		info, _ := os.Stat(path)
		if text, _ := os.ReadFile(path); err != nil || string(text) != original || len(removed) != len(values) || info.Mode() != 0o600 {
			t.Errorf("without %v the file is %q with mode %v, want %q (%v)", removed, text, info.Mode(), original, err)
		}
	}
}

func TestADraftDoesNotOverwriteALaterEdit(t *testing.T) {
	path := filepath.Join(t.TempDir(), ".env")
	draft := draftOf(t, path)
	if err := os.WriteFile(path, []byte("MINE=1"), 0o600); err != nil {
		t.Fatal(err)
	}
	if draft.Save() == nil {
		t.Error("the edit was overwritten")
	}
	draft = draftOf(t, path)
	draft.Set("A", "2")
	if err := draft.Save(); err != nil || config.ReadEnv(nil, path).Get("MINE") != "1" {
		t.Errorf("a last line with no line end was changed (%v)", err)
	}
}
