package tasks

import (
	"testing"

	"github.com/ambassy/ambassy/shared/a2aserver/internal/stream"
)

// The tests of package a2aserver hold this package to its contract. No caller can see this.
func TestStreamsWhoseReadersLeftDoNotPileUp(t *testing.T) {
	var quiet task
	for range 5 {
		s := stream.New()
		quiet.addStream(s)
		s.Leave()
	}
	if len(quiet.streams) != 1 {
		t.Errorf("the task holds %d streams", len(quiet.streams))
	}
}
