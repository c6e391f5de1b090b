package targets

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/pass"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/reason"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// openBackends lets the load balancer into its targets' security groups.
func (f *Follower) openBackends(ctx context.Context, in Reader, desired map[*Binding][]candidate) error {
	m := f.Memory
	known := &f.Memory.network
	bindingHasRules := slices.ContainsFunc(m.bindings, func(b *Binding) bool { return len(b.Admits) > 0 })
	if m.source == "" && !bindingHasRules {
		return nil
	}
	if err := f.locate(ctx, in, desired); err != nil {
		return err
	}
	needed := map[string][]cloud.Permission{}
	for _, b := range m.bindings {
		for _, one := range desired[b] {
			if group := known.groupOf[one.id]; group != "" {
				needed[group] = b.addNeeds(needed[group], m.source, one.port)
			} else if !one.keepOnly && b.registered[one.target] != refusedTarget {
				f.reportOnOwner(b, report.Warnf(reason.TargetsUnreachable, "", "cannot tell which security group should let the load balancer reach Service %s", b.Service).
					Fix("tag one group of each node or pod %s, or allow %s in yourself", naming.ClusterTagPrefix+f.Cluster, cmp.Or(m.source, "the load balancer")))
			}
		}
	}
	for _, id := range lists.SortedKeys(needed) {
		for _, need := range needed[id] {
			if err := f.admit(ctx, id, need); err != nil {
				*known = networkMemory{}
				return err
			}
		}
	}
	if known.closed || m.former == "" || pass.IsPlanned(m.former) {
		return nil
	}
	err := f.CloseBackends(ctx, m.former, naming.PermissionMark)
	known.closed = err == nil
	return err
}

// addNeeds adds what a target on the port needs. A source gets one rule for each protocol, from the lowest port to the highest.
func (b *Binding) addNeeds(needs []cloud.Permission, source string, port int32) []cloud.Permission {
	for _, need := range b.Admits {
		if need.From == TargetsPort {
			need.From = port
			need.To = port
		}
		if !slices.Contains(needs, need) {
			needs = append(needs, need)
		}
	}
	if source == "" {
		return needs
	}
	add := func(protocol string, port int32) {
		if at := slices.IndexFunc(needs, func(need cloud.Permission) bool { return need.Protocol == protocol }); at >= 0 {
			needs[at].From = min(needs[at].From, port)
			needs[at].To = max(needs[at].To, port)
		} else {
			needs = append(needs, cloud.Permission{Protocol: protocol, From: port, To: port, Source: source, Description: naming.PermissionMark})
		}
	}
	for _, protocol := range cloud.IPProtocols(b.protocol) {
		add(protocol, port)
	}
	add("tcp", cmp.Or(b.healthPort, port))
	return needs
}

// admit widens our rule for the source, and never narrows it: other stacks rely on it too.
func (f *Follower) admit(ctx context.Context, id string, need cloud.Permission) error {
	known := f.Memory.network.groups
	admitted := func() bool {
		return known[id] == nil || slices.ContainsFunc(known[id].Permissions, func(have cloud.Permission) bool { return cloud.Covers(have, need) })
	}
	if admitted() {
		return nil
	}
	f.Widening.Lock()
	defer f.Widening.Unlock()
	delete(known, id)
	if err := f.readGroups(ctx, []string{id}); err != nil {
		return err
	}
	if admitted() {
		return nil
	}
	var narrower []cloud.Permission
	for _, have := range known[id].Permissions {
		bothOurs := need.Description == naming.PermissionMark && have.Description == naming.PermissionMark
		if bothOurs && have.Source == need.Source && have.Protocol == need.Protocol {
			need.From = min(need.From, have.From)
			need.To = max(need.To, have.To)
			narrower = append(narrower, have)
		}
	}
	if err := f.Authorize(ctx, known[id], []cloud.Permission{need}); err != nil {
		return err
	}
	return f.Revoke(ctx, known[id], narrower)
}

// locate finds the security group of each target that is new.
func (f *Follower) locate(ctx context.Context, in Reader, desired map[*Binding][]candidate) error {
	known := &f.Memory.network
	groupOf := map[string]string{}
	addresses := map[string]string{}
	instanceOfTarget := map[string]string{}
	for b, candidates := range desired {
		for _, one := range candidates {
			if group, ok := known.groupOf[one.id]; ok {
				groupOf[one.id] = group
			} else if b.TargetType == types.TargetTypeEnumIp {
				addresses[one.id] = one.node
			} else {
				instanceOfTarget[one.id] = one.id
			}
		}
	}
	choices := map[string][]string{}
	byFilter := map[string][]string{}
	for _, address := range lists.SortedKeys(addresses) {
		filter := "addresses.private-ip-address"
		if strings.Contains(address, ":") {
			filter = "ipv6-addresses.ipv6-address"
		}
		byFilter[filter] = append(byFilter[filter], address)
	}
	var interfaces []cloud.Interface
	for _, filter := range lists.SortedKeys(byFilter) {
		found, err := f.Network.Interfaces(ctx, filter, byFilter[filter])
		interfaces = append(interfaces, found...)
		if err != nil {
			return err
		}
	}
	for address, nodeName := range addresses {
		choices[address] = nil
		if at := interfaceOf(interfaces, address); at >= 0 {
			choices[address] = interfaces[at].Groups
			continue
		}
		// An address from a delegated prefix matches no filter, so its node's interfaces are searched.
		if node, err := in.Nodes.Get("", nodeName); err == nil && instanceOf(node) != "" {
			instanceOfTarget[address] = instanceOf(node)
		} else if err != nil && !errors.Is(err, read.ErrNotFound) {
			return err
		}
	}
	interfaces, err := f.Network.Interfaces(ctx, "attachment.instance-id", lists.SortedSet(slices.Collect(maps.Values(instanceOfTarget))))
	if err != nil {
		return err
	}
	for id, instance := range instanceOfTarget {
		choices[id] = nil
		at := interfaceOf(interfaces, id)
		if at < 0 {
			at = slices.IndexFunc(interfaces, func(one cloud.Interface) bool { return one.Instance == instance && one.Primary })
		}
		if at >= 0 {
			choices[id] = interfaces[at].Groups
		}
	}
	if err := f.readGroups(ctx, lists.SortedSet(slices.Concat(slices.Collect(maps.Values(choices))...))); err != nil {
		return err
	}
	for id, groups := range choices {
		groupOf[id] = f.chooseGroup(groups)
	}
	known.groupOf = groupOf
	return nil
}

// interfaceOf returns the index of the one that has the address, alone or in a prefix, or -1.
func interfaceOf(interfaces []cloud.Interface, id string) int {
	address, _ := netip.ParseAddr(id) // An instance's ID is in no prefix.
	return slices.IndexFunc(interfaces, func(one cloud.Interface) bool {
		return slices.ContainsFunc(one.Addresses, func(own netip.Prefix) bool { return own.Contains(address) })
	})
}

func (f *Follower) readGroups(ctx context.Context, ids []string) error {
	known := &f.Memory.network
	if known.groups == nil {
		known.groups = map[string]*cloud.SecurityGroup{}
	}
	const idsPerCall = 100
	for batch := range slices.Chunk(lists.Without(ids, lists.SortedKeys(known.groups)), idsPerCall) {
		groups, err := f.Network.SecurityGroups(ctx, map[string][]string{"group-id": batch})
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
// EndpointSlice can name any address, and must not open up a machine outside the cluster.
func (f *Follower) chooseGroup(ids []string) string {
	for _, id := range lists.SortedSet(ids) {
		g := f.Memory.network.groups[id]
		if g == nil {
			continue
		}
		if _, ours := g.Tags[naming.ClusterTagPrefix+f.Cluster]; ours {
			return id
		}
	}
	return ""
}
