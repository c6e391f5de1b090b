// Package cidr reads and searches lists of IP prefixes.
package cidr

import (
	"net/netip"
	"slices"
	"strings"
)

// Parse reads a CIDR or a single address.
func Parse(text string) (netip.Prefix, error) {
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

// RightmostUntrusted follows a list of addresses back for as long as each is trusted to name the one before it.
func RightmostUntrusted(lines []string, trusted []netip.Prefix) (client netip.Addr) {
	if len(lines) == 0 {
		return client
	}
	for _, hop := range slices.Backward(strings.Split(strings.Join(lines, ","), ",")) {
		address, ok := parseHop(strings.TrimSpace(hop))
		if !ok {
			break
		}
		client = address
		if !Covers(trusted, address) {
			break
		}
	}
	return client
}

func parseHop(hop string) (netip.Addr, bool) {
	if withPort, err := netip.ParseAddrPort(hop); err == nil {
		return withPort.Addr().Unmap().WithZone(""), true
	}
	address, err := netip.ParseAddr(hop)
	return address.Unmap().WithZone(""), err == nil
}
