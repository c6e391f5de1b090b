package cidr

import (
	"net/netip"
	"slices"
)

// forbidden adds to the classes that netip knows: "this network", broadcast, and
// the metadata services of AWS, Google, Alibaba, Azure and Oracle that are not link-local.
var forbidden = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("255.255.255.255/32"),
	netip.MustParsePrefix("fd00:ec2::/64"),
	netip.MustParsePrefix("fd20:ce::254/128"),
	netip.MustParsePrefix("100.100.100.200/32"),
	netip.MustParsePrefix("168.63.129.16/32"),
	netip.MustParsePrefix("192.0.0.192/32"),
}

var nat64 = netip.MustParsePrefix("64:ff9b::/96")

// Forbidden reports whether the proxy refuses to connect to the address.
func Forbidden(address netip.Addr) bool {
	address = address.WithZone("").Unmap()
	if nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	isLocal := address.IsLoopback() || address.IsLinkLocalUnicast()
	namesNoHost := !address.IsValid() || address.IsUnspecified() || address.IsMulticast()
	return isLocal || namesNoHost || slices.ContainsFunc(forbidden, func(p netip.Prefix) bool { return p.Contains(address) })
}
