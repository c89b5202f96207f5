package limits

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

const mebibyte = 1 << 20

// fill writes a file that no file system can compress.
func fill(t *testing.T, dir, name string, bytes int) {
	t.Helper()
	content := make([]byte, bytes)
	_, _ = rand.Read(content)
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, content, 0o600))
	now := time.Now() // the kernel's own clock for files lags
	must(t, os.Chtimes(path, now, now))
}

func folders(t *testing.T) Target { return Target{Workspace: t.TempDir(), Private: t.TempDir()} }

func TestBothFoldersCountAndAStoppedConversationGoesOn(t *testing.T) {
	target := folders(t)
	d := newDisk(target, 4*mebibyte)
	fill(t, target.Workspace, "a/b/one", 3*mebibyte)
	must(t, os.Link(filepath.Join(target.Workspace, "a/b/one"), filepath.Join(target.Workspace, "same")))
	outside := t.TempDir()
	fill(t, outside, "big", 2*mebibyte)
	must(t, os.Symlink(outside, filepath.Join(target.Workspace, "link")))
	wantCause(t, d.check(t.Context(), true), "")
	fill(t, target.Private, "two", 2*mebibyte)
	wantCause(t, d.check(t.Context(), true), "ACP_MAX_DISK_BYTES (4.0 MiB)")

	d = newDisk(target, 4*mebibyte)
	fill(t, target.Private, "history", 10_000)
	wantCause(t, d.check(t.Context(), true), "")
	must(t, os.Remove(filepath.Join(target.Private, "two")))
	wantCause(t, d.check(t.Context(), true), "")
	fill(t, target.Private, "two", 2*mebibyte) // what was deleted may not come back
	wantCause(t, d.check(t.Context(), true), "ACP_MAX_DISK_BYTES")
}

func TestInTheOperatorsFolderOnlyGrowthCounts(t *testing.T) {
	for shared, cause := range map[bool]string{true: "", false: "ACP_MAX_DISK_BYTES"} {
		target := folders(t)
		target.Shared = shared
		fill(t, target.Workspace, "theirs", 3*mebibyte)
		d := newDisk(target, 2*mebibyte)
		fill(t, target.Workspace, "one", mebibyte) // before the first walk
		wantCause(t, d.check(t.Context(), true), cause)
		fill(t, target.Workspace, "two", mebibyte+100_000)
		wantCause(t, d.check(t.Context(), true), "ACP_MAX_DISK_BYTES")
	}
}

func TestFilesCannotBeHiddenFromTheWalk(t *testing.T) {
	target := folders(t)
	d := newDisk(target, mebibyte)
	fill(t, target.Workspace, "locked/file", 2*mebibyte)
	locked := filepath.Join(target.Workspace, "locked")
	must(t, os.Chmod(locked, 0))
	defer func() { must(t, os.Chmod(locked, 0o700)) }()
	wantCause(t, d.check(t.Context(), true), "ACP_MAX_DISK_BYTES")
	if info, err := os.Stat(locked); err != nil || info.Mode().Perm() != 0 {
		t.Errorf("the folder was left as %v, %v", info, err)
	}

	target = folders(t)
	d = newDisk(target, 2*mebibyte)
	fill(t, target.Workspace, strings.Repeat("d/", maxDepth+1)+"file", 1)
	wantCause(t, d.check(t.Context(), true), "ACP_MAX_DISK_BYTES")
}

func TestANearlyFullDiskStopsOnlyWhoFilledIt(t *testing.T) {
	d := &disk{limit: 32 << 30, least: 5 << 30, free: [2]int64{unknown, 100 * mebibyte}}
	wantCause(t, d.judge(5<<30+500*mebibyte), "")
	wantCause(t, d.judge(6<<30), "nearly full")
}

func TestALargeWorkspaceIsWalkedWhenTheLimitIsInReach(t *testing.T) {
	target := folders(t)
	for i := range smallEntries {
		must(t, os.WriteFile(filepath.Join(target.Workspace, strconv.Itoa(i)), nil, 0o600))
	}
	// No writer on this machine brings such a limit within reach.
	d := newDisk(target, 1<<40)
	wantCause(t, d.check(t.Context(), false), "")
	before := d.used
	d.next = time.Now().Add(time.Hour)
	fill(t, target.Workspace, "new", mebibyte)
	wantCause(t, d.check(t.Context(), false), "")
	wantCause(t, d.check(t.Context(), true), "")
	if d.used != before {
		t.Fatal("the workspace was walked for nothing")
	}
	d.fallen += 1 << 40
	wantCause(t, d.check(t.Context(), false), "")
	if d.used < before+mebibyte {
		t.Error("the workspace was not walked though the free space had gone")
	}
}

func TestTheLastWalkStandsOnlyWhileNothingHasChanged(t *testing.T) {
	target := folders(t)
	fill(t, target.Private, "a/b/file", 1)
	d := newDisk(target, 1<<40)
	stands := func() bool {
		d.fallen, d.risen, d.next = 0, 0, time.Now().Add(time.Hour) // whatever else the machine does
		return d.unchanged()
	}
	defer func(was time.Duration) { settleTime = was }(settleTime)
	settleTime = time.Hour
	wantCause(t, d.check(t.Context(), true), "")
	if stands() {
		t.Fatal("a folder that has just changed is trusted")
	}

	settleTime = 0
	for name, change := range map[string]func(){
		"a file that grew": func() { fill(t, target.Private, "a/b/file", 100_000) },
		"a new file":       func() { fill(t, target.Private, "a/b/new", 1) },
		"a first file":     func() { fill(t, target.Workspace, "new", 1) },
	} {
		time.Sleep(20 * time.Millisecond) // past a tick of the clock for files
		must(t, d.measure(t.Context(), func() {}))
		if !stands() {
			t.Fatalf("before %s, the folders are walked for nothing", name)
		}
		if d.risen = d.slack(); d.unchanged() {
			t.Fatal("room that others have freed can hide a deleted file")
		}
		if change(); stands() {
			t.Errorf("%s is not seen", name)
		}
	}
}
