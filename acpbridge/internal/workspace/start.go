package workspace

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace/git"
	"github.com/ambassy/ambassy/shared/unpushed"
)

// start is what a clone was made of, or last updated to. A workspace of the first release has no such record.
type start struct {
	Commit      string    `json:"commit"`
	Fingerprint string    `json:"fingerprint"`
	Checkout    string    `json:"checkout"`   // the fingerprint without the uncommitted work
	Clean       bool      `json:"clean"`      // there was no uncommitted work
	Submodules  []string  `json:"submodules"` // that have their files
	Lacks       git.Notes `json:"lacks"`
}

func (w *Workspace) readStart() (s start, found bool) {
	data, err := os.ReadFile(filepath.Join(w.home, startName))
	return s, err == nil && json.Unmarshal(data, &s) == nil
}

func startOf(origin *git.Origin) start {
	return start{origin.Commit(), origin.Fingerprint(), origin.CheckoutFingerprint(), !origin.Dirty(), origin.Submodules(), *origin.Notes}
}

func writeStart(dir string, s start) error {
	data, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, startName), data, 0o600)
}

// readOrigin looks at the repository as it is now. Close the result.
func (w *Workspace) readOrigin(ctx context.Context, ref string, workTree bool) (*git.Origin, error) {
	if source := w.Source; source.URL != "" {
		source.Ref = ref
		return w.readRemote(ctx, source, false)
	}
	r, check, err := w.manager.repository(w.Source)
	if err != nil {
		return nil, err
	}
	return r.Read(ctx, git.Selection{Ref: ref, WorkTree: workTree, Temp: w.home, Hidden: w.manager.hiddenIn(r.Top), Check: check})
}

// Stale reports whether a new clone would differ from what this one was made of, or the repository cannot be asked.
func (w *Workspace) Stale(ctx context.Context) bool {
	if w.Source.Kind != domain.Clone {
		return false
	}
	_, moved, err := w.compareOrigin(ctx, nil)
	return moved || err != nil
}

// compareOrigin returns the repository's commit, and whether it has moved on.
func (w *Workspace) compareOrigin(ctx context.Context, checkout *unpushed.Checkout) (commit string, moved bool, err error) {
	if made, _ := w.readStart(); w.Source.Sent && checkout != nil && (w.Source.Ref == "") == (checkout.Index != "") {
		return checkout.Head, made.Fingerprint != checkout.Fingerprint(), nil
	}
	if w.Source.URL != "" {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, behindTimeout)
		defer cancel()
	}
	origin, err := w.readNewer(ctx, nil)
	if err != nil {
		return "", false, err
	}
	defer origin.Close()
	return origin.Commit(), w.movedOn(origin), nil
}

func (w *Workspace) movedOn(origin *git.Origin) bool {
	if made, found := w.readStart(); found {
		return made.Fingerprint != origin.Fingerprint()
	}
	return origin.Commit() != w.Source.Commit
}

// Notice returns what the caller should be told when a conversation begins here, or "".
func (w *Workspace) Notice(ctx context.Context) string {
	if w.Source.Kind != domain.Clone {
		return ""
	}
	return strings.TrimSpace(w.unseenWork(ctx) + w.lacks())
}

// unseenWork looks at the checkout of ACP_REPO as it is, since a spare may have been cloned long ago.
func (w *Workspace) unseenWork(ctx context.Context) string {
	if w.Source.Named() {
		return ""
	}
	clone := fmt.Sprintf("a clone of commit %.12s", w.Source.Commit)
	if w.Source.Commit == "" {
		clone = "an empty clone"
	}
	origin, err := w.readOrigin(ctx, w.Source.Ref, true)
	if err != nil {
		return fmt.Sprintf("The agent works on %s. The bridge could not tell whether the repository has uncommitted changes: %v.", clone, err)
	}
	defer origin.Close()
	if origin.Dirty() {
		return fmt.Sprintf("The repository has uncommitted changes that the agent does not see: it works on %s.", clone)
	}
	return ""
}

// lacks says what could not be put in the clone. Each sentence has a space before it.
func (w *Workspace) lacks() (text string) {
	made, _ := w.readStart()
	say := func(format string, paths []string) {
		if len(paths) > 0 {
			text += " " + fmt.Sprintf(format, some(paths))
		}
	}
	if w.Source.URL != "" {
		say("These submodules are empty for the agent, since the bridge fetches none: %s.", made.Lacks.Submodules)
		say("These Git LFS files are only pointers for the agent, since the bridge fetches no content for them: %s.", made.Lacks.Pointers)
	} else {
		say("These submodules are empty for the agent, since the repository has no checkout of them with the right commit: %s. Run `git submodule update --init --recursive` there.", made.Lacks.Submodules)
		say("These Git LFS files are only pointers for the agent: %s. Install git-lfs, and run `git lfs fetch` in the repository.", made.Lacks.Pointers)
	}
	say("These untracked folders are repositories of their own, which the agent does not get: %s.", made.Lacks.Nested)
	return text
}

// some quotes the first few paths.
func some(paths []string) string {
	const most = 20
	var quoted []string
	for _, path := range slices.Sorted(slices.Values(paths))[:min(len(paths), most)] {
		quoted = append(quoted, fmt.Sprintf("%q", path))
	}
	if len(paths) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted, ", "), len(paths)-most)
	}
	return strings.Join(quoted, ", ")
}

// Briefing returns what the agent should be told at the start of a session here, or "".
func (w *Workspace) Briefing() string {
	if w.Source.Folder == "" {
		return ""
	}
	return fmt.Sprintf("The user is working in the folder %q of this repository.", w.Source.Folder)
}

// Behind returns what the caller should be told before a later turn if the repository has moved on, or "".
// checkout is the one that came with the turn's message, or nil.
func (w *Workspace) Behind(ctx context.Context, checkout *unpushed.Checkout) string {
	if w.Source.Kind != domain.Clone {
		return ""
	}
	commit, moved, _ := w.compareOrigin(ctx, checkout) // a conversation does not depend on its repository
	if !moved {
		return ""
	}
	what := "its files have changed"
	if commit != w.Source.Commit {
		what = fmt.Sprintf("it is now at commit %.12s", commit)
	}
	return "This conversation is behind the repository: " + what + ". The agent sees that only after a message with the option update (--update)."
}
