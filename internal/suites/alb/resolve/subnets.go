package resolve

import (
	"context"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/stack"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/wanted"
)

func (r *Resolver) resolveSubnets(ctx context.Context, m *wanted.Member) error {
	names := annotation.SplitList(m.Values[annotation.Subnets])
	if len(names) == 0 && len(m.SubnetTags) == 0 {
		return nil
	}
	if err := r.observer.ObserveSubnets(ctx); err != nil {
		return err
	}
	all := r.observer.VPCNetwork.Subnets
	if len(names) == 0 {
		names = r.subnetsTagged(all, m.SubnetTags)
	}
	var ids, zones []string
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			continue
		}
		found := slices.DeleteFunc(slices.Clone(all), func(s cloud.Subnet) bool { return s.ID != name && s.Tags["Name"] != name })
		if len(found) != 1 {
			m.RejectAnnotation(annotation.Subnets, "give the ID or Name tag of one", "%d subnets of %s match %q", len(found), r.VPC, name)
			return nil
		}
		ids = append(ids, found[0].ID)
		zones = append(zones, found[0].Zone)
	}
	sharesZone := len(lists.SortedSet(zones)) < len(ids)
	if len(ids) < r.observer.MinZones() || sharesZone {
		m.RejectAnnotation(annotation.Subnets, "name one subnet a zone; an Ingress needs two zones", "the subnets are in %s", strings.Join(zones, ", "))
	}
	m.SetList(annotation.Subnets, ids)
	if m.Network != nil {
		m.Network.Subnets = ids
	}
	return nil
}

// subnetsTagged picks among those that have one of the values of each tag.
func (r *Resolver) subnetsTagged(all []cloud.Subnet, tags map[string][]string) []string {
	var inUse []string
	if r.observed.Balancer != nil {
		inUse = r.observed.Balancer.Subnets()
	}
	lacksTag := func(s cloud.Subnet) bool {
		for key, allowed := range tags {
			value, ok := s.Tags[key]
			if !ok || !slices.Contains(allowed, value) {
				return true
			}
		}
		return false
	}
	return stack.PickSubnets(slices.DeleteFunc(slices.Clone(all), lacksTag), r.Cluster, inUse)
}
