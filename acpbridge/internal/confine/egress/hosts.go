package egress

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// registries is what the entry "packages" stands for.
var registries = []string{
	"proxy.golang.org", "sum.golang.org",
	"registry.npmjs.org", "registry.yarnpkg.com", "repo.yarnpkg.com",
	"pypi.org", "files.pythonhosted.org",
	"crates.io", "index.crates.io", "static.crates.io",
	"repo.maven.apache.org", "repo1.maven.org", "plugins.gradle.org", "plugins-artifacts.gradle.org",
	"rubygems.org", "index.rubygems.org",
	"api.nuget.org",
}

// Hosts is a list of the hosts that may be reached. The zero value has none.
type Hosts struct {
	entries []string
	rules   []rule
	open    bool
}

// A rule matches a name, the names below one, or a range of addresses.
type rule struct {
	name   string
	below  bool
	prefix netip.Prefix
	// port is 0 for 443 and 80.
	port uint16
}

// ParseHosts reads entries, or lists of them with commas between. An entry is a name, *.name, an
// address or a range of addresses, each with or without a port, or the word "packages" or "open".
func ParseHosts(entries ...string) (Hosts, error) {
	var h Hosts
	h.entries = strings.FieldsFunc(strings.Join(entries, ","), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	for _, entry := range h.entries {
		switch strings.ToLower(entry) {
		case "open":
			h.open = true
		case "packages":
			for _, name := range registries {
				h.rules = append(h.rules, rule{name: name})
			}
		default:
			r, err := parseRule(entry)
			if err != nil {
				return Hosts{}, fmt.Errorf("%q is not name[:port], *.name, an address, a range, packages or open: %w", entry, err)
			}
			h.rules = append(h.rules, r)
		}
	}
	return h, nil
}

func parseRule(entry string) (r rule, err error) {
	host := entry
	if before, port, splitErr := net.SplitHostPort(entry); splitErr == nil {
		host = before
		if r.port, err = parsePort(port); err != nil {
			return rule{}, err
		}
	} else if strings.HasPrefix(entry, "[") && strings.HasSuffix(entry, "]") {
		host = entry[1 : len(entry)-1]
	}
	if r.prefix, err = netip.ParsePrefix(host); err == nil {
		return r, nil
	}
	host, r.below = strings.CutPrefix(host, "*.")
	t, err := parseHost(host)
	if t.addr.IsValid() && r.below {
		return rule{}, errors.New("an address has no names below it")
	}
	r.name, r.prefix = t.name, netip.PrefixFrom(t.addr, t.addr.BitLen())
	return r, err
}

// Decode reads a setting.
func (h *Hosts) Decode(value string) (err error) {
	*h, err = ParseHosts(value)
	return err
}

// String returns the entries in a form that ParseHosts reads.
func (h Hosts) String() string { return strings.Join(h.entries, ",") }

// Open reports whether the list stands for the whole network.
func (h Hosts) Open() bool { return h.open }

// allows reports whether the list has the target.
func (h Hosts) allows(t target) bool { return h.open || h.lists(t) }

// lists reports whether an entry other than "open" matches the target.
func (h Hosts) lists(t target) bool {
	return slices.ContainsFunc(h.rules, func(r rule) bool {
		switch {
		case r.port != t.port && (r.port != 0 || t.port != 443 && t.port != 80):
			return false
		case t.addr.IsValid():
			return r.prefix.Contains(t.addr)
		case r.below:
			return strings.HasSuffix(t.name, "."+r.name)
		default:
			return t.name == r.name
		}
	})
}

// A target is a name or an address, with a port, in the one spelling that is judged, reported and dialled.
type target struct {
	name string
	addr netip.Addr
	port uint16
}

func (t target) host() string {
	if t.addr.IsValid() {
		return t.addr.String()
	}
	return t.name
}

func (t target) String() string { return net.JoinHostPort(t.host(), strconv.Itoa(int(t.port))) }

func parseTarget(host, port string) (target, error) {
	t, err := parseHost(host)
	if err == nil {
		t.port, err = parsePort(port)
	}
	return t, err
}

var (
	namePattern = regexp.MustCompile(`^([A-Za-z0-9_][A-Za-z0-9_-]{0,62}\.)*[A-Za-z0-9_][A-Za-z0-9_-]{0,62}$`)
	// A C resolver reads 2130706433, 0x7f.1 and 127.1 as addresses.
	numberPattern = regexp.MustCompile(`(?i)(^|\.)([0-9]+|0x[0-9a-f]*)$`)
)

func parseHost(host string) (target, error) {
	if addr, err := netip.ParseAddr(host); err == nil && addr.Zone() == "" {
		return target{addr: addr.Unmap()}, nil
	}
	name := strings.TrimSuffix(host, ".")
	if len(name) > 253 || !namePattern.MatchString(name) || numberPattern.MatchString(name) {
		return target{}, errors.New("the host is neither an ASCII name nor an address")
	}
	return target{name: strings.ToLower(name)}, nil
}

func parsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, errors.New("the port is not between 1 and 65535")
	}
	return uint16(port), nil
}
