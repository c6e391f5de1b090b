package alb

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// openBackends lets the load balancer into its targets' security groups, with
// one rule in each, from the lowest port in use to the highest.
func (p *pass) openBackends(ctx context.Context, in TargetInputs, wanted map[*binding][]candidate) error {
	source, known := p.memory.securityGroup, &p.memory.network
	if source == "" {
		return nil
	}
	if err := p.locate(ctx, in, wanted); err != nil {
		return err
	}
	needed := map[string]cloud.Permission{}
	for _, b := range p.memory.bindings {
		for _, one := range wanted[b] {
			group := known.groupOf[one.id]
			if group == "" {
				if !one.keepOnly && b.registered[one.target] != refusedTarget {
					p.tell(b, report.Warnf(reasonTargets, "", "cannot tell which security group should let the load balancer reach Service %s", b.service).
						Fix("tag one group of each node or pod %s, or allow %s in yourself", clusterTagPrefix+p.Cluster, source))
				}
				continue
			}
			span, ok := needed[group]
			if !ok {
				span = cloud.Permission{Protocol: "tcp", From: one.port, To: one.port, Source: source, Description: permissionMark}
			}
			for _, port := range without([]int32{one.port, b.healthPort}, []int32{0}) {
				span.From, span.To = min(span.From, port), max(span.To, port)
			}
			needed[group] = span
		}
	}
	for _, id := range sortedKeys(needed) {
		g, span := known.groups[id], needed[id]
		if slices.ContainsFunc(g.Permissions, func(have cloud.Permission) bool { return covers(have, span) }) {
			continue
		}
		if err := p.authorize(ctx, g, []cloud.Permission{span}); err != nil {
			*known = networkMemory{}
			return err
		}
	}
	// Revoking waits for the next full pass, so that pods that come and go cause no churn.
	if known.closed || isPlanned(source) {
		return nil
	}
	err := p.closeBackends(ctx, source, needed)
	known.closed = err == nil
	return err
}

func covers(have, need cloud.Permission) bool {
	return have.Source == need.Source && (have.Protocol == "-1" || have.Protocol == need.Protocol && have.From <= need.From && have.To >= need.To)
}

// closeBackends revokes our rules for the source, except for one in each group that covers what is needed there.
func (p *pass) closeBackends(ctx context.Context, source string, needed map[string]cloud.Permission) error {
	groups, err := p.Network.SecurityGroups(ctx, map[string][]string{"ip-permission.group-id": {source}})
	if err != nil {
		return err
	}
	for _, g := range groups {
		ours := slices.DeleteFunc(slices.Clone(g.Permissions), func(one cloud.Permission) bool { return one.Source != source || one.Description != permissionMark })
		if need, ok := needed[g.ID]; ok {
			if at := slices.IndexFunc(ours, func(have cloud.Permission) bool { return covers(have, need) }); at >= 0 {
				ours = slices.Delete(ours, at, at+1)
			}
		}
		if err := p.revoke(ctx, &g, ours); err != nil {
			return err
		}
		if cached := p.memory.network.groups[g.ID]; cached != nil {
			cached.Permissions = without(cached.Permissions, ours)
		}
	}
	return nil
}

// locate finds the security group of each target that is new.
func (p *pass) locate(ctx context.Context, in TargetInputs, wanted map[*binding][]candidate) error {
	known := &p.memory.network
	groupOf, addresses, instanceOfTarget := map[string]string{}, map[string]string{}, map[string]string{}
	for b, candidates := range wanted {
		for _, one := range candidates {
			if group, ok := known.groupOf[one.id]; ok {
				groupOf[one.id] = group
			} else if b.targetType == types.TargetTypeEnumIp {
				addresses[one.id] = one.node
			} else {
				instanceOfTarget[one.id] = one.id
			}
		}
	}
	choices := map[string][]string{}
	ipv4 := slices.DeleteFunc(sortedKeys(addresses), func(address string) bool { return slices.Contains([]byte(address), ':') })
	interfaces, err := p.Network.Interfaces(ctx, "addresses.private-ip-address", ipv4)
	if err != nil {
		return err
	}
	for address, nodeName := range addresses {
		choices[address] = nil
		if at := slices.IndexFunc(interfaces, func(one cloud.Interface) bool { return slices.Contains(one.Addresses, address) }); at >= 0 {
			choices[address] = interfaces[at].Groups
			continue
		}
		// An address from a delegated prefix is on no interface's list, and is reached through its node.
		if node, err := in.Nodes.Get("", nodeName); err == nil && instanceOf(node) != "" {
			instanceOfTarget[address] = instanceOf(node)
		} else if err != nil && !errors.Is(err, read.ErrNotFound) {
			return err
		}
	}
	if interfaces, err = p.Network.Interfaces(ctx, "attachment.instance-id", sortedSet(slices.Collect(maps.Values(instanceOfTarget)))); err != nil {
		return err
	}
	for id, instance := range instanceOfTarget {
		choices[id] = nil
		if at := slices.IndexFunc(interfaces, func(one cloud.Interface) bool { return one.Instance == instance && one.Primary }); at >= 0 {
			choices[id] = interfaces[at].Groups
		}
	}
	if err := p.readGroups(ctx, sortedSet(slices.Concat(slices.Collect(maps.Values(choices))...))); err != nil {
		return err
	}
	for id, groups := range choices {
		groupOf[id] = p.chooseGroup(groups)
	}
	known.groupOf = groupOf
	return nil
}

func (p *pass) readGroups(ctx context.Context, ids []string) error {
	known := &p.memory.network
	if known.groups == nil {
		known.groups = map[string]*cloud.SecurityGroup{}
	}
	const idsPerCall = 100
	for batch := range slices.Chunk(without(ids, sortedKeys(known.groups)), idsPerCall) {
		groups, err := p.Network.SecurityGroups(ctx, map[string][]string{"group-id": batch})
		if err != nil {
			return err
		}
		for _, g := range groups {
			known.groups[g.ID] = &g
		}
	}
	return nil
}

// chooseGroup returns a group that has the cluster's tag, or "". An
// EndpointSlice can name any address, and must not open up a stranger's machine.
func (p *pass) chooseGroup(ids []string) string {
	tagged := slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		g := p.memory.network.groups[id]
		if g == nil {
			return true
		}
		_, ours := g.Tags[clusterTagPrefix+p.Cluster]
		return !ours
	})
	if len(tagged) == 0 {
		return ""
	}
	return slices.Min(tagged)
}
