package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestALargeFolderGivesFewNamesAndHidesNoSmallOne(t *testing.T) {
	large, small := t.TempDir(), t.TempDir()
	folders := []string{filepath.Join(small, "team", "app", ".git")}
	for i := range maxSearchEntries + 1 {
		folders = append(folders, filepath.Join(large, fmt.Sprint(i)))
	}
	for _, folder := range folders {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	m := &Manager{cfg: Config{Repos: []string{large, small}}}
	if names := m.Names(); !slices.Equal(names, []string{"app"}) {
		t.Errorf("the names are %v", names)
	}
	for _, folder := range folders[1:] {
		if err := os.WriteFile(filepath.Join(folder, ".git"), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if found, names := len(m.search()), len(m.Names()); found >= maxSearchEntries || names != maxNames {
		t.Errorf("%d repositories were looked at, and %d listed", found, names)
	}
}
