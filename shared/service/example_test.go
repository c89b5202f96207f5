package service_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"

	"github.com/ambassy/ambassy/shared/config"
	"github.com/ambassy/ambassy/shared/listen"
	"github.com/ambassy/ambassy/shared/service"
)

// A real program's main is os.Exit(service.Main(greeter)).
func Example() {
	type Config struct {
		config.Common
		Port config.Port `envconfig:"PORT" default:"0" desc:"Port to listen on."`
	}
	greeter := service.Definition[Config]{
		Name:    "greeter",
		Summary: "Says hello.",
		Serve: func(ctx context.Context, rt *service.Runtime, cfg *Config) error {
			ln, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", cfg.Port))
			if err != nil {
				return err
			}
			hello := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "hello") })
			return rt.Serve(ctx, service.Endpoint{
				Server:   listen.NewServer(rt.Health.Handler("/", hello)),
				Listener: ln,
				URL:      "http://" + ln.Addr().String() + "/",
			})
		},
	}

	code := service.Run(context.Background(), greeter, service.Process{
		Environ: []string{"ENV_FILE=" + os.DevNull, "PORT=eighty"},
		Stderr:  os.Stdout,
	})
	fmt.Println("exit code", code)
	// Output:
	// greeter: PORT must be a whole number from 0 to 65535 (got "eighty")
	// exit code 2
}
