package launch_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestAgentsReadTheCodeCacheAndOnlyItsMakerWritesIt(t *testing.T) {
	w := confinedWorld(t, "claude")
	w.put("bin/adapter", "#!/usr/bin/env node\n")
	w.put("bin/node", "#!/bin/sh\n"+`[ "$1" = --version ] || { cat; mkdir "$NODE_COMPILE_CACHE"; echo compiled > "$NODE_COMPILE_CACHE/code"; }`)
	w.Command = []string{w.at("bin/adapter")}
	w.must(w.launcher().MakeCodeCache(t.Context(), "", nil))

	// Even in a folder that the operator has opened.
	w.Write = []string{w.at("state/compiled")}
	box := w.scratch()
	w.try(box, "/", map[string]bool{
		`grep compiled "$NODE_COMPILE_CACHE/code"`:              true,
		`echo planted > "$NODE_COMPILE_CACHE/code"`:             false,
		`touch "$NODE_COMPILE_CACHE/more"`:                      false,
		`mv "$NODE_COMPILE_CACHE" "$NODE_COMPILE_CACHE.before"`: false,
	})
	w.must(box.Close())

	w.Write = nil
	before, _ := filepath.Glob(w.at("state/compiled/claude/*"))
	w.must(os.Chtimes(w.at("bin/adapter"), time.Time{}, time.Unix(1, 0)))
	w.must(w.launcher().MakeCodeCache(t.Context(), "", nil))
	if after, _ := filepath.Glob(w.at("state/compiled/claude/*")); len(before) != 1 || len(after) != 1 || after[0] == before[0] {
		t.Errorf("another adapter changed the caches from %v to %v", before, after)
	}
}
