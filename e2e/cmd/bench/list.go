package main

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	_ "modernc.org/sqlite" // for storeTasks

	"github.com/ambassy/ambassy/e2e/internal/harness"
)

// listOfShort has a conversation for each task.
func listOfShort() benchmark {
	return listAgainstFewer("list", "one to a conversation", func(tasks int) int { return tasks })
}

// listOfLong has the same few conversations on both sides.
func listOfLong() benchmark {
	return listAgainstFewer("list-long", "in 100 conversations", func(tasks int) int { return min(tasks, 100) })
}

func listAgainstFewer(name, shape string, conversations func(tasks int) int) benchmark {
	return benchmark{
		name: name, warmUps: 1,
		measures: []measure{
			{label: "The console's list with 100 times the tasks, " + shape + ": p50", unit: " ms", atMost: 1.5},
			{label: "The same, by repository", unit: " ms", atMost: 1.5},
			{label: "The same, by repository, caller and state", unit: " ms", atMost: 1.5},
			{label: "The same, with a search that one task matches", unit: " ms", atMost: 1.5},
			{label: "The same, with a search that every task matches", unit: " ms", atMost: 100},
		},
		setUp: func(s *setup) (ours, other side) {
			return s.readList(s.large, conversations(s.large)), s.readList(s.large/100, conversations(s.large/100))
		},
	}
}

// storedTask describes task n, as storeTasks makes it.
type storedTask struct{ n, conversation int }

func (t storedTask) repo() int    { return t.conversation % 5 }
func (t storedTask) caller() int  { return t.conversation % 2 }
func (t storedTask) failed() bool { return t.conversation%7 == 0 }
func (t storedTask) word() string { return fmt.Sprintf("%08x", uint32(t.n)*2654435761) }

// storeTasks writes ?1 tasks in ?2 conversations, ending at the time ?3. Real turns would take half an hour.
var storeTasks = []string{
	`WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?1)
	INSERT INTO tasks (seq, id, owner, context_id, state, updated, status)
		SELECT n, printf('0190a000-%04x-7000-8000-%s', n % 65536, lower(hex(randomblob(6)))), 'caller-' || (n % ?2 % 2), 'talk-' || (n % ?2), state,
			?3 - ?1 + n, json_object('state', state)
		FROM (SELECT n, iif(n % ?2 % 7 = 0, 'TASK_STATE_FAILED', 'TASK_STATE_COMPLETED') AS state FROM numbers)`,
	`INSERT INTO pieces (task, kind, body)
		SELECT seq, 1, printf('{"messageId":"%d","role":"ROLE_USER","parts":[{"text":"Make the flaky test %08x pass"}]}', seq, seq * 2654435761 % 4294967296) FROM tasks
		UNION ALL
		SELECT seq, 2, '{"artifactId":"acp-answer","parts":[{"text":"It was a race between the writer and the reader."}]}' FROM tasks`,
	`INSERT INTO conversations (owner, context_id, spec, workspace, session_id, budget, created, last_used, measured)
		SELECT owner, context_id, printf('{"agent":"custom","source":{"kind":"clone","path":"/src/repo-%d"}}', seq % ?2 % 5),
			context_id, '', '{"turns":1,"costUsd":0.25}', updated, updated, ?3 + 1 FROM tasks WHERE seq <= ?2`,
}

// bridgeWithTasks runs storeTasks and more on a new bridge's database, and returns once its list has them all.
func (s *setup) bridgeWithTasks(tasks, conversations int, more ...string) (*harness.Service, console) {
	bridge := s.acpbridge()
	bridge.Stop()
	db, err := sql.Open("sqlite", filepath.Join(bridge.Env["STATE_DIR"], "acpbridge", "custom", "acpbridge.db"))
	harness.Check(s, err)
	now := time.Now().UnixMilli()
	for _, statement := range slices.Concat(storeTasks, more) {
		_, failure := db.ExecContext(s.Context(), statement, tasks, conversations, now)
		err = errors.Join(err, failure)
	}
	harness.Check(s, errors.Join(err, db.Close()))
	bridge.Restart()
	bridge.AwaitReady()
	c := s.logIn(bridge)
	harness.Check(s, c.awaitListed(s.Context()))
	return bridge, c
}

// readList gives the side that opens the list of such a bridge.
func (s *setup) readList(tasks, conversations int) side {
	_, c := s.bridgeWithTasks(tasks, conversations)
	read := func(query string, matches func(storedTask) bool) operation {
		var want []string // the last used first
		seen := map[int]bool{}
		for n := tasks; n > 0; n-- {
			if task := (storedTask{n, n % conversations}); !seen[task.conversation] && matches(task) {
				seen[task.conversation], want = true, append(want, fmt.Sprint("talk-", task.conversation))
			}
		}
		return c.readRows("/?"+query, want)
	}
	wanted := storedTask{n: (tasks + 1) / 2}
	reads := []operation{
		read("", func(storedTask) bool { return true }),
		read("repo=/src/repo-1", func(t storedTask) bool { return t.repo() == 1 }),
		read("repo=/src/repo-1&caller=caller-1&state=completed", func(t storedTask) bool { return t.repo() == 1 && t.caller() == 1 && !t.failed() }),
		read("q="+wanted.word(), func(t storedTask) bool { return t.n == wanted.n }),
		read("q=flaky", func(storedTask) bool { return true }),
	}
	return s.medians(reads)
}

var rowLink = regexp.MustCompile(`class="row-title" href="[^"]*context=([^"&]+)`)

// readRows opens a list, and requires its total and the order of its first page to fit these context ids.
func (c console) readRows(path string, want []string) operation {
	return func(ctx context.Context, _, _ int, page *bytes.Buffer) error {
		err := c.get(ctx, path, page, fmt.Sprintf(`data-total="%d"`, len(want)))
		var got []string
		for _, match := range rowLink.FindAllSubmatch(page.Bytes(), -1) {
			got = append(got, string(match[1]))
		}
		if first := want[:min(len(want), pageSize)]; err == nil && !slices.Equal(got, first) {
			err = fmt.Errorf("%s lists %v, not %v", path, got, first)
		}
		return err
	}
}
