package observe

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/stack"
)

// observeUpstream gives a stack with no load balancer the one of AWS's controller, and returns the ARNs around it.
// A member's status must name it, so that nobody gets a forgotten load balancer by naming its group.
func (o *Observer) observeUpstream(ctx context.Context, s *stack.Stack) ([]string, error) {
	s.TakingOver = s.Balancer != nil && s.Balancer.Tags[naming.TagTakingOver] != ""
	mayBegin := s.Balancer == nil && o.TakeOver && len(o.Addresses) > 0
	if !s.TakingOver && !mayBegin {
		return nil, nil
	}
	tagged, err := o.Finder.Tagged(ctx, o.UpstreamTags)
	if err != nil {
		return nil, err
	}
	for _, arn := range lists.SortedKeys(tagged) {
		if s.TakingOver || !strings.Contains(arn, ":loadbalancer/") {
			continue
		}
		b, err := o.Finder.FindBalancer(ctx, &elb.DescribeLoadBalancersInput{LoadBalancerArns: []string{arn}})
		if err != nil {
			return nil, err
		}
		if b == nil || !o.mayTakeOver(b) {
			continue
		}
		s.Balancer = b
		s.TakingOver = true
		if err := o.ReadAttributes(ctx, b); err != nil {
			return nil, err
		}
	}
	if !s.TakingOver {
		return nil, nil
	}
	return lists.SortedKeys(tagged), nil
}

func (o *Observer) mayTakeOver(b *stack.Balancer) bool {
	fits := b.Type == o.BalancerType && aws.ToString(b.VpcId) == o.VPC
	onlyUpstreams := naming.HasAll(b.Tags, o.UpstreamTags) && b.Tags[naming.TagStack] == ""
	inStatus := slices.ContainsFunc(o.Addresses, func(host string) bool { return strings.EqualFold(host, aws.ToString(b.DNSName)) })
	return fits && onlyUpstreams && inStatus
}

func (o *Observer) observeUpstreamGroups(ctx context.Context, s *stack.Stack) error {
	if !s.TakingOver || len(s.Balancer.SecurityGroups) == 0 {
		return nil
	}
	groups, err := o.Network.SecurityGroups(ctx, map[string][]string{"group-id": s.Balancer.SecurityGroups})
	for _, g := range groups {
		switch {
		case g.Tags[naming.TagCluster] != "" || g.ID == o.BackendGroup:
		case naming.HasAll(g.Tags, o.UpstreamTags) && s.SecurityGroup == nil:
			s.SecurityGroup = &g
		case naming.HasAll(g.Tags, cloud.Tags{naming.UpstreamCluster: o.Cluster, "elbv2.k8s.aws/resource": "backend-sg"}):
			s.BackendGroups = append(s.BackendGroups, g)
		}
	}
	return err
}
