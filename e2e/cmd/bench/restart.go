package main

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ambassy/ambassy/e2e/internal/harness"
	"github.com/ambassy/ambassy/e2e/internal/probe"
)

func startWithStored() benchmark {
	return benchmark{
		name: "start-stored", warmUps: 1,
		measures: []measure{
			{label: "acpbridge with stored tasks against none: start to ready", unit: " ms", atMost: 1.5},
			{label: "The same: resident memory soon after", unit: " MiB", atMost: 1.5},
		},
		setUp: func(s *setup) (ours, other side) {
			full, _ := s.bridgeWithTasks(s.large, s.large, storeRecords...)
			return s.startAgain(full, s.large), s.startAgain(s.acpbridge(), 0)
		},
	}
}

// storeRecords adds what else a turn leaves of each task of storeTasks: its receipt and its transcript.
var storeRecords = []string{
	`INSERT INTO receipts (task, message_id, owner, digest) SELECT seq, seq, owner, hex(randomblob(32)) FROM tasks`,
	`INSERT INTO transcripts (id, owner, context_id, last_seq, version, bytes, dropped, cost)
		SELECT seq, owner, context_id, 4, 4, 1000, 0, '{"turns":1}' FROM tasks`,
	`INSERT INTO entries (transcript, seq, version, open, kind, task_id, body)
		SELECT t.seq, e.key + 1, e.key + 1, 0, e.value, t.id, json_object('taskId', t.id, 'kind', e.value, 'text', 'It was a race between the writer and the reader.')
		FROM tasks t CROSS JOIN json_each('["prompt","answer","cost","ending"]') e`,
	`UPDATE tasks SET untranscribed = 0`,
}

// startAgain gives the side that starts a bridge on the folder that it left when it was stopped.
func (s *setup) startAgain(bridge *harness.Service, tasks int) side {
	bridge.Stop()
	return func(ctx context.Context) ([]float64, error) {
		began := time.Now()
		bridge.Restart()
		defer bridge.Stop()
		bridge.AwaitReady()
		took := time.Since(began)
		time.Sleep(2 * s.spell) // for what a start does in the background
		memory, err := probe.Resident(ctx, bridge)
		if err == nil {
			err = s.logIn(bridge).get(ctx, "/", new(bytes.Buffer), fmt.Sprintf(`data-total="%d"`, tasks))
		}
		return []float64{milliseconds(took), float64(memory) / humanize.MiByte}, err
	}
}
