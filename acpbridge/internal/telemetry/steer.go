package telemetry

// Steered is a message for a task that is at work. Err is why it was refused, if it was.
type Steered struct {
	Parts int
	Err   error
}

func (e Steered) log(r record) {
	line := r.call().Int("parts", e.Parts)
	if e.Err != nil {
		line = line.Str("refused", r.Quote(e.Err.Error()))
	}
	line.Msg("task.steer")
}
