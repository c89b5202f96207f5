package git

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// History is the commits that the agent has made.
type History struct {
	Tip     string
	Commits []Commit // oldest first
	Bundle  []byte
	// Withheld says why there is no Bundle.
	Withheld string
}

// Commit is one of them.
type Commit struct{ ID, Author, Message string }

// Owners lists the commits that came into the clone from its owner: head, which may be "", and those on record.
func (b Baseline) Owners(head string) []string {
	recorded, _ := os.ReadFile(b.path("known")) // most baselines have none
	return strings.Fields(head + " " + string(recorded))
}

// History returns what leads to tip and to none of the owner's commits, or nil. It reads only the objects
// of the agent's repository. No bundle is made that holds one of the private files.
func (t WorkTree) History(ctx context.Context, tip string, owners []string, private map[string]bool, limits Limits) (*History, error) {
	own := filepath.Join(t.Dir, ".git")
	g := t.git("GIT_OBJECT_DIRECTORY="+own+"/objects", "GIT_SHALLOW_FILE="+own+"/shallow", "GIT_INDEX_FILE="+t.Baseline.path("no-index"))
	span := []string{"rev-list", tip, "--ignore-missing", "--not"}
	span = slices.Clip(append(span, owners...))
	listing, err := g.output(ctx, nil, maxListing, append(span, "--boundary", "--reverse", "--topo-order", "--format=%x00%an <%ae>%x00%B%x00", "--")...)
	if err != nil {
		return nil, err
	}

	h, header := &History{Tip: tip}, "# v2 git bundle\n"
	if len(tip) == 2*sha256.Size {
		header = "# v3 git bundle\n@object-format=sha256\n"
	}
	for f := strings.Split(string(listing), "\x00"); len(f) > 3; f = f[3:] {
		if id := strings.TrimPrefix(strings.TrimSpace(f[0]), "commit "); strings.HasPrefix(id, "-") {
			header += id + "\n" // which whoever takes the bundle must have
		} else {
			h.Commits = append(h.Commits, Commit{id, f[1], strings.TrimSpace(f[2])})
		}
	}
	if h.Commits == nil {
		return nil, nil
	}

	if listing, err = g.output(ctx, nil, maxListing, append(span, "--objects", "--")...); err != nil {
		return nil, err
	}
	var ids []string
	for line := range strings.Lines(string(listing)) {
		id, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if ids = append(ids, id); name != "" && private[name] {
			h.Withheld = "they hold a file that " + IncludeFile + " names"
			return h, nil
		}
	}
	// `git bundle create` wants a ref, which only the agent's repository has.
	switch pack, err := g.pack(ctx, ids, limits); {
	case errors.Is(err, ErrTooMuch):
		h.Withheld = fmt.Sprintf("they are over %d bytes", limits.Bytes)
	case errors.Is(err, errSecret):
		h.Withheld = err.Error()
	case err != nil:
		return nil, err
	default:
		h.Bundle = append([]byte(header+tip+" HEAD\n\n"), pack...)
	}
	return h, nil
}
