package jsonlog_test

import (
	"os"
	"testing"

	"github.com/ambassy/ambassy/shared/jsonlog"
)

func TestBatchIsWrittenAtItsEnd(t *testing.T) {
	log := open(t, jsonlog.Options{})
	log.Batch("calls", func() {
		count(log, "calls", 0, 3)
		if _, records := read(t, log, "calls"); len(records) > 0 {
			t.Errorf("%d records were written alone", len(records))
		}
	})
	if _, records := read(t, log, "calls"); len(records) != 3 {
		t.Errorf("%d records after the batch", len(records))
	}
}

func TestBatchRotatesBetweenItsRecords(t *testing.T) {
	const maxBytes, total = 1000, 50
	log := open(t, jsonlog.Options{MaxBytes: maxBytes, MaxFiles: total})
	log.Batch("calls", func() { count(log, "calls", 0, total) })
	files, records := read(t, log, "calls")
	for _, file := range files {
		if info, err := os.Stat(file); err != nil || info.Size() > maxBytes {
			t.Errorf("%s is too large, or gone: %v", file, err)
		}
	}
	for i := range total {
		if len(records) != total || records[i].N != i {
			t.Fatalf("records %+v", records)
		}
	}
}
