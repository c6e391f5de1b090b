package alb

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// What the AWS Load Balancer Controller leaves on its resources and objects.
const (
	upstreamCluster    = "elbv2.k8s.aws/cluster"
	upstreamRule       = "elbv2.k8s.aws/targetGroupBinding=shared"
	ingressDomain      = "ingress.k8s.aws/"
	serviceDomain      = "service.k8s.aws/"
	reasonNotTakenOver = "NotTakenOver"
)

func (p *pass) upstreamDomain() string {
	if p.balancerType == types.LoadBalancerTypeEnumNetwork {
		return serviceDomain
	}
	return ingressDomain
}

func (p *pass) upstreamTags() cloud.Tags {
	return cloud.Tags{upstreamCluster: p.Cluster, p.upstreamDomain() + "stack": strings.TrimSuffix(p.key, serviceSuffix)}
}

// heldByUpstream reports whether the object has a finalizer of AWS's controller.
func (p *pass) heldByUpstream(object metav1.Object) bool {
	return slices.ContainsFunc(object.GetFinalizers(), func(name string) bool {
		return strings.HasPrefix(strings.TrimPrefix(name, "group."), p.upstreamDomain())
	})
}

func (p *pass) warnOfUpstreamsBalancer(object metav1.Object, findings *report.Findings) {
	if p.heldByUpstream(object) && p.balancer.tags[upstreamCluster] == "" {
		findings.Add(report.Warnf(reasonNotTakenOver, "metadata.finalizers", "the load balancer that AWS's controller made is not taken over, and will not be deleted").
			Fix("delete it in AWS once DNS has moved, and remove that controller's finalizer"))
	}
}

// checkNothingIsLeftBehind keeps the finalizers of leaving objects while AWS's controller still has a load balancer for one of them.
func (p *pass) checkNothingIsLeftBehind(ctx context.Context, leaving []metav1.Object) error {
	var stacks []string
	for _, object := range leaving {
		for _, finalizer := range object.GetFinalizers() {
			if group, ok := strings.CutPrefix(finalizer, "group."+p.upstreamDomain()); ok {
				stacks = append(stacks, group)
			} else if strings.HasPrefix(finalizer, p.upstreamDomain()) {
				stacks = append(stacks, provision.OwnKey(object))
			}
		}
	}
	for _, stack := range sortedSet(stacks) {
		tagged, err := p.tagged(ctx, cloud.Tags{upstreamCluster: p.Cluster, p.upstreamDomain() + "stack": stack})
		if err != nil {
			return err
		}
		for _, arn := range sortedKeys(tagged) {
			if !strings.Contains(arn, ":loadbalancer/") {
				continue
			}
			b, err := p.findBalancer(ctx, &elb.DescribeLoadBalancersInput{LoadBalancerArns: []string{arn}})
			if err != nil {
				return err
			}
			if b != nil && b.tags[tagStack] == "" && aws.ToString(b.VpcId) == p.VPC {
				p.RecheckAfter(p.slowPoll())
				return provision.Terminal(report.Refusef(reasonNotTakenOver, "metadata.finalizers",
					"the load balancer %s of AWS's controller was not taken over and still exists, so an object that it serves keeps its finalizers", aws.ToString(b.LoadBalancerName)).
					Fix("delete it in AWS, with its target groups and security group, or remove that controller's finalizer from the object that is leaving"))
			}
		}
	}
	return nil
}

// observeUpstream gives a stack with no load balancer the one of AWS's controller, and returns the ARNs around it.
// A member's status must name it, so that nobody gets a forgotten load balancer by naming its group.
func (p *pass) observeUpstream(ctx context.Context, s *stack) ([]string, error) {
	s.takingOver = s.balancer != nil && s.balancer.tags[tagTakingOver] != ""
	if !s.takingOver && (s.balancer != nil || !p.TakeOver || len(p.addresses) == 0) {
		return nil, nil
	}
	tagged, err := p.tagged(ctx, p.upstreamTags())
	if err != nil {
		return nil, err
	}
	for _, arn := range sortedKeys(tagged) {
		if s.takingOver || !strings.Contains(arn, ":loadbalancer/") {
			continue
		}
		b, err := p.findBalancer(ctx, &elb.DescribeLoadBalancersInput{LoadBalancerArns: []string{arn}})
		if err != nil {
			return nil, err
		}
		if b == nil || b.Type != p.balancerType || aws.ToString(b.VpcId) != p.VPC || !hasAll(b.tags, p.upstreamTags()) || b.tags[tagStack] != "" ||
			!slices.ContainsFunc(p.addresses, func(host string) bool { return strings.EqualFold(host, aws.ToString(b.DNSName)) }) {
			continue
		}
		s.balancer, s.takingOver = b, true
		if err := p.readAttributes(ctx, b); err != nil {
			return nil, err
		}
	}
	if !s.takingOver {
		return nil, nil
	}
	return sortedKeys(tagged), nil
}

func (p *pass) observeUpstreamGroups(ctx context.Context, s *stack) error {
	if !s.takingOver || len(s.balancer.SecurityGroups) == 0 {
		return nil
	}
	groups, err := p.Network.SecurityGroups(ctx, map[string][]string{"group-id": s.balancer.SecurityGroups})
	for _, g := range groups {
		switch {
		case g.Tags[tagCluster] != "" || g.ID == p.BackendGroup:
		case hasAll(g.Tags, p.upstreamTags()) && s.securityGroup == nil:
			s.securityGroup = &g
		case hasAll(g.Tags, cloud.Tags{upstreamCluster: p.Cluster, "elbv2.k8s.aws/resource": "backend-sg"}):
			s.backendGroups = append(s.backendGroups, g)
		}
	}
	return err
}

// takeOver gives the stack our tags, with which it is ours like any other. The
// tags of AWS's controller stay, so that it can be gone back to.
func (p *pass) takeOver(ctx context.Context) error {
	if !p.takingOver {
		return nil
	}
	names, obstacle := p.matchUpstreamGroups()
	obstacle = cmp.Or(p.obstacleInBalancer(), obstacle, p.obstacleInListeners(names), p.obstacleInSources())
	if obstacle != "" {
		p.RecheckAfter(p.slowPoll())
		return provision.Terminal(report.Refusef(reasonNotTakenOver, "", "the load balancer %s is left as it is, since %s", aws.ToString(p.balancer.LoadBalancerName), obstacle).
			Fix("make the annotations and flags describe it as it is, with every member's namespace watched and its class in place"))
	}
	b := p.balancer
	if err := p.addTags(ctx, "the load balancer", &b.resource, lackedTags(b.tags, merged(p.plan.tags, cloud.Tags{tagTakingOver: "true"}))); err != nil {
		return err
	}
	for _, old := range sortedKeys(names) {
		g, name := p.targetGroups[old], names[old]
		if err := p.addTags(ctx, "the target group "+old, &g.resource, merged(p.plan.targetGroups[name].tags, cloud.Tags{tagName: name})); err != nil {
			return err
		}
		delete(p.targetGroups, old)
		p.targetGroups[name] = g
	}
	if err := p.tagRules(ctx); err != nil {
		return err
	}
	if err := p.tagAsOurs(ctx); err != nil {
		return err
	}
	p.takingOver = false
	return nil
}

func lackedTags(have, want cloud.Tags) cloud.Tags {
	add, _ := tagChanges(have, want)
	return add
}

// matchUpstreamGroups returns our names for the target groups that the plan can go on using, whose targets are healthy already.
func (p *pass) matchUpstreamGroups() (names map[string]string, obstacle string) {
	names = map[string]string{}
	for _, name := range sortedKeys(p.plan.targetGroups) {
		want, unlike := p.plan.targetGroups[name], ""
		if p.targetGroups[name] != nil {
			continue
		}
		for _, old := range sortedKeys(p.targetGroups) {
			g := p.targetGroups[old]
			if g.tags[tagName] != "" || names[old] != "" || !slices.Contains(want.upstreamIDs, g.tags[p.upstreamDomain()+"resource"]) {
				continue
			}
			if g.TargetType == want.TargetType && g.Protocol == want.Protocol && cmp.Or(g.IpAddressType, types.TargetGroupIpAddressTypeEnumIpv4) == want.IpAddressType &&
				(want.ProtocolVersion == nil || cmp.Or(aws.ToString(g.ProtocolVersion), "HTTP1") == *want.ProtocolVersion) {
				names[old], unlike = name, ""
				break
			}
			unlike = fmt.Sprintf("its target group %s has %s targets and the protocol %s, and would be replaced", old, g.TargetType, g.Protocol)
		}
		obstacle = cmp.Or(obstacle, unlike)
	}
	return names, obstacle
}

// tagRules says whose each rule and default action is, so that they are kept if their object is ever held.
func (p *pass) tagRules(ctx context.Context) error {
	p.matchRules()
	for _, port := range sortedKeys(p.plan.listeners) {
		have, want := p.listeners[port], p.plan.listeners[port]
		if have == nil {
			continue
		}
		tag := func(r *resource, of *wantedRule) error {
			// Without the Secret's version, the client secret is sent again.
			tags := merged(p.tagsFor(of), cloud.Tags{tagSecret: ""})
			return p.addTags(ctx, fmt.Sprint("a rule on port ", port), r, lackedTags(r.tags, tags))
		}
		err := tag(&have.resource, want.fallback)
		for _, r := range want.rules {
			if err == nil && r.existing != nil {
				err = tag(&r.existing.resource, r)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// tagAsOurs marks the target groups and security groups that have only the tags of AWS's controller.
func (p *pass) tagAsOurs(ctx context.Context) error {
	for _, name := range sortedKeys(p.targetGroups) {
		g := p.targetGroups[name]
		if err := p.addTags(ctx, "the target group "+name, &g.resource, lackedTags(g.tags, p.ownTags)); err != nil {
			return err
		}
	}
	tag := func(g *cloud.SecurityGroup, tags cloud.Tags) error {
		if g == nil || g.Tags[tagCluster] != "" || g.ID == p.BackendGroup {
			return nil
		}
		return p.change("take over the security group "+g.Name, func() error {
			maps.Copy(g.Tags, tags)
			return p.Network.Tag(ctx, g.ID, tags)
		})
	}
	for i := range p.backendGroups {
		if err := tag(&p.backendGroups[i], p.backendTags()); err != nil {
			return err
		}
	}
	return tag(p.securityGroup, merged(p.ownTags, cloud.Tags{tagName: p.name}))
}
