package egress

import (
	"net/netip"
	"slices"
)

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")

	// reserved are the special ranges that netip has no method for.
	reserved = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),        // this host
		netip.MustParsePrefix("100.64.0.0/10"),    // carriers' NAT, and private overlay networks
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's host agent
		netip.MustParsePrefix("192.0.0.0/24"),     // protocol assignments
		netip.MustParsePrefix("192.0.2.0/24"),     // documentation
		netip.MustParsePrefix("192.88.99.0/24"),   // 6to4 relays
		netip.MustParsePrefix("198.18.0.0/15"),    // benchmarks
		netip.MustParsePrefix("198.51.100.0/24"),  // documentation
		netip.MustParsePrefix("203.0.113.0/24"),   // documentation
		netip.MustParsePrefix("240.0.0.0/4"),      // future use
		netip.MustParsePrefix("2001::/23"),        // protocol assignments, Teredo among them
		netip.MustParsePrefix("2001:db8::/32"),    // documentation
		netip.MustParsePrefix("2002::/16"),        // 6to4
		netip.MustParsePrefix("3fff::/20"),        // documentation
	}
)

// isPublic reports whether the address is that of an ordinary host on the internet.
func isPublic(addr netip.Addr) bool {
	if addr = addr.Unmap(); nat64.Contains(addr) {
		// A network with only IPv6 reaches every IPv4 host this way.
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && (addr.Is4() || globalIPv6.Contains(addr)) &&
		!slices.ContainsFunc(reserved, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// allowsAddress reports whether an allowed target may be reached at the address.
func (h Hosts) allowsAddress(t target, addr netip.Addr) bool {
	addr = addr.Unmap()
	return isPublic(addr) || h.lists(target{addr: addr, port: t.port}) || t.name == "localhost" && addr.IsLoopback() && h.lists(t)
}
