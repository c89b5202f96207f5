package postgres

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// Each commit names the groups of conversations that it has changed, with a random version. PostgreSQL tells
// every listener of commits in the same order, so the last version is the same at all replicas. One that
// begins to listen announces a change of everything, which brings it level with the rest.

// changeKind begins a topic that goes on with 3 hexadecimal digits of a group, or "all", and 13 of a version.
const changeKind = 'f'

func groupOf(key []byte) int { return int(binary.BigEndian.Uint16(key) >> 6) }

func changeTopic(key []byte) topic {
	return topic(fmt.Sprintf("%c%03x%013x", changeKind, groupOf(key), newVersion()))
}

// GroupOf returns the group under which a conversation's changes are announced.
func (db *DB) GroupOf(ref domain.Ref) int { return groupOf(keyOf(ref)) }

// OnChange has changed told of each change that a read would now show, at whichever replica. It must
// not block. The group is negative for a change that may be in any conversation.
func (db *DB) OnChange(changed func(group int, version uint64)) {
	db.wakes.mu.Lock()
	defer db.wakes.mu.Unlock()
	db.wakes.changed = changed
}

// Announce tells every replica that anything may have changed. After an outage that happens anyway.
func (db *DB) Announce() {
	if db.prepared.Load() { // or else the start would wait for an outage once more
		_ = db.exec(context.Background(), announcement(), pgx.QueryExecModeExec)
	}
}

// announcement does what the schema's announce_change does, and needs no schema.
func announcement() string {
	return fmt.Sprintf("NOTIFY %s, '%call%013x'", channel, changeKind, newVersion())
}

func newVersion() uint64 { return rand.Uint64() >> 12 }

// tellChange has the lock.
func (w *wakes) tellChange(name topic) {
	if w.changed == nil || len(name) < 5 || name[0] != changeKind {
		return
	}
	group, err := strconv.ParseInt(string(name[1:4]), 16, 0)
	if err != nil {
		group = -1
	}
	version, _ := strconv.ParseUint(string(name[4:]), 16, 64) // zero is a version too
	w.changed(int(group), version)
}
