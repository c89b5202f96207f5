package settings

import (
	"errors"
	"net"
	"path/filepath"
	"strings"

	"github.com/ambassy/ambassy/shared/config"
)

// Origin is the address of a site, with no path. It is kept as a browser writes it.
type Origin struct{ config.URL }

// Decode implements envconfig.Decoder. With no scheme it means https, but http on loopback.
func (o *Origin) Decode(text string) error {
	var whole config.URL
	if whole.Decode(withScheme(text)) != nil || new(config.Host).Decode(whole.Parsed().Hostname()) != nil {
		return errors.New("must be an http or https URL with a host in ASCII and no user name, such as https://console.example.com")
	}
	u := whole.Parsed()
	if strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "" {
		return errors.New("must have no path: the console needs a host name or a port of its own, since any page of the same origin could act in it")
	}
	if net.ParseIP(u.Hostname()).IsUnspecified() {
		return errors.New("must be an address that a browser can open; what is bound is up to HOST")
	}
	usualPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	o.URL = config.URL(u.Scheme + "://" + strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(u.Host), usualPort), ":") + "/")
	return nil
}

func (o Origin) String() string { return string(o.URL) }

// ConsolePortIsSet reports whether the operator has chosen the console's port.
func (c *Config) ConsolePortIsSet() bool { return c.Env != nil && c.Env.Get("ACP_CONSOLE_PORT") != "" }

// LoginsDir is the folder of the console's logins.
func (c *Config) LoginsDir() string { return filepath.Join(c.Dir(), "operator", "logins") }

func (c *Config) checkConsole() error {
	port := c.ConsolePort.Port
	switch {
	case !c.ConsolePortIsSet() || port == 0:
		return nil
	case port == c.Port, c.GRPCPort.On && port == c.GRPCPort.Port:
		return config.Faultf("ACP_CONSOLE_PORT", "is the same as PORT or GRPC_PORT; give the console a port of its own")
	}
	return nil
}
