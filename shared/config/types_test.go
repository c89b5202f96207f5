package config_test

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/kelseyhightower/envconfig"

	"github.com/ambassy/ambassy/shared/config"
)

func TestTypes(t *testing.T) {
	notWhole := []string{"-1", "+1", "1.5", "NaN", "Inf", "1e3", "0x10", "1_000", "1,000", "x", "99999999999999999999"}
	for _, c := range []struct {
		value envconfig.Decoder
		good  map[string]string // text to how it prints
		bad   []string
	}{
		{new(config.Port), map[string]string{"0": "0", "010": "10", "65535": "65535"}, append(notWhole, "65536", ":80")},
		{new(config.OptionalPort), map[string]string{"0": "0", "80": "80", "OFF": "off"}, append(notWhole, "65536")},
		{new(config.Count), map[string]string{"1": "1", "010": "10"}, append(notWhole, "0", "1000001")},
		{new(config.CountOrZero), map[string]string{"0": "0", "7": "7"}, notWhole},
		{
			new(config.Size),
			map[string]string{"1": "1", "32 MiB": "33554432", "5MB": "5000000", "1kib": "1024", "1024GiB": "1099511627776"},
			append(notWhole, "0", "0MiB", "MiB", "1.5MiB", "1,5MB", "8M", "1025GiB"),
		},
		{
			new(config.Duration),
			map[string]string{
				"1": "1ms", "010": "10ms", "300000": "5m", "720h": "720h", "1.5s": "1.5s", "1h30m": "1h30m", "10s": "10s", "7d": "168h", "1d12h": "36h",
				"7D": "168h", "7 days": "168h", "5 min": "5m", "1h 30m": "1h30m", "1 hour 30 Minutes": "1h30m", "250 ms": "250ms", "2 weeks": "336h",
			},
			append(notWhole, "0", "0s", "-5m", "1us", "5M", "1 month", "5 mss", "1 30", "9223372036854775807", "87601h"),
		},
		{new(config.DurationOrZero), map[string]string{"0": "0s", "600": "600ms"}, append(notWhole, "-1ms")},
		{new(config.List), map[string]string{"go test, git status,,": "go test,git status", ",": ""}, nil},
		{new(config.Secret), map[string]string{"a$b#c=": "********"}, []string{"a b", "a\nb", "é"}},
		{
			new(config.Host),
			map[string]string{"::1": "::1", "[::1]": "::1", "0.0.0.0": "0.0.0.0", "Box-1.lan": "Box-1.lan"},
			[]string{"8080", "127.0.0", "256.0.0.1", "localhost:80", "http://localhost", "[localhost]", "a b", "*"},
		},
		{
			new(config.URL),
			map[string]string{"http://h": "http://h/", "HTTPS://[::1]:8/a": "https://[::1]:8/a"},
			[]string{"/a2a", "h:80", "//h", "ftp://h", "http://", "http://:80", "http://h:99999", "http://u:p@h", "http://a b"},
		},
	} {
		t.Run(reflect.TypeOf(c.value).Elem().Name(), func(t *testing.T) {
			for text, want := range c.good {
				err := c.value.Decode(text)
				if got := fmt.Sprint(reflect.ValueOf(c.value).Elem()); err != nil || got != want {
					t.Errorf("%q gave %s, %v; want %s", text, got, err, want)
				}
			}
			for _, text := range c.bad {
				if c.value.Decode(text) == nil {
					t.Errorf("%q was accepted", text)
				}
			}
		})
	}
}
