package stack

import (
	"cmp"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
)

// Network is what has been read of the VPC. Each part is read only once it is needed.
type Network struct {
	Subnets     []cloud.Subnet
	SubnetsRead bool
	// Gateways says for each subnet ID whether it routes to an internet gateway, and for "" whether the rest do.
	Gateways     map[string]bool
	GatewaysRead bool
}

// IsPublic reports whether a subnet routes to an internet gateway.
func (n Network) IsPublic(subnetID string) bool {
	if public, hasOwnTable := n.Gateways[subnetID]; hasOwnTable {
		return public
	}
	return n.Gateways[""]
}

// MinFreeAddresses is how many addresses AWS needs in each subnet of a load balancer.
const MinFreeAddresses = 8

// PickSubnets picks one usable subnet for each zone. It prefers those in use, and then the cluster's own.
func PickSubnets(candidates []cloud.Subnet, cluster string, inUse []string) (ids []string) {
	preference := func(s cloud.Subnet) int {
		_, ours := s.Tags[naming.ClusterTagPrefix+cluster]
		switch {
		case slices.Contains(inUse, s.ID):
			return 0
		case ours:
			return 1
		default:
			return 2
		}
	}
	slices.SortFunc(candidates, func(a, b cloud.Subnet) int {
		return cmp.Or(cmp.Compare(preference(a), preference(b)), cmp.Compare(a.ID, b.ID))
	})
	zones := map[string]bool{}
	for _, s := range candidates {
		_, ours := s.Tags[naming.ClusterTagPrefix+cluster]
		foreign := !ours && slices.ContainsFunc(lists.SortedKeys(s.Tags), func(key string) bool { return strings.HasPrefix(key, naming.ClusterTagPrefix) })
		hasRoom := s.FreeAddresses >= MinFreeAddresses || slices.Contains(inUse, s.ID)
		if !zones[s.Zone] && !foreign && hasRoom {
			zones[s.Zone] = true
			ids = append(ids, s.ID)
		}
	}
	return lists.SortedSet(ids)
}
