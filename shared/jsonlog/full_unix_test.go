//go:build unix

package jsonlog_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/ambassy/ambassy/shared/jsonlog"
)

// A limit on the size of files stands in for a disk that fills up mid-record.
func TestRecordThatDoesNotFitLeavesNoPart(t *testing.T) {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: limit.Max}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit) })

	reports := 0
	log := open(t, jsonlog.Options{Report: func(error) { reports++ }})
	calls := log.Channel("calls")
	count(log, "calls", 0, 1)
	calls.Info().Str("text", strings.Repeat("x", 2<<20)).Msg("big")
	read(t, log, "calls")
	count(log, "calls", 1, 2)
	if _, records := read(t, log, "calls"); reports != 1 || len(records) != 2 {
		t.Errorf("%d reports, records %+v", reports, records)
	}
}
