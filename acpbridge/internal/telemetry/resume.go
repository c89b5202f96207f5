package telemetry

// Resumed is a task that the bridge found unfinished at its start. Running says that its message may have reached the agent.
type Resumed struct{ Running bool }

func (e Resumed) log(r record) { r.call().Bool("running", e.Running).Msg("task.resume") }
