package workspace

import (
	"context"
	"encoding/hex"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/workspace/git"
)

const (
	// historyTimeout leaves time for the patch when the agent's repository holds git up.
	historyTimeout = 30 * time.Second
	maxRefsBytes   = 64 << 20
)

// agentsTip returns the commit at the agent's HEAD, or "" if there is none or it is the owner's.
// Git is not asked, since for that it would read the agent's configuration.
func (w *Workspace) agentsTip(root *os.Root) string {
	text := func(name string) string {
		content, _ := read(root, ".git/"+name, modeFile, maxRefsBytes)
		return string(content)
	}
	id := text("HEAD")
	if ref, ok := strings.CutPrefix(strings.TrimSpace(id), "ref: "); ok {
		if id = text(ref); id == "" {
			if before, _, packed := strings.Cut(text("packed-refs"), " "+ref+"\n"); packed {
				id = before[strings.LastIndexByte(before, '\n')+1:]
			}
		}
	}
	id = strings.TrimSpace(id)
	if _, err := hex.DecodeString(id); err != nil || len(id) != 40 && len(id) != 64 || slices.Contains(w.baseline().Owners(w.Source.Commit), id) {
		return ""
	}
	return id
}

// history returns the agent's commits, or nil. Whatever is wrong with them costs no patch.
func (w *Workspace) history(ctx context.Context, tip string, limits git.Limits) *git.History {
	if tip == "" {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, historyTimeout, errors.New("it took too long"))
	defer cancel()
	included, err := w.readIncluded()
	var history *git.History
	if err == nil {
		history, err = w.tree().History(ctx, tip, w.baseline().Owners(w.Source.Commit), included, limits)
	}
	if err != nil {
		return &git.History{Tip: tip, Withheld: "they cannot be read (" + err.Error() + ")"}
	}
	return history
}
