// Package settings is revisor's configuration schema.
package settings

import (
	"github.com/ambassy/ambassy/shared/a2aserver"
	"github.com/ambassy/ambassy/shared/config"
)

// Config holds every setting of revisor.
type Config struct {
	config.Common
	a2aserver.Settings

	StepDelay config.DurationOrZero `envconfig:"REVISOR_STEP_DELAY_MS" default:"600" desc:"Pause after each of revisor's two steps, so that a person can watch or cancel them. It may be 0."`
}
