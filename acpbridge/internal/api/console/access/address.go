package access

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ambassy/ambassy/shared/listen"
)

const lookupTimeout = 3 * time.Second

// An Address is where the console can be found.
type Address struct {
	URL  *url.URL // for browsers, with the path "/"
	Port int      // that is bound
}

func (a Address) secure() bool { return a.URL.Scheme == "https" }
func (a Address) remote() bool { return !listen.Loopback(a.URL.Hostname()) }

func (a Address) urlPort() string {
	return cmp.Or(a.URL.Port(), map[string]string{"http": "80", "https": "443"}[a.URL.Scheme])
}

// Is reports whether a name or an IP address, with a port, is the console's: as it is bound, or
// as its URL has it. The name is not looked up, since a lookup carries it to whoever serves it.
func (a Address) Is(host string, port int) bool {
	bound, inURL := port == a.Port, strconv.Itoa(port) == a.urlPort()
	switch {
	case bound && thisMachine(host), inURL && !a.remote() && thisMachine(host):
		return true
	case !inURL:
		return false
	}
	addr, err := netip.ParseAddr(host)
	if err != nil {
		return strings.EqualFold(strings.TrimSuffix(host, "."), strings.TrimSuffix(a.URL.Hostname(), "."))
	}
	return slices.Contains(resolve(a.URL.Hostname()), addr.Unmap())
}

// LeadsTo is like [Address.Is], and also holds for a name of this machine with the bound port.
func (a Address) LeadsTo(host string, port int) bool {
	return a.Is(host, port) || port == a.Port && slices.ContainsFunc(resolve(host), func(addr netip.Addr) bool { return thisMachine(addr.String()) })
}

func resolve(host string) []netip.Addr {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	found, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host) // a name without addresses leads nowhere
	for i, addr := range found {
		found[i] = addr.Unmap()
	}
	return found
}

func thisMachine(host string) bool {
	ip := net.ParseIP(host)
	if ip == nil || ip.IsLoopback() || ip.IsUnspecified() {
		return ip != nil || listen.Loopback(host)
	}
	own, err := net.InterfaceAddrs()
	return err != nil || slices.ContainsFunc(own, func(addr net.Addr) bool {
		network, ok := addr.(*net.IPNet)
		return ok && network.IP.Equal(ip)
	})
}
