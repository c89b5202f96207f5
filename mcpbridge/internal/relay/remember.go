package relay

import (
	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/jellydator/ttlcache/v3"

	"github.com/ambassy/ambassy/mcpbridge/internal/answer"
	"github.com/ambassy/ambassy/mcpbridge/internal/result"
)

// Many agents stream messages that they do not store. The bridge keeps those of
// recent tasks, so that a later read gives the same answer as the first call.

const heardBytes = 16 << 20

// heard is what was heard of a task up to a status.
type heard struct {
	words  answer.Transcript
	status a2a.TaskStatus
}

type heardCache = ttlcache.Cache[result.IDs, heard]

func newHeardCache() *heardCache {
	return ttlcache.New(ttlcache.WithMaxCost(heardBytes, func(item ttlcache.CostItem[result.IDs, heard]) uint64 {
		return uint64(min(item.Value.words.Size()+1<<10, heardBytes))
	}))
}

func taskKey(ids result.IDs) result.IDs { return result.IDs{Agent: ids.Agent, TaskID: ids.TaskID} }

func (r *Relay) remember(v *view) {
	v.edit(func() {
		switch key := taskKey(v.ids); {
		case key.TaskID == "" || !v.accepted:
		case v.words.Exceeds(v.status.Message):
			r.heard.Set(key, heard{v.words.Copy(), a2a.TaskStatus{State: v.status.State, Timestamp: v.status.Timestamp}}, ttlcache.NoTTL)
		default:
			r.heard.Delete(key)
		}
	})
}

// viewOf starts a view from a read of a task, and from what earlier calls heard of its present turn.
func (r *Relay) viewOf(ids result.IDs, watch Watch, task *a2a.Task) *view {
	v := newView(ids, watch)
	v.words.Resume()
	if item := r.heard.Get(taskKey(ids)); item != nil {
		before, now := item.Value(), task.Status
		sameTime := before.status.Timestamp == nil || now.Timestamp == nil || before.status.Timestamp.Equal(*now.Timestamp)
		switch state := before.status.State; {
		case !answer.Halted(state):
			v.words = before.words.Copy()
			v.words.Resume()
		case state == now.State && (state.Terminal() || sameTime):
			v.words = before.words.Copy()
		}
	}
	v.apply(task)
	return v
}
