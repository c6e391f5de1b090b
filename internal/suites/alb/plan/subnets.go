package plan

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/stack"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

var roleTags = map[string]string{cloud.SchemeInternetFacing: "kubernetes.io/role/elb", cloud.SchemeInternal: "kubernetes.io/role/internal-elb"}

// discoverSubnets picks one for each zone: by its role tag or, if none has that, by its routes.
func (p *planner) discoverSubnets(wantedScheme string, inUse []string) ([]string, error) {
	if !p.Network.SubnetsRead {
		return nil, ErrNeedsSubnets
	}
	var candidates []cloud.Subnet
	for _, s := range p.Network.Subnets {
		value, tagged := s.Tags[roleTags[wantedScheme]]
		if tagged && (value == "" || value == "1") {
			candidates = append(candidates, s)
		}
	}
	if len(candidates) > 0 {
		return stack.PickSubnets(candidates, p.Cluster, inUse), nil
	}
	if !p.Network.GatewaysRead {
		return nil, ErrNeedsGateways
	}
	wantsPublic := wantedScheme == cloud.SchemeInternetFacing
	for _, s := range p.Network.Subnets {
		if p.Network.IsPublic(s.ID) == wantsPublic {
			candidates = append(candidates, s)
		}
	}
	return stack.PickSubnets(candidates, p.Cluster, inUse), nil
}

func (p *planner) planSubnets() error {
	pl := p.plan
	pl.Subnets = annotation.SplitList(pl.Setting(annotation.Subnets))
	if len(pl.Subnets) > 0 {
		return nil
	}
	var inUse []string
	if p.Balancer != nil && !pl.Replace {
		inUse = p.Balancer.Subnets()
	}
	// Taking a zone from a Network Load Balancer, or adding one, changes its addresses.
	mustStay := pl.Frozen || p.TakingOver || p.IsNetwork()
	if inUse == nil || !mustStay {
		discovered, err := p.discoverSubnets(pl.Scheme, inUse)
		if err != nil {
			return err
		}
		if len(discovered) >= p.MinZones() {
			pl.Subnets = discovered
			return nil
		}
	}
	if inUse != nil {
		pl.Subnets = inUse
		return nil
	}
	finding := report.Refusef("NoSubnets", annotation.Field(annotation.Subnets), "%s has no %s subnets with %d free addresses in %d zones", p.VPC, pl.Scheme, stack.MinFreeAddresses, p.MinZones()).
		Fix("tag them %s=1, or name them here", roleTags[pl.Scheme])
	if pl.Replace {
		return p.refuseAll(annotation.Scheme, finding)
	}
	return p.refuseAll(annotation.Subnets, finding)
}

// checkAddresses holds a Service whose address lists do not have one entry for each subnet.
func (p *planner) checkAddresses() error {
	for _, m := range p.plan.Active {
		for _, name := range annotation.AddressLists {
			list := annotation.SplitList(m.Values[name])
			if m.Network != nil && len(list) > 0 && len(list) != len(p.plan.Subnets) {
				m.Hold(report.Refusef(reason.Invalid, annotation.Field(name), "there are %d entries for %d subnets", len(list), len(p.plan.Subnets)).Fix("give one for each subnet, in their order"))
				return errRefused
			}
		}
	}
	return nil
}

// Placement returns the subnets, as mappings if they have addresses of the user's choice.
func (pl *Plan) Placement() (_ []string, mappings []types.SubnetMapping) {
	if len(pl.Active) == 0 || pl.Active[0].Network == nil {
		return pl.Subnets, nil
	}
	m := pl.Active[0]
	ids := pl.Subnets
	if !slices.ContainsFunc(annotation.AddressLists, func(name string) bool { return m.Values[name] != "" }) {
		return ids, nil
	}
	if len(m.Network.Subnets) > 0 {
		ids = m.Network.Subnets
	}
	for i, id := range ids {
		entry := func(name string) *string {
			if list := annotation.SplitList(m.Values[name]); i < len(list) {
				return &list[i]
			}
			return nil
		}
		mappings = append(mappings, types.SubnetMapping{SubnetId: &id, AllocationId: entry(annotation.ElasticIPs), PrivateIPv4Address: entry(annotation.PrivateIPs), IPv6Address: entry(annotation.IPv6Addresses)})
	}
	return nil, mappings
}
