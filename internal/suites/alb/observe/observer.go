package observe

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/pass"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/stack"
)

const (
	arnsPerCall = 20
	pageSize    = 400
)

// Observer reads one stack from AWS.
type Observer struct {
	*pass.Pass
	stack.Identity
	Finder *Finder
	// Reads is what earlier passes have read.
	Reads *Reads
	// AskedNames are the names that the objects ask the load balancer to have.
	AskedNames []string
	// Addresses are the host names in the objects' statuses.
	Addresses []string

	// VPCNetwork is filled by ObserveSubnets and ObserveGateways.
	VPCNetwork stack.Network
}

// Observe finds the stack, all but its listeners, in a number of calls that does
// not depend on the rest of the account. The index of tags lags, so it only
// suggests ARNs; names and the last pass suggest more, and each is then read.
func (o *Observer) Observe(ctx context.Context, arns []string) (*stack.Stack, error) {
	if !o.Reads.indexed {
		tagged, err := o.Finder.Tagged(ctx, o.OwnTags)
		if err != nil {
			return nil, err
		}
		arns = lists.SortedSet(slices.Concat(lists.SortedKeys(tagged), arns))
		o.Reads.indexed = true
	}
	ofKind := func(kind string) []string {
		return slices.DeleteFunc(slices.Clone(arns), func(arn string) bool { return !strings.Contains(arn, kind) })
	}
	s := &stack.Stack{Listeners: map[int32]*stack.Listener{}, TargetGroups: map[string]*stack.TargetGroup{}}
	if err := o.observeBalancers(ctx, s, ofKind(":loadbalancer/")); err != nil {
		return nil, err
	}
	upstream, err := o.observeUpstream(ctx, s)
	if err != nil {
		return nil, err
	}
	arns = lists.SortedSet(slices.Concat(arns, upstream))
	if err := o.observeTargetGroups(ctx, s, ofKind(":targetgroup/")); err != nil {
		return nil, err
	}
	groups, err := o.Network.SecurityGroups(ctx, naming.TagFilters(o.OwnTags))
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(groups, func(g cloud.SecurityGroup) bool {
		return cmp.Or(g.Tags[naming.TagName], g.Name) == o.Name && naming.HasAll(g.Tags, o.OwnTags)
	})
	if at >= 0 {
		s.SecurityGroup = &groups[at]
	}
	s.BackendGroups, err = o.FindBackendGroups(ctx)
	if err != nil {
		return nil, err
	}
	if err := o.observeUpstreamGroups(ctx, s); err != nil {
		return nil, err
	}
	return s, nil
}

func (o *Observer) observeBalancers(ctx context.Context, s *stack.Stack, arns []string) error {
	var all []*stack.Balancer
	for _, arn := range arns {
		found, err := o.Finder.FindBalancer(ctx, &elb.DescribeLoadBalancersInput{LoadBalancerArns: []string{arn}})
		if err != nil {
			return err
		}
		if found != nil && naming.HasAll(found.Tags, o.OwnTags) {
			all = append(all, found)
		}
	}
	names := []string{o.Name}
	for _, name := range o.AskedNames {
		name = strings.TrimSpace(name)
		if naming.IsBalancerName(name) {
			names = append(names, name)
		}
	}
	for _, name := range lists.SortedSet(names) {
		if slices.ContainsFunc(all, func(b *stack.Balancer) bool { return aws.ToString(b.LoadBalancerName) == name }) {
			continue
		}
		found, err := o.Finder.FindBalancer(ctx, &elb.DescribeLoadBalancersInput{Names: []string{name}})
		switch {
		case err != nil:
			return err
		case found == nil:
		case naming.HasAll(found.Tags, o.OwnTags):
			all = append(all, found)
		default:
			s.TakenNames = append(s.TakenNames, name)
		}
	}
	for _, b := range all {
		if err := o.ReadAttributes(ctx, b); err != nil {
			return err
		}
	}
	if len(all) > 0 {
		slices.SortStableFunc(all, func(a, b *stack.Balancer) int { return aws.ToTime(a.CreatedTime).Compare(aws.ToTime(b.CreatedTime)) })
		s.Balancer = all[0]
		s.Spares = all[1:]
	}
	return nil
}

// ReadAttributes fills in a load balancer's attributes.
func (o *Observer) ReadAttributes(ctx context.Context, b *stack.Balancer) error {
	out, err := o.ELB.DescribeLoadBalancerAttributes(ctx, &elb.DescribeLoadBalancerAttributesInput{LoadBalancerArn: &b.ARN})
	if err != nil {
		return err
	}
	for _, attribute := range out.Attributes {
		b.Attributes[aws.ToString(attribute.Key)] = aws.ToString(attribute.Value)
	}
	return nil
}

func (o *Observer) observeTargetGroups(ctx context.Context, s *stack.Stack, arns []string) (err error) {
	var found []*stack.TargetGroup
	if s.Balancer != nil {
		found, err = o.Finder.FindTargetGroups(ctx, &elb.DescribeTargetGroupsInput{LoadBalancerArn: &s.Balancer.ARN, PageSize: aws.Int32(pageSize)})
		if err != nil {
			return err
		}
	}
	unattached := slices.DeleteFunc(arns, func(arn string) bool {
		return slices.ContainsFunc(found, func(g *stack.TargetGroup) bool { return g.ARN == arn })
	})
	for batch := range slices.Chunk(unattached, arnsPerCall) {
		more, err := o.Finder.findExistingGroups(ctx, batch)
		found = append(found, more...)
		if err != nil {
			return err
		}
	}
	var resources []*stack.Resource
	for _, g := range found {
		resources = append(resources, &g.Resource)
	}
	if err := o.recallTags(ctx, resources); err != nil {
		return err
	}
	for _, g := range found {
		beingTakenOver := s.TakingOver && naming.HasAll(g.Tags, o.UpstreamTags)
		if naming.HasAll(g.Tags, o.OwnTags) || beingTakenOver {
			s.TargetGroups[cmp.Or(g.Tags[naming.TagName], aws.ToString(g.TargetGroupName))] = g
		}
	}
	return nil
}

// ObserveSubnets reads the VPC's subnets, once in a pass.
func (o *Observer) ObserveSubnets(ctx context.Context) error {
	if o.VPCNetwork.SubnetsRead {
		return nil
	}
	found, err := o.Network.Subnets(ctx)
	if err != nil {
		return err
	}
	o.VPCNetwork.Subnets = found
	o.VPCNetwork.SubnetsRead = true
	return nil
}

// ObserveGateways reads which subnets route to an internet gateway.
func (o *Observer) ObserveGateways(ctx context.Context) error {
	found, err := o.Network.Gateways(ctx)
	if err != nil {
		return err
	}
	o.VPCNetwork.Gateways = found
	o.VPCNetwork.GatewaysRead = true
	return nil
}

// FindBackendGroups starts with the one that a new load balancer gets. One that was taken over makes a second.
func (o *Observer) FindBackendGroups(ctx context.Context) ([]cloud.SecurityGroup, error) {
	groups, err := o.Network.SecurityGroups(ctx, naming.TagFilters(o.BackendTags()))
	groups = slices.DeleteFunc(groups, func(g cloud.SecurityGroup) bool {
		return g.ID == o.BackendGroup || !naming.HasAll(g.Tags, o.BackendTags())
	})
	slices.SortFunc(groups, func(a, b cloud.SecurityGroup) int { return cmp.Compare(a.ID, b.ID) })
	if o.BackendGroup != "" {
		groups = slices.Insert(groups, 0, cloud.SecurityGroup{ID: o.BackendGroup})
	}
	return groups, err
}
