package workspace

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestADeletedFolderIsMadeAgainAndTheOtherKept(t *testing.T) {
	for _, deleted := range []string{workName, privateName} {
		w := fresh(t, config{})
		write(t, w.home, "work/kept", "x", "private/kept", "x")
		collect(t, w)
		equal(t, "intact at first", w.Intact(), true)
		must(t, os.RemoveAll(filepath.Join(w.home, deleted)))
		equal(t, "intact without "+deleted, w.Intact(), false)

		again := reopen(t, w)
		equal(t, "emptied, and what is kept", []bool{again.Emptied, exists(again.Dir + "/kept"), exists(again.Private + "/kept")},
			[]bool{deleted == workName, deleted != workName, deleted != privateName})
		unchanged(t, again)
	}
}

func TestWorkspacesAreMadeAfterTheirParentWasDeleted(t *testing.T) {
	w := fresh(t, config{})
	must(t, os.RemoveAll(w.manager.parent.Dir()))
	_, err := w.manager.Create(t.Context(), w.Source)
	must(t, err)
}

func TestADeletedACPCWDIsNamed(t *testing.T) {
	w := fresh(t, config{Cwd: t.TempDir()})
	must(t, os.Remove(w.Dir))
	if _, err := w.manager.Create(t.Context(), w.Source); err == nil || !strings.Contains(err.Error(), "ACP_CWD") {
		t.Errorf("Create = %v", err)
	}
}

func TestADeletedBaselineIsMadeAgainOnlyIfTheStartingPointCanBe(t *testing.T) {
	for name, c := range map[string]struct {
		before, after, deleted string
		mended                 bool
	}{
		"committed, and the owner has gone on": {"", "echo later > b; git commit -qam later; echo more > dir/c", baselineName, true},
		"only its objects are gone":            {"", "", baselineName + "/objects", true},
		"uncommitted, and still the same":      {"echo mine > b; echo new > d", "", baselineName, true},
		"uncommitted, and changed since":       {"echo mine > b", "echo other > b", baselineName, false},
	} {
		t.Run(name, func(t *testing.T) {
			top, app := projects(t, c.before)
			w := begin(t, offering(t, top), app, "")
			write(t, w.Dir, "a", "first turn\n")
			collect(t, w)
			shell(t, app, c.after)
			must(t, os.RemoveAll(filepath.Join(w.home, c.deleted)))
			write(t, w.Dir, "second", "turn\n")

			changes, err := w.Collect(t.Context(), Receipt{}, nothingLost)
			if !c.mended {
				if err == nil || !strings.Contains(err.Error(), `"ledger" of this conversation's workspace was deleted`) {
					t.Fatalf("Collect = %v", err)
				}
				return
			}
			must(t, err)
			equal(t, "the patch's files", touched(changes.Patch), "a second")
			gitApply(t, app, changes.Patch)
		})
	}
}
