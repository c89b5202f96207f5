package git

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const lockPoll = 20 * time.Millisecond

// Cache holds the repositories that the bridge has fetched. Any number of goroutines and processes may share one:
//
//	lock          shared by all who use a mirror; Prune takes it alone
//	<hash>/       one for each URL; its time is that of the last use
//	<hash>/lock   held during a fetch
//	<hash>/git/   a bare repository with the server's branches and tags, and no URL or credential
//	<hash>/whole  there once the first fetch has ended
//	<hash>.old/   one that is being removed
type Cache struct {
	Dir     string
	Environ []string // the operator's, in which git finds its credentials
}

// Mirror is one repository of a [Cache]. It may not have been fetched yet.
type Mirror struct {
	*Repository
	url, dir string
	environ  []string
	inUse    *flock.Flock
}

// Open keeps a repository from being pruned until Close.
func (c Cache) Open(ctx context.Context, url string) (*Mirror, error) {
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return nil, err
	}
	dir := filepath.Join(c.Dir, fmt.Sprintf("%.16x", sha256.Sum256([]byte(url))))
	bare := filepath.Join(dir, "git")
	m := &Mirror{&Repository{Top: bare, bare: true, gitDir: bare, commonDir: bare}, url, dir, c.Environ, c.lock()}
	if _, err := m.inUse.TryRLockContext(ctx, lockPoll); err != nil {
		return nil, err
	}
	_ = os.Chtimes(dir, time.Now(), time.Now()) // unless it is yet to be made
	return m, nil
}

func (c Cache) lock() *flock.Flock { return flock.New(filepath.Join(c.Dir, "lock")) }

// Close lets go of the mirror.
func (m *Mirror) Close() { _ = m.inUse.Close() }

// Fetched reports whether a fetch has ever ended well.
func (m *Mirror) Fetched() bool { return exists(filepath.Join(m.dir, "whole")) }

// Empty reports whether the mirror has no branch or tag.
func (m *Mirror) Empty(ctx context.Context) bool {
	first, err := m.query(ctx, "for-each-ref", "--count=1")
	return first == "" && err == nil
}

// Has reports whether each of the commits, given by its full id, is on a branch or a tag.
func (m *Mirror) Has(ctx context.Context, commits ...string) bool {
	args := []string{"rev-list", "-1"}
	for _, id := range commits {
		args = append(args, id+"^{commit}")
	}
	stray, err := m.query(ctx, append(args, "--not", "--all", "--")...)
	return m.Fetched() && err == nil && stray == ""
}

// Read is [Repository.Read] for a ref, or for the default branch. Closing the result closes the mirror.
func (m *Mirror) Read(ctx context.Context, temp, ref string) (*Origin, error) {
	o, err := m.Repository.Read(ctx, withoutSubmodules(Selection{Ref: ref, Temp: temp}))
	if err == nil {
		o.release = m.Close
	}
	return o, err
}

// withoutSubmodules is for a repository that has no checkout of any.
func withoutSubmodules(s Selection) Selection {
	s.Hidden = func(string) bool { return true }
	return s
}

// Prune removes the repositories that were last used before cutoff, and counts them. While any is in use it removes none.
func (c Cache) Prune(cutoff time.Time, dryRun bool) (count int, err error) {
	lock := c.lock()
	if alone, err := lock.TryLock(); errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if !alone {
		return 0, err
	}
	entries, err := os.ReadDir(c.Dir)
	var old []string
	for _, entry := range entries {
		dir := filepath.Join(c.Dir, entry.Name())
		if strings.HasSuffix(dir, ".old") {
			old = append(old, dir)
		} else if info, failure := entry.Info(); failure == nil && info.IsDir() && info.ModTime().Before(cutoff) {
			if count++; !dryRun { // the rename leaves no half of a repository in use
				old, err = append(old, dir+".old"), errors.Join(err, os.RemoveAll(dir+".old"), os.Rename(dir, dir+".old"))
			}
		}
	}
	if err = errors.Join(err, lock.Close()); dryRun {
		return count, err
	}
	for _, dir := range old {
		err = errors.Join(err, os.RemoveAll(dir))
	}
	return count, err
}
