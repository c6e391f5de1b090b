package stack

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
)

const maxPriority = 50000

// Stack is what AWS has for one key. Only what carries the stack's tags is in it.
type Stack struct {
	// Balancer may be nil, and Spares is empty unless tags were copied or a name was changed in mid-creation.
	Balancer      *Balancer
	Spares        []*Balancer
	Listeners     map[int32]*Listener
	TargetGroups  map[string]*TargetGroup
	SecurityGroup *cloud.SecurityGroup
	// BackendGroups are shared with other stacks.
	BackendGroups []cloud.SecurityGroup
	// TakingOver is true if some of it has only the tags of AWS's controller.
	TakingOver bool
	// TakenNames are the names, among those asked for, that somebody else's load balancer has.
	TakenNames []string
}

// Resource is anything of Elastic Load Balancing that has tags.
type Resource struct {
	ARN  string
	Tags cloud.Tags
}

// Balancer is a load balancer in AWS.
type Balancer struct {
	types.LoadBalancer
	Resource
	Attributes map[string]string
}

// TargetGroup is a target group in AWS.
type TargetGroup struct {
	types.TargetGroup
	Resource
}

// Listener is a listener in AWS.
type Listener struct {
	types.Listener
	Resource
	// Rules are in order of priority, without the default.
	Rules []*Rule
	// ExtraCertificates are those besides the default.
	ExtraCertificates []string
}

// Rule is a listener's rule in AWS.
type Rule struct {
	types.Rule
	Resource
	PriorityNumber int32
}

// Owns reports whether the Ingress has a rule or a default action.
func (s *Stack) Owns(id string) bool {
	for _, l := range s.Listeners {
		if l.Owns(id) {
			return true
		}
	}
	return false
}

// Owns reports whether the Ingress has a rule or the default action here.
func (l *Listener) Owns(id string) bool {
	return l.Tags[naming.TagIngress] == id || slices.ContainsFunc(l.Rules, func(r *Rule) bool { return r.Tags[naming.TagIngress] == id })
}

// NewBalancer returns a load balancer whose attributes are still to be read.
func NewBalancer(described types.LoadBalancer, tags cloud.Tags) *Balancer {
	return &Balancer{
		LoadBalancer: described,
		Resource:     Resource{ARN: aws.ToString(described.LoadBalancerArn), Tags: tags},
		Attributes:   map[string]string{},
	}
}

// DefaultCertificate returns its ARN, or "".
func (l *Listener) DefaultCertificate() string {
	if len(l.Certificates) == 0 {
		return ""
	}
	return aws.ToString(l.Certificates[0].CertificateArn)
}

// Protected reports whether deletion protection is asked for, or was switched on by hand.
func (b *Balancer) Protected(attributes map[string]string) bool {
	if value, asked := attributes[cloud.DeletionProtection]; asked {
		return value == "true"
	}
	before, annotated := b.Tags[naming.TagAttribute+cloud.DeletionProtection]
	setByHand := !annotated || before == "true"
	return b.Attributes[cloud.DeletionProtection] == "true" && setByHand
}

// Subnets returns their IDs, in order.
func (b *Balancer) Subnets() (ids []string) {
	for _, zone := range b.AvailabilityZones {
		ids = append(ids, aws.ToString(zone.SubnetId))
	}
	return lists.SortedSet(ids)
}

// ServedIngresses lists those that have a rule, a default action or a target group.
func (s *Stack) ServedIngresses() (ids []string) {
	for _, g := range s.TargetGroups {
		ids = append(ids, g.Tags[naming.TagIngress])
	}
	for _, l := range s.Listeners {
		ids = append(ids, l.Tags[naming.TagIngress])
		for _, r := range l.Rules {
			ids = append(ids, r.Tags[naming.TagIngress])
		}
	}
	return lists.Without(lists.SortedSet(ids), []string{""})
}

// FreePriority returns the one after the last rule's or, at AWS's limit, the highest that is free.
func (l *Listener) FreePriority() int32 {
	var taken []int32
	for _, r := range l.Rules {
		taken = append(taken, r.PriorityNumber)
	}
	next := slices.Max(append(taken, 0)) + 1
	for next > maxPriority || slices.Contains(taken, next) {
		next--
	}
	return next
}

// FirstRuleWith returns the first rule whose conditions have that description. There must be one.
func (l *Listener) FirstRuleWith(conditions string) *Rule {
	return l.Rules[slices.IndexFunc(l.Rules, func(r *Rule) bool { return cloud.DescribeConditions(r.Conditions) == conditions })]
}
