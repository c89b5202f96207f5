// Package checkout sends the owner's clone to an agent on another machine: as the URL of one of its remotes, and
// what that server lacks.
//
// The clone is only read. No program that its configuration names is run, and no server is contacted.
package checkout

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ambassy/ambassy/shared/giturl"
	"github.com/ambassy/ambassy/shared/options"
	"github.com/ambassy/ambassy/shared/sandbox"
	"github.com/ambassy/ambassy/shared/unpushed"
)

// Sender sends checkouts to one conversation.
type Sender struct {
	Offer options.Offer // the agent's
	URL   string        // the conversation's, if it is known to have one
	// Private are files and folders whose uncommitted state is never sent.
	Private []string
}

// Address returns the options as they are to go to the agent. A path in Repo stays if the agent can read it, or
// if it is nothing of this machine's. Otherwise it becomes a URL with a checkout, or is refused.
func (s Sender) Address(ctx context.Context, o options.Options) (options.Options, error) {
	folder, offer := localFolder(o.Repo), s.Offer
	elsewhere := offer.Machine != "" && offer.Machine != options.MachineDigest()
	switch {
	case folder == "", len(offer.URLs) == 0 && !elsewhere:
		return o, nil
	case len(offer.URLs) == 0:
		return o, fmt.Errorf("the agent is on another machine or in a container, where %s would be another folder, and it fetches no repository. "+
			"Have the operator add your git server's URL to ACP_REPOS. To work on the agent's own copy, give the name that its card lists", folder)
	}
	r, err := open(ctx, folder)
	if err != nil && offer.Machine == options.MachineDigest() {
		return o, nil // the agent can read a bare repository too
	} else if err != nil {
		return o, err
	}
	if s.URL == "" && isOffered(r.top, offer) && isOffered(r.commonDir, offer) {
		return o, nil
	}
	if home := localFolder("~/"); o.Ref == "" && home != "" && sandbox.Contains(r.top, home) {
		return o, fmt.Errorf("the repository %s holds your home folder, whose untracked files are not to be sent; name another, or a ref", r.top)
	}
	for _, path := range s.Private {
		if inside, err := sandbox.Rel(r.top, path); err == nil && path != "" && inside != "." {
			r.private = append(r.private, filepath.ToSlash(inside))
		}
	}
	c := &unpushed.Checkout{Folder: r.folder}
	if c.Head, c.Branch = r.head(ctx, o.Ref); c.Head == "" && o.Ref != "" {
		c = nil // the server may know it
	}
	remote, err := r.chooseRemote(ctx, giturl.Prefixes(offer.URLs), s.URL, c)
	if err == nil && c != nil {
		err = r.fill(ctx, c, remote, o.Ref == "", offer.MaxCheckoutBytes)
	}
	o.Repo, o.Checkout = remote.url, c
	return o, err
}

// localFolder returns the folder of this machine that a repo names, free of symlinks, or "".
func localFolder(repo string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(repo, "~/") {
		repo = home + repo[1:]
	}
	path, err := filepath.EvalSymlinks(repo)
	if err != nil || !filepath.IsAbs(repo) {
		return ""
	}
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return filepath.Dir(path)
	}
	return path
}

// isOffered reports whether the agent is on this machine, and lets a caller name the path.
func isOffered(path string, offer options.Offer) bool {
	for ; !slices.Contains(offer.Folders, options.FolderDigest(path)); path = filepath.Dir(path) {
		if path == filepath.Dir(path) {
			return false
		}
	}
	return true
}

// remote is one of the clone's that the agent may fetch.
type remote struct {
	name string
	url  string // in the agent's form, so with no credential of the owner's
}

// chooseRemote takes, of the remotes that the agent may fetch, the one that lacks the fewest commits of c, which may be nil.
func (r *repository) chooseRemote(ctx context.Context, prefixes []giturl.URL, earlierURL string, c *unpushed.Checkout) (best remote, err error) {
	listing, err := r.git.Line(ctx, "remote")
	if err != nil {
		return best, err
	}
	names := strings.Fields(listing)
	if at := slices.Index(names, "origin"); at > 0 { // it wins a tie
		names[0], names[at] = names[at], names[0]
	}
	var others []string
	var fewest int
	for _, name := range names {
		rewritten, _ := r.git.Line(ctx, "remote", "get-url", "--", name) // by insteadOf
		for _, url := range giturl.Prefixes([]string{rewritten, r.config["remote."+name+".url"]}) {
			allowed, found := giturl.Match(prefixes, url)
			if !found {
				others = append(others, url.String())
				continue
			}
			candidate, lacks := remote{name, allowed.String()}, 0
			if candidate.url == earlierURL {
				return candidate, nil
			}
			if c != nil && c.Head != "" && len(names) > 1 {
				commits, _ := r.git.Run(ctx, "rev-list", c.Head, "--not", "--remotes="+name, "--")
				lacks = strings.Count(commits, "\n")
			}
			if best.name == "" || lacks < fewest {
				best, fewest = candidate, lacks
			}
			break
		}
	}
	if best.name != "" {
		return best, nil
	}
	has := "it has no remote with a URL"
	if others != nil {
		has = "its remotes are " + strings.Join(slices.Compact(others), ", ")
	}
	return best, errors.Join(context.Cause(ctx), fmt.Errorf("the agent can neither read %s nor fetch it: %s, and the agent fetches only from %.500s. "+
		"Push it there and add that remote, or have the operator add it to ACP_REPOS", r.top, has, strings.Trim(fmt.Sprint(prefixes), "[]")))
}
