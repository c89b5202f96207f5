package service

import (
	"github.com/rs/zerolog"

	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/jsonlog"
	"github.com/ambassy/ambassy/shared/safetext"
)

// Report narrates a fault that the service outlives. The error may quote a peer,
// so it is made safe for a terminal.
func (rt *Runtime) Report(err error) { rt.Narrate("%s: %s", rt.Name, safetext.Block(err.Error())) }

// OpenLog opens the service's log as its settings say. Faults of the log go to
// [Runtime.Report]. The caller closes it.
func (rt *Runtime) OpenLog(schema config.Schema) *jsonlog.Log {
	cfg := schema.Shared()
	level, _ := zerolog.ParseLevel(cfg.LogLevel) // the schema allows only zerolog's words
	return jsonlog.Open(jsonlog.Options{
		Dir: string(cfg.LogDir), Service: rt.Name, Level: level,
		MaxBytes: int64(cfg.LogMaxBytes), MaxFiles: int(cfg.LogMaxFiles), Report: rt.Report,
	})
}
