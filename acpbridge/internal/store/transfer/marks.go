package transfer

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/ambassy/ambassy/acpbridge/internal/domain"
)

// Marks sum up a context as a set of hashes. Work adds marks and pruning only removes some, so
// comparing two sets needs no clock. An odd mark is a random name, which no other conversation has.
// An even mark is the state of what has that name.
type Marks map[int64]bool

// AddTask marks a task.
func (m Marks) AddTask(id, state string, updated int64) {
	m[hash("task", id)|1], m[hash("task", id, state, updated)&^1] = true, true
}

// AddRecord marks a conversation's record.
func (m Marks) AddRecord(workspace, sessionID string, lastUsed int64) {
	m[hash("record", workspace)|1], m[hash("record", workspace, sessionID, lastUsed)&^1] = true, true
}

// AddPushConfig marks a push config.
func (m Marks) AddPushConfig(task, config string) { m[hash("push", task, config)&^1] = true }

// hash must never change, since databases keep its results.
func hash(fields ...any) int64 {
	sum := sha256.Sum256(fmt.Appendln(nil, fields...))
	return int64(binary.BigEndian.Uint64(sum[:]))
}

func (m Marks) within(other Marks) bool {
	for mark := range m {
		if !other[mark] {
			return false
		}
	}
	return true
}

// namesIn returns the names that both have.
func (m Marks) namesIn(other Marks) Marks {
	names := Marks{}
	for mark := range m {
		if mark&1 == 1 && other[mark] {
			names[mark] = true
		}
	}
	return names
}

// A Standing is what the target knows under a context's key.
type Standing struct {
	Imported     Marks  // by all runs so far
	Installation string // of the latest run that copied it
	Present      Marks
	Held         bool // by a replica
	Save         domain.Save
}

// An Outcome is what a run does with a context.
type Outcome int

// The outcomes. From Clash on, the source has work that the target does not get.
const (
	Copied      Outcome = iota
	Updated             // it has gone on in the source alone, and is copied again
	BroughtBack         // the same, with parts that the target had pruned
	Unchanged           // the source has nothing new
	Pruned              // the same, and what the target has pruned stays away
	Clash               // the target has another conversation under its key
	Diverged            // it has gone on in both
	Held                // it is to be copied, but a replica holds it
	Failed
)

// Copies reports whether the context is written.
func (o Outcome) Copies() bool { return o <= BroughtBack }

// Loses reports whether the target is left without some of the source's work.
func (o Outcome) Loses() bool { return o >= Clash }

// Judge decides on a context whose source has these marks.
func (s Standing) Judge(source Marks) Outcome {
	known := source.namesIn(s.Imported)
	pruned := !known.within(s.Present)
	switch {
	case source.within(s.Imported) && pruned:
		return Pruned
	case source.within(s.Imported):
		return Unchanged
	case len(s.Present) > 0 && len(source.namesIn(s.Present)) == 0:
		return Clash
	case !s.Present.within(s.Imported):
		return Diverged
	case s.Held:
		return Held
	case pruned:
		return BroughtBack
	case len(known) > 0:
		return Updated
	}
	return Copied
}
