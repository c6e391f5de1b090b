package cloud

import (
	"net/netip"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

// IPProtocols returns the IP protocols that a listener or target group uses.
func IPProtocols(protocol types.ProtocolEnum) []string {
	switch protocol {
	case types.ProtocolEnumUdp:
		return []string{"udp"}
	case types.ProtocolEnumTcpUdp:
		return []string{"tcp", "udp"}
	default:
		return []string{"tcp"}
	}
}

// Lacking returns the permissions that others does not have, under any description.
func Lacking(permissions, others []Permission) []Permission {
	return slices.DeleteFunc(slices.Clone(permissions), func(one Permission) bool {
		return slices.ContainsFunc(others, func(other Permission) bool {
			other.Description = one.Description
			return other == one
		})
	})
}

// Covers reports whether a rule for the same source admits all that is needed.
func Covers(have, need Permission) bool {
	const anyProtocol = "-1"
	if have.Source != need.Source {
		return false
	}
	hasPorts := have.From <= need.From && have.To >= need.To
	return have.Protocol == anyProtocol || (have.Protocol == need.Protocol && hasPorts)
}

// Includes reports whether one permission admits all that another does.
func Includes(wide, narrow Permission) bool {
	wideRange, wideErr := netip.ParsePrefix(wide.Source)
	narrowRange, narrowErr := netip.ParsePrefix(narrow.Source)
	bothRanges := wideErr == nil && narrowErr == nil
	if bothRanges && wideRange.Bits() <= narrowRange.Bits() && wideRange.Contains(narrowRange.Addr()) {
		narrow.Source = wide.Source
	}
	return Covers(wide, narrow)
}
