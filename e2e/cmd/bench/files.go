package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/shared/patches"
)

// filesAgainstFewer has one turn on a work tree, and one on a work tree a tenth as large.
func filesAgainstFewer() benchmark {
	return benchmark{
		name: "files",
		measures: []measure{
			{label: "Ten times the files in a repository: first text, with no spare", unit: " ms", atMost: 11},
			{label: "The same: the patch", unit: " ms", atMost: 11},
			{label: "The same: acpbridge's peak memory", unit: " MiB", atMost: 11},
			{label: "The same: the peak of its git processes together", unit: " MiB", atMost: 11},
		},
		setUp: func(s *setup) (ours, other side) { return s.workOn(s.files), s.workOn(max(s.files/10, editedFiles)) },
	}
}

// workOn gives each sample a bridge of its own, so that nothing is made ahead of the message.
func (s *setup) workOn(files int) side {
	repository := s.repositoryToEdit(files)
	harness.Check(s, os.WriteFile(filepath.Join(repository, "untracked.go"), []byte("package uncommitted\n"), 0o600))
	return func(ctx context.Context) ([]float64, error) {
		bridge := s.acpbridge(harness.Env{"ACP_WARM": "0", "ACP_REPOS": repository})
		defer bridge.Stop()
		stop := watchGit(ctx, bridge)
		text, patch, err := editTurn(ctx, bridge, files, 0, patches.Changes, harness.WithOptions(harness.Options{"repo": repository}))
		git := stop()
		if err != nil {
			return nil, err
		}
		own, err := peakResident(bridge)
		return []float64{text, patch, own, git}, err
	}
}

// watchGit adds up the resident memory of a bridge's git processes fifty times a second. stop gives the highest sum, in MiB.
func watchGit(ctx context.Context, bridge *harness.Service) (stop func() float64) {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	var peak float64
	watching.Go(func() {
		for tick := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-tick {
			var sum float64
			for _, pid := range bridge.Descendants() {
				status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // it may have ended
				if _, line, _ := strings.Cut(string(status), "VmRSS:"); strings.HasPrefix(string(status), "Name:\tgit\n") {
					var kibibytes float64
					_, _ = fmt.Sscan(line, &kibibytes)
					sum += kibibytes / 1024
				}
			}
			peak = max(peak, sum)
		}
	})
	return func() float64 {
		cancel()
		watching.Wait()
		return peak
	}
}
