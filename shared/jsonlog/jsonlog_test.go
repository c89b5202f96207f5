package jsonlog_test

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/ambassy/ambassy/shared/jsonlog"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("gopkg.in/natefinch/lumberjack%2ev2.(*Logger).millRun"))
}

type record struct {
	TS          time.Time
	Event, Text string
	N           int
}

// open fails the test on any report, unless the options take them.
func open(t testing.TB, options jsonlog.Options) *jsonlog.Log {
	if options.Dir == "" {
		options.Dir = t.TempDir()
	}
	if options.Service == "" {
		options.Service = "svc"
	}
	if options.Report == nil {
		options.Report = func(err error) { t.Errorf("reported: %v", err) }
	}
	log := jsonlog.Open(options)
	t.Cleanup(func() { _ = log.Close() })
	return log
}

// read returns a channel's files and records, oldest first. Every line must parse.
func read(t *testing.T, log *jsonlog.Log, channel string) (files []string, records []record) {
	t.Helper()
	files, _ = filepath.Glob(filepath.Join(log.Dir(), channel+"-2*.jsonl"))
	files = append(files, filepath.Join(log.Dir(), channel+".jsonl"))
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(data)) {
			var r record
			if err := json.Unmarshal([]byte(line), &r); err != nil || r.TS.IsZero() || !strings.HasSuffix(line, "\n") {
				t.Fatalf("%s: bad line %q: %v", file, line, err)
			}
			records = append(records, r)
		}
	}
	return files, records
}

func count(log *jsonlog.Log, channel string, from, to int) {
	logger := log.Channel(channel)
	for n := from; n < to; n++ {
		logger.Info().Int("n", n).Msg("count")
	}
}

// wantRun fails unless the records count up, with no gap, to just below end.
func wantRun(t *testing.T, records []record, end int) {
	t.Helper()
	for i, r := range records {
		if want := end - len(records) + i; r.N != want {
			t.Fatalf("record %d of %d is number %d, want %d", i, len(records), r.N, want)
		}
	}
}

// The key of zerolog's message is the program's to choose.
func TestRecordsStartWithTheTimeAndNameTheirEventOnce(t *testing.T) {
	defer func(key string) { zerolog.MessageFieldName = key }(zerolog.MessageFieldName)
	for key, want := range map[string]string{
		jsonlog.EventKey: `"level":"warn","text":"a\n\ufffd","event":"task.start"}`,
		"msg":            `"level":"warn","text":"a\n\ufffd","event":"task.start","msg":"task.start"}`,
	} {
		zerolog.MessageFieldName = key
		log := open(t, jsonlog.Options{Level: zerolog.InfoLevel})
		calls := log.Channel("calls")
		calls.Debug().Msg("below the level")
		calls.Warn().Str("text", "a\n\xff").Msg("task.start")
		calls.Log().Send()

		files, _ := read(t, log, "calls")
		data, _ := os.ReadFile(files[0])
		got := regexp.MustCompile(`(?m)^\{"ts":"[-\dT:]{19}\.\d{3}Z",`).ReplaceAllString(string(data), "")
		if want += "\n" + `"event":""}` + "\n"; got != want {
			t.Errorf("with the key %s:\n%s", key, data)
		}
	}
}

func TestFileThatWasEmptiedGetsNoHole(t *testing.T) {
	log := open(t, jsonlog.Options{MaxBytes: 1000})
	calls := log.Channel("calls")
	calls.Info().Str("text", strings.Repeat("x", 1000)).Msg("big")
	count(log, "calls", 0, 1)
	if err := os.Truncate(filepath.Join(log.Dir(), "calls.jsonl"), 0); err != nil {
		t.Fatal(err)
	}
	count(log, "calls", 1, 2)
	if _, records := read(t, log, "calls"); len(records) != 2 || records[1].N != 1 {
		t.Errorf("records: %+v", records)
	}
}

func TestKeepsExactlyMaxFiles(t *testing.T) {
	for _, keep := range []int{1, 2, 5} {
		t.Run(strconv.Itoa(keep), func(t *testing.T) {
			log := open(t, jsonlog.Options{MaxBytes: 300, MaxFiles: keep})
			// The name of one channel starts with that of the other.
			for _, channel := range []string{"calls-old", "calls"} {
				count(log, channel, 0, 60)
			}
			for _, channel := range []string{"calls-old", "calls"} {
				files, records := read(t, log, channel)
				if len(files) != keep || len(records) < keep {
					t.Errorf("%d records in %v", len(records), files)
				}
				wantRun(t, records, 60)
				for _, file := range files {
					info, _ := os.Stat(file)
					if info.Size() > 300 || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
						t.Errorf("%s: %d bytes, mode %v", file, info.Size(), info.Mode())
					}
				}
			}
		})
	}
}

func TestAKeptChannelLosesOnlyFilesThatAreOldEnough(t *testing.T) {
	log := open(t, jsonlog.Options{MaxBytes: 1, MaxFiles: 1})
	log.KeptChannel("kept", time.Hour)
	count(log, "kept", 0, 5)
	files, _ := read(t, log, "kept")
	for _, file := range files[:2] {
		if err := os.Chtimes(file, time.Time{}, time.Now().Add(-2*time.Hour)); err != nil {
			t.Fatal(err)
		}
	}
	count(log, "kept", 5, 6)
	if _, records := read(t, log, "kept"); len(records) != 4 {
		t.Errorf("%d records are left of 6, want 4", len(records))
	}
}

func TestOversizedRecordIsWrittenWhole(t *testing.T) {
	log := open(t, jsonlog.Options{MaxBytes: 200})
	calls, text := log.Channel("calls"), strings.Repeat("x", 2<<20)
	count(log, "calls", 0, 1)
	calls.Info().Int("n", 1).Str("text", text).Msg("big")
	count(log, "calls", 2, 3)
	files, records := read(t, log, "calls")
	if len(files) != 3 || len(records) != 3 || records[1].Text != text {
		t.Errorf("%d records in %v", len(records), files)
	}
}

// Each record rotates its file, so rotations crowd into the same millisecond.
func TestLogsRotatingAtOnceLoseNothing(t *testing.T) {
	const records = 100
	dir := t.TempDir()
	logs := map[string]*jsonlog.Log{}
	var writers sync.WaitGroup
	for _, service := range []string{"a", "b", "a"} {
		log := open(t, jsonlog.Options{Dir: dir, Service: service, MaxBytes: 1, MaxFiles: records})
		logs[filepath.Base(log.Dir())] = log
		writers.Go(func() { count(log, "calls", 0, records) })
	}
	writers.Wait()
	for _, folder := range []string{"a", "a-2", "b"} {
		_, got := read(t, logs[folder], "calls")
		if wantRun(t, got, records); len(got) != records {
			t.Errorf("%s kept %d of %d records", folder, len(got), records)
		}
	}
}

func TestWritersShareAChannel(t *testing.T) {
	log := open(t, jsonlog.Options{MaxBytes: 4000, MaxFiles: 100})
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() { count(log, "calls", 0, 100) })
	}
	writers.Wait()
	if _, records := read(t, log, "calls"); len(records) != 800 {
		t.Errorf("%d records", len(records))
	}
}

func TestRestartCarriesOn(t *testing.T) {
	options := jsonlog.Options{Dir: t.TempDir(), MaxBytes: 300}
	before := open(t, options)
	count(before, "calls", 0, 30)
	late := before.Channel("calls")
	if err := before.Close(); err != nil {
		t.Fatal(err)
	}
	late.Info().Msg("after the folder was given up")
	torn, err := os.OpenFile(filepath.Join(before.Dir(), "calls.jsonl"), os.O_APPEND|os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	_, _ = torn.WriteString(`{"ts":"cut short by a crash` + strings.Repeat(".", 5000))
	_ = torn.Close()

	options.MaxFiles = 2
	after := open(t, options)
	count(after, "calls", 30, 31)
	files, records := read(t, after, "calls")
	if wantRun(t, records, 31); after.Dir() != before.Dir() || len(files) != 2 || len(records) < 3 {
		t.Errorf("%d records in %v", len(records), files)
	}
}

func TestUnusableFolderIsReportedOnce(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	var reports []error
	log := open(t, jsonlog.Options{Dir: file, Report: func(err error) { reports = append(reports, err) }})
	count(log, "calls", 0, 3)
	if len(reports) != 1 || !strings.Contains(reports[0].Error(), "LOG_DIR") || log.Dir() != "" {
		t.Errorf("reports: %v", reports)
	}
}

func TestLoggingResumesAfterAFault(t *testing.T) {
	reports := 0
	var log *jsonlog.Log
	log = open(t, jsonlog.Options{Report: func(error) {
		reports++
		count(log, "calls", 0, 1) // a Report that logs must not deadlock
	}})
	obstacle := filepath.Join(log.Dir(), "calls.jsonl")
	if err := os.Mkdir(obstacle, 0o700); err != nil {
		t.Fatal(err)
	}
	count(log, "calls", 0, 3)
	if err := os.Remove(obstacle); err != nil {
		t.Fatal(err)
	}
	count(log, "calls", 3, 5)
	if _, records := read(t, log, "calls"); reports != 1 || len(records) != 2 {
		t.Errorf("%d reports, records %+v", reports, records)
	}
}

func TestUnencodableValueIsReportedOnce(t *testing.T) {
	for name, add := range map[string]func(*zerolog.Event) *zerolog.Event{
		"a channel": func(e *zerolog.Event) *zerolog.Event { return e.Interface("value", make(chan int)) },
		"NaN":       func(e *zerolog.Event) *zerolog.Event { return e.Interface("value", []float64{math.NaN()}) },
	} {
		t.Run(name, func(t *testing.T) {
			var reports []error
			log := open(t, jsonlog.Options{Report: func(err error) { reports = append(reports, err) }})
			calls := log.Channel("calls")
			for range 3 {
				add(calls.Info()).Msg("tool.call")
			}
			if _, records := read(t, log, "calls"); len(records) != 3 || records[2].Event != "tool.call" {
				t.Errorf("records: %+v", records)
			}
			if len(reports) != 1 || !strings.Contains(reports[0].Error(), "calls.jsonl") {
				t.Errorf("reports: %v", reports)
			}
		})
	}
}

func TestNilLogDiscards(t *testing.T) {
	var log *jsonlog.Log
	if calls := log.Channel("calls"); calls.GetLevel() != zerolog.Disabled || log.Close() != nil {
		t.Error("a nil log is not inert")
	}
}

func BenchmarkRecord(b *testing.B) {
	calls := open(b, jsonlog.Options{}).Channel("calls")
	const id = "0194f3a2-7c1e-7b52-9d40-6a1f0c3e8b77"
	b.ReportAllocs()
	for b.Loop() {
		calls.Info().Str("contextId", id).Str("taskId", id).Str("sessionId", id).Msg("task.start")
	}
}
