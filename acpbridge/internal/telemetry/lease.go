package telemetry

// Lease is a replica's taking of a conversation, or the end of that.
type Lease struct {
	Change LeaseChange
	Epoch  int64 // of one that is taken
}

// LeaseChange is the second word of a lease's log event, and a label of its metric.
type LeaseChange string

// A lease that is taken is later released or lost.
const (
	LeaseTaken    LeaseChange = "taken"
	LeaseReleased LeaseChange = "released"
	LeaseLost     LeaseChange = "lost"
)

func (e Lease) log(r record) {
	begin := r.call
	if e.Change == LeaseLost {
		begin = r.trouble
	}
	line := begin()
	if e.Change == LeaseTaken {
		line = line.Int64("epoch", e.Epoch)
	}
	line.Msg("lease." + string(e.Change))
}
