// Package limit decides who may send requests, and how many. It knows no product's spelling.
package limit

import (
	"net/netip"
	"strings"
)

// ParsePrefix reads a CIDR or a single address.
func ParsePrefix(text string) (netip.Prefix, error) {
	if strings.Contains(text, "/") {
		prefix, err := netip.ParsePrefix(text)
		if err == nil && prefix.Addr().Is4In6() && prefix.Bits() >= 96 {
			prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
		}
		return prefix.Masked(), err
	}
	address, err := netip.ParseAddr(text)
	if err != nil {
		return netip.Prefix{}, err
	}
	return address.Unmap().Prefix(address.Unmap().BitLen())
}

// Covers reports whether one of the prefixes holds the address.
func Covers(prefixes []netip.Prefix, address netip.Addr) bool {
	for _, prefix := range prefixes {
		if prefix.Contains(address) {
			return true
		}
	}
	return false
}

// Admits is false for an address in deny, or outside a non-empty allow.
func Admits(allow, deny []netip.Prefix, address netip.Addr) bool {
	return address.IsValid() && !Covers(deny, address) && (len(allow) == 0 || Covers(allow, address))
}
