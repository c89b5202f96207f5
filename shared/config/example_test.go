package config_test

import (
	"fmt"

	"github.com/ambassy/ambassy/shared/config"
)

func Example() {
	var cfg struct {
		Port    config.Port     `envconfig:"PORT" default:"41241" desc:"Port to listen on."`
		Peer    config.URL      `envconfig:"PEER_URL" default:"http://127.0.0.1:$PORT/" desc:"Whom to call."`
		Timeout config.Duration `envconfig:"TIMEOUT_MS" default:"5000" desc:"How long to wait."`
		Token   config.Secret   `envconfig:"TOKEN" desc:"Bearer token."`
	}

	// A program would use config.ReadEnv(os.Environ(), "") to take in the env file.
	settings, _ := config.NewEnv("PORT=8080", "TIMEOUT_MS=", "TOKEN=hunter2").Load(&cfg)
	for _, s := range settings {
		fmt.Printf("%s=%s (%s)\n", s.Name, s.Value, s.Origin)
	}

	_, err := config.NewEnv("PORT=-1", "TOKEN=two words").Load(&cfg)
	fmt.Println(err)
	// Output:
	// PORT=8080 (environment)
	// PEER_URL=http://127.0.0.1:8080/ (default)
	// TIMEOUT_MS=5s (default)
	// TOKEN=******** (environment)
	// 2 settings need mending:
	//   PORT must be a whole number from 0 to 65535 (got "-1")
	//   TOKEN must be printable ASCII with no spaces, to fit an Authorization header
}
