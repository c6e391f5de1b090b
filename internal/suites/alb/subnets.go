package alb

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
)

const (
	minZones         = 2
	minFreeAddresses = 8
)

var roleTags = map[string]string{internetFacing: "kubernetes.io/role/elb", internal: "kubernetes.io/role/internal-elb"}

func (p *pass) allSubnets(ctx context.Context) (_ []cloud.Subnet, err error) {
	if p.vpcSubnets == nil {
		p.vpcSubnets, err = p.Network.Subnets(ctx)
	}
	return p.vpcSubnets, err
}

func (p *pass) resolveSubnets(ctx context.Context, m *member) error {
	names := split(m.settings[subnets])
	if len(names) == 0 {
		return nil
	}
	all, err := p.allSubnets(ctx)
	if err != nil {
		return err
	}
	var ids, zones []string
	for _, name := range names {
		found := slices.DeleteFunc(slices.Clone(all), func(s cloud.Subnet) bool { return s.ID != name && s.Tags["Name"] != name })
		if len(found) != 1 {
			annotations{member: m}.invalid(subnets, "give the ID or Name tag of one", "%d subnets of %s match %q", len(found), p.VPC, name)
			return nil
		}
		ids, zones = append(ids, found[0].ID), append(zones, found[0].Zone)
	}
	if len(ids) < minZones || len(sortedSet(zones)) < len(ids) {
		annotations{member: m}.invalid(subnets, "name one subnet in each of at least two zones", "the subnets are in %s", strings.Join(zones, ", "))
	}
	m.setList(subnets, ids)
	return nil
}

// discoverSubnets picks one for each zone. Those in use stay for as long as they qualify.
func (p *pass) discoverSubnets(ctx context.Context, wantedScheme string, inUse []string) ([]string, error) {
	all, err := p.allSubnets(ctx)
	if err != nil {
		return nil, err
	}
	candidates := slices.DeleteFunc(slices.Clone(all), func(s cloud.Subnet) bool {
		value, tagged := s.Tags[roleTags[wantedScheme]]
		return !tagged || value != "" && value != "1"
	})
	if len(candidates) == 0 {
		gateways, err := p.Network.Gateways(ctx)
		if err != nil {
			return nil, err
		}
		candidates = slices.DeleteFunc(slices.Clone(all), func(s cloud.Subnet) bool {
			public, ownTable := gateways[s.ID]
			return (public || !ownTable && gateways[""]) != (wantedScheme == internetFacing)
		})
	}
	return pickSubnets(candidates, p.Cluster, inUse), nil
}

func pickSubnets(candidates []cloud.Subnet, cluster string, inUse []string) (ids []string) {
	preference := func(s cloud.Subnet) int {
		_, ours := s.Tags[clusterTagPrefix+cluster]
		return slices.Index([]bool{slices.Contains(inUse, s.ID), ours, true}, true)
	}
	slices.SortFunc(candidates, func(a, b cloud.Subnet) int {
		return cmp.Or(cmp.Compare(preference(a), preference(b)), cmp.Compare(a.ID, b.ID))
	})
	zones := map[string]bool{}
	for _, s := range candidates {
		_, ours := s.Tags[clusterTagPrefix+cluster]
		foreign := !ours && slices.ContainsFunc(sortedKeys(s.Tags), func(key string) bool { return strings.HasPrefix(key, clusterTagPrefix) })
		if !zones[s.Zone] && !foreign && (s.FreeAddresses >= minFreeAddresses || slices.Contains(inUse, s.ID)) {
			zones[s.Zone], ids = true, append(ids, s.ID)
		}
	}
	return sortedSet(ids)
}

func (b *balancer) subnets() (ids []string) {
	for _, zone := range b.AvailabilityZones {
		ids = append(ids, aws.ToString(zone.SubnetId))
	}
	return sortedSet(ids)
}
