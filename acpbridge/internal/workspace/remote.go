package workspace

// This file deals with repositories that a caller names by URL.

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
	"github.com/ambassy/ambassy/acpbridge/internal/workspace/git"
	"github.com/ambassy/ambassy/shared/giturl"
	"github.com/ambassy/ambassy/shared/unpushed"
)

// behindTimeout keeps a slow server from holding up the end of a turn.
const behindTimeout = 10 * time.Second

// Cache holds the fetched repositories of all agents.
type Cache = git.Cache

// Refusal is an error that lies with one of the caller's options.
type Refusal struct{ Option, Reason string }

func (r Refusal) Error() string { return r.Option + ": " + r.Reason }

func refuse(option, format string, args ...any) error {
	return Refusal{option, fmt.Sprintf(format, args...)}
}

// ChooseURL is [Manager.Choose] for a URL, with the caller's checkout of it or nil. It fetches nothing. Its error is a [Refusal].
func (m *Manager) ChooseURL(repo, ref string, checkout *unpushed.Checkout) (source domain.Source, err error) {
	source = domain.Source{Kind: domain.Clone, Ref: ref}
	if checkout != nil {
		source.Sent, source.Checkout, source.Folder = true, checkout, checkout.Folder
	}
	source.URL, err = m.allowedURL(repo)
	return source, err
}

// allowedURL returns a caller's URL in the operator's form.
func (m *Manager) allowedURL(repo string) (string, error) {
	named, err := giturl.Parse(repo)
	if err != nil {
		return "", refuse("repo", "the URL cannot be used: %v", err)
	}
	prefixes := giturl.Prefixes(m.cfg.Repos)
	allowed, found := giturl.Match(prefixes, named)
	switch {
	case len(prefixes) == 0:
		return "", refuse("repo", "this bridge fetches no repository; its operator can add URL prefixes to ACP_REPOS")
	case !found:
		return "", refuse("repo", "%.200s is under none of the URLs that ACP_REPOS allows: %v", named, prefixes)
	}
	return allowed.String(), nil
}

// Fetch gets from the server what a clone of the source needs. A [Refusal] says why none can be made.
func (m *Manager) Fetch(ctx context.Context, source domain.Source) error {
	mirror, err := m.openMirror(ctx, source, true)
	if err == nil {
		mirror.Close()
	}
	return err
}

// openMirror returns a mirror that has the source's starting point. With fresh, a branch or a tag is as the server has it now.
func (m *Manager) openMirror(ctx context.Context, source domain.Source, fresh bool) (_ *git.Mirror, err error) {
	if err := m.checkSent(source); err != nil {
		return nil, err
	}
	mirror, err := m.cfg.Cache.Open(ctx, source.URL)
	if err != nil {
		return nil, err
	}
	isCommit := len(source.Ref) >= 40 && strings.Trim(source.Ref, "0123456789abcdef") == ""
	if mirror.Fetched() && (source.Sent || isCommit || !fresh) && checkStart(ctx, mirror, source) == nil {
		return mirror, nil
	}
	if err = mirror.Fetch(ctx); err == nil {
		err = checkStart(ctx, mirror, source)
	} else if cause, ok := errors.AsType[git.FetchError](err); ok {
		err = refuse("repo", "%s could not be fetched: %v", source.URL, cause)
	}
	if err != nil {
		mirror.Close()
		return nil, err
	}
	return mirror, nil
}

func (m *Manager) checkSent(source domain.Source) error {
	switch c := source.Checkout; {
	case !source.Sent:
	case c == nil:
		return refuse("repo", "the bridge cannot read your machine, and this message does not bring your checkout of %s; send it again with --here, or with the checkout's path in repo", source.URL)
	case int64(len(c.Pack)) > m.cfg.MaxCheckoutBytes:
		return refuse("repo", "the work that the server lacks is over %s; push it", humanize.IBytes(uint64(m.cfg.MaxCheckoutBytes)))
	case (source.Ref == "") != (c.Index != ""):
		return refuse("ref", "a checkout has uncommitted work exactly if the conversation has no ref, and this conversation's ref is %q", source.Ref)
	}
	return nil
}

// checkStart says what a mirror lacks for a source.
func checkStart(ctx context.Context, mirror *git.Mirror, source domain.Source) error {
	if source.Sent {
		if bases := source.Checkout.Bases; len(bases) > 0 && !mirror.Has(ctx, bases...) {
			return refuse("repo", "your work builds on commit %.12s, which no branch or tag of %s has; "+
				"run `git fetch --prune` in your clone, or push your branch, and ask again", bases[0], source.URL)
		}
		return nil
	}
	switch head, err := mirror.Head(ctx, source.Ref); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil && source.Ref != "":
		return refuse("ref", "%.200q is not a branch, a tag or a commit of one in %s", source.Ref, source.URL)
	case err == nil && head.Commit == "" && !mirror.Empty(ctx):
		return refuse("repo", "%s has no default branch; name one in ref", source.URL)
	default:
		return err
	}
}

// readRemote is readOrigin for a source with a URL.
func (w *Workspace) readRemote(ctx context.Context, source domain.Source, fresh bool) (origin *git.Origin, err error) {
	mirror, err := w.manager.openMirror(ctx, source, fresh)
	if err != nil {
		return nil, err
	}
	if source.Sent {
		origin, err = mirror.Receive(ctx, w.home, source.Checkout)
	} else {
		origin, err = mirror.Read(ctx, w.home, source.Ref)
	}
	if err != nil {
		mirror.Close()
	}
	if fault, ok := errors.AsType[git.CheckoutError](err); ok {
		err = refuse("repo", "the checkout that came with the message cannot be used: %v", fault)
	}
	return origin, err
}

// readNewer looks at the repository as it is now. For a caller's own checkout, that is the one in the latest message.
func (w *Workspace) readNewer(ctx context.Context, checkout *unpushed.Checkout) (*git.Origin, error) {
	source := w.Source
	switch source.Checkout = checkout; {
	case source.URL == "":
		return w.readOrigin(ctx, source.Ref, source.WorkTree)
	case checkout != nil && !source.Sent:
		return nil, fmt.Errorf("this conversation began with what the server has, and cannot take in a checkout of yours, so %w. Push, and update without naming the checkout", ErrNotUpdated)
	}
	return w.readRemote(ctx, source, true)
}

// PruneCache removes the fetched repositories that were last used before cutoff, and counts them.
func (m *Manager) PruneCache(cutoff time.Time, dryRun bool) (int, error) {
	if m.cfg.Cache.Dir == "" {
		return 0, nil
	}
	return m.cfg.Cache.Prune(cutoff, dryRun)
}
