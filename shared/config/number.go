package config

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/xhit/go-str2duration/v2"
)

// maxDuration keeps sums and small multiples of durations clear of overflow.
const maxDuration = 10 * 365 * 24 * time.Hour

// whole reads decimal digits alone. envconfig would read 010 as 8.
func whole(text string, least, most int64) (int64, bool) {
	n, err := strconv.ParseUint(text, 10, 63)
	return int64(n), err == nil && int64(n) >= least && int64(n) <= most
}

// Port is a TCP port. Zero asks for a free one.
type Port int

// Decode implements envconfig.Decoder.
func (p *Port) Decode(text string) error {
	n, ok := whole(text, 0, math.MaxUint16)
	if !ok {
		return errors.New("must be a whole number from 0 to 65535")
	}
	*p = Port(n)
	return nil
}

// OptionalPort is the port of a listener that is off unless it is given one.
type OptionalPort struct {
	Port Port
	On   bool
}

// Decode implements envconfig.Decoder.
func (p *OptionalPort) Decode(text string) error {
	*p = OptionalPort{}
	if strings.EqualFold(text, "off") {
		return nil
	}
	if err := p.Port.Decode(text); err != nil {
		return fmt.Errorf("%w, or off", err)
	}
	p.On = true
	return nil
}

func (p OptionalPort) String() string {
	if !p.On {
		return "off"
	}
	return strconv.Itoa(int(p.Port))
}

// Count is a whole number of at least 1.
type Count int

// Decode implements envconfig.Decoder.
func (c *Count) Decode(text string) error { return decodeCount(c, text, 1) }

// CountOrZero is a [Count] for which zero has a meaning.
type CountOrZero int

// Decode implements envconfig.Decoder.
func (c *CountOrZero) Decode(text string) error { return decodeCount(c, text, 0) }

func decodeCount[T ~int](c *T, text string, least int64) error {
	const most = 1_000_000
	n, ok := whole(text, least, most)
	if !ok {
		return fmt.Errorf("must be a whole number from %d to %d", least, most)
	}
	*c = T(n)
	return nil
}

// Size is a positive number of bytes, written bare or with a unit: kB, MB and
// GB count in thousands, KiB, MiB and GiB in 1024s.
type Size int64

// plainSize leaves out what humanize would guess at: it reads 1,5MB as 15MB,
// and 8M as 8MB where many tools mean 8MiB.
var plainSize = regexp.MustCompile(`(?i)^\d+\s*([a-z]*b)?$`)

// Decode implements envconfig.Decoder.
func (s *Size) Decode(text string) error {
	n, err := humanize.ParseBytes(text)
	if err != nil || !plainSize.MatchString(text) || n < 1 || n > humanize.TiByte {
		return errors.New("must be a whole number of bytes from 1 to 1024GiB, such as 65536 or 8MiB")
	}
	*s = Size(n)
	return nil
}

// Duration is a positive span of time, written as whole milliseconds or with a
// unit, such as 90s, 1h30m or 7d.
type Duration time.Duration

// Decode implements envconfig.Decoder.
func (d *Duration) Decode(text string) error { return decodeDuration(d, text, time.Millisecond) }

// Duration converts d.
func (d Duration) Duration() time.Duration { return time.Duration(d) }

func (d Duration) String() string { return formatDuration(time.Duration(d)) }

// DurationOrZero is a [Duration] for which zero has a meaning.
type DurationOrZero time.Duration

// Decode implements envconfig.Decoder.
func (d *DurationOrZero) Decode(text string) error { return decodeDuration(d, text, 0) }

// Duration converts d.
func (d DurationOrZero) Duration() time.Duration { return time.Duration(d) }

func (d DurationOrZero) String() string { return formatDuration(time.Duration(d)) }

// spelledUnit is a unit as people write it after a number. A lone M is left out, since it may mean months.
var spelledUnit = regexp.MustCompile(`\s*([SHDW]|(?i:ms|milliseconds?|secs?|seconds?|mins?|minutes?|hrs?|hours?|days?|weeks?)|[smhdw])(\s+|$)`)

func shortUnit(spelled string) string {
	unit := strings.ToLower(strings.TrimSpace(spelled))
	if unit == "ms" || strings.HasPrefix(unit, "milli") {
		return "ms"
	}
	return unit[:1]
}

func decodeDuration[T ~int64](d *T, text string, least time.Duration) error {
	if _, ok := whole(text, 0, math.MaxInt64); ok {
		text += "ms"
	}
	span, err := str2duration.ParseDuration(spelledUnit.ReplaceAllStringFunc(text, shortUnit))
	if err != nil || span < least || span > maxDuration {
		return fmt.Errorf("must be whole milliseconds or a duration such as 90s, 5m, 24h or 7d, from %s to ten years", least)
	}
	*d = T(span)
	return nil
}

// formatDuration writes 5m rather than 5m0s.
func formatDuration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
