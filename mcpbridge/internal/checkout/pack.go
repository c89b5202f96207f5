package checkout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/ambassy/ambassy/shared/unpushed"
)

// A remote-tracking branch is only what the server had at the last fetch. Since then the branch may have been
// squashed and deleted, or pushed over. So the pack relies on as little as is cheap.
const (
	marginCommits = 20
	cheapBytes    = 512 << 10
)

// pack sets the checkout's bases and its pack.
func (s *scratch) pack(ctx context.Context, c *unpushed.Checkout, remote string, limit int64) error {
	tips := strings.Fields(strings.Join([]string{c.Head, c.Operation["MERGE_HEAD"], c.Operation["CHERRY_PICK_HEAD"], c.Operation["REVERT_HEAD"]}, " "))
	pushed, err := s.bases(ctx, tips, "--remotes="+remote)
	if err != nil {
		return err
	}
	if c.Pack, err = s.packBeyond(ctx, pushed, tips, c.Trees(), limit); err != nil {
		return err
	}
	c.Bases = pushed
	for _, older := range s.saferBases(ctx, tips, remote, pushed) {
		if pack, err := s.packBeyond(ctx, older, tips, c.Trees(), min(limit, int64(len(c.Pack))+cheapBytes)); err == nil {
			c.Bases, c.Pack = older, pack
			break
		}
	}
	return context.Cause(ctx)
}

// saferBases lists bases that the server is likelier to have still, the likeliest first: some commits before
// the work left the default branch, and then that point itself.
func (s *scratch) saferBases(ctx context.Context, tips []string, remote string, pushed []string) (choices [][]string) {
	prefix := "refs/remotes/" + remote + "/"
	fork, _ := s.bases(ctx, tips, "--ignore-missing", prefix+"HEAD", prefix+"main", prefix+"master")
	if len(fork) == 0 {
		fork = pushed
	}
	if len(fork) == 0 {
		return nil
	}
	line, _ := s.git.Run(ctx, "rev-list", "--first-parent", fmt.Sprint("--max-count=", marginCommits+1), fork[0], "--")
	if ids := strings.Fields(line); len(ids) > 1 {
		// The last is for a margin with a large file in it.
		for _, id := range slices.Compact([]string{ids[len(ids)-1], ids[min(3, len(ids)-1)]}) {
			if bases, err := s.bases(ctx, tips, id); err == nil {
				choices = append(choices, bases)
			}
		}
	}
	if !slices.Equal(fork, pushed) {
		choices = append(choices, fork)
	}
	return choices
}

// bases returns the commits at which the history of the tips meets that of the revisions, newest first. The
// oldest commits of a shallow clone count too: they came from the server, and have no parents here.
func (s *scratch) bases(ctx context.Context, tips []string, revisions ...string) ([]string, error) {
	if len(tips) == 0 {
		return nil, nil
	}
	var shallow strings.Builder
	for id := range strings.FieldsSeq(readText(s.commonDir, "shallow")) {
		shallow.WriteString("^" + id + "\n")
	}
	listing, err := s.git.Reading(shallow.String()).Run(ctx, slices.Concat([]string{"rev-list", "--boundary", "--stdin"}, tips, []string{"--not"}, revisions, []string{"--"})...)
	commits := strings.Fields(listing)
	bases := slices.DeleteFunc(slices.Clone(tips), func(id string) bool { return slices.Contains(commits, id) })
	for _, commit := range commits {
		if id, isBoundary := strings.CutPrefix(commit, "-"); isBoundary {
			bases = append(bases, id)
		}
	}
	if err != nil || len(bases) == 0 {
		return nil, err
	}
	listing, err = s.git.Reading(strings.Join(bases, "\n")+"\n").Run(ctx, "rev-list", "--no-walk=sorted", "--stdin")
	return strings.Fields(listing), err
}

func (s *scratch) packBeyond(ctx context.Context, bases, tips, trees []string, limit int64) ([]byte, error) {
	revisions := strings.Join(slices.Concat(tips, trees, []string{"--not"}, bases), "\n") + "\n"
	g := s.git.Reading(revisions)
	g.Limit = limit
	// With --shallow git leaves out the files of every base, and not only of one that is a parent. With one
	// thread the same work gives the same bytes, so a message that is sent again is the same message.
	pack, err := g.Run(ctx, "pack-objects", "--quiet", "--stdout", "--revs", "--thin", "--shallow", "--no-sparse", "--no-use-bitmap-index", "--delta-base-offset", "--threads=1")
	return []byte(pack), err
}

func (s *scratch) tooLarge(remote string, limit int64) error {
	text := fmt.Sprintf("the work that the remote %s lacks is too large to send; the agent takes %s. Push it, and ask again", remote, humanize.IBytes(uint64(limit)))
	if s.largestBytes > limit/10 {
		text += fmt.Sprintf(", or have git ignore large files such as %q (%s)", s.largest, humanize.IBytes(uint64(s.largestBytes)))
	}
	return errors.New(text)
}
