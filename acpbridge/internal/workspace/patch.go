package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// collectPatches also returns the state to record, or nil if last still holds.
func (w *Workspace) collectPatches(ctx context.Context, root *os.Root, last *reported) (Output, *reported, error) {
	if w.ledger == nil {
		l, err := openLedger(ctx, filepath.Join(w.home, ledgerName), w.record.Base)
		if err != nil {
			return Output{}, nil, err
		}
		w.ledger = l
	}
	firstTurn, before := last.Tree == "", last.Files
	if firstTurn {
		before = w.ledger.base
	}
	now, err := w.scanClone(ctx, root, before)
	if err != nil {
		return Output{}, nil, err
	}
	if changed, deleted := now.since(before); len(changed)+len(deleted) == 0 {
		last.Files = now
		if firstTurn {
			return Output{}, &reported{Files: now, Tree: w.record.Base}, nil
		}
		return Output{}, nil, nil
	}

	tree, omitted, err := w.ledger.writeTree(ctx, root, now, w.manager.limits)
	if err != nil {
		return Output{}, nil, err
	}
	var out Output
	if omitted.count > 0 {
		out.Notice = fmt.Sprintf("The patch is incomplete: it leaves out %s, listed in its data part.", plural(omitted.count, "path"))
	}
	if err := w.addPatch(ctx, &out, "changes.patch", w.record.Base, tree, omitted); err != nil {
		return Output{}, nil, err
	}
	if !firstTurn {
		if err := w.addPatch(ctx, &out, "turn.patch", last.Tree, tree, omitted); err != nil {
			return Output{}, nil, err
		}
	}
	return out, &reported{Files: now, Tree: tree}, nil
}

func (w *Workspace) scanClone(ctx context.Context, root *os.Root, before snapshot) (snapshot, error) {
	filter, err := newIgnoreFilter(w.ledger, root)
	if err != nil {
		return nil, err
	}
	defer filter.close()
	s := scanner{filter: filter, objects: w.ledger.objects, maxFileBytes: w.manager.limits.file, base: w.ledger.base, before: before}
	return s.scan(ctx, root)
}

// addPatch adds an artifact of two parts: the patch, and its summary as data. A patch is never cut short,
// since half of one could apply and look like the whole.
func (w *Workspace) addPatch(ctx context.Context, out *Output, name, from, to string, omitted omissions) error {
	limit := 2 * w.manager.limits.total // a patch holds what was removed as well
	patch, summary, err := w.ledger.diff(ctx, from, to, limit)
	if errors.Is(err, errPatchTooLarge) {
		withheld := fmt.Sprintf("%s is withheld: it is over %d bytes. The operator can raise ACP_MAX_FILE_BYTES, or take the work from the workspace.", name, limit)
		out.Notice = strings.TrimSpace(out.Notice + " " + withheld)
		summary += "; " + withheld
	} else if err != nil {
		return err
	}

	artifact := &a2a.Artifact{ID: a2a.NewArtifactID(), Name: name, Description: cmp.Or(summary, "no changes")}
	switch {
	case len(patch) == 0:
	case utf8.Valid(patch):
		artifact.Parts = append(artifact.Parts, &a2a.Part{Content: a2a.Text(patch), MediaType: patchType})
	default: // JSON would replace the bytes that are not UTF-8
		artifact.Parts = append(artifact.Parts, &a2a.Part{Content: a2a.Raw(patch), MediaType: patchType, Filename: name})
	}
	data := map[string]any{"summary": artifact.Description, "baseCommit": w.record.Base}
	omitted.addTo(data)
	artifact.Parts = append(artifact.Parts, dataPart(data))
	out.Artifacts = append(out.Artifacts, artifact)
	return nil
}
