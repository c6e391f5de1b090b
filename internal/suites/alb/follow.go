package alb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apitypes "k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const (
	targetsPerCall = 200
	// refusedTarget is our own state, for a target that is not tried again until the next full pass.
	refusedTarget types.TargetHealthStateEnum = "refused"
)

var sharedRange = netip.MustParsePrefix("100.64.0.0/10")

// TargetInputs is what Follow reads.
type TargetInputs struct {
	Account  *Account
	Services read.Reader[corev1.Service]
	Slices   read.Reader[discoveryv1.EndpointSlice]
	Nodes    read.Reader[corev1.Node]
	Pods     read.Reader[corev1.Pod]
}

// Follow keeps a stack's targets, their security groups and their pods'
// readiness gates. It calls AWS only for a difference, or while a gate is shut.
func Follow(ctx context.Context, r *Request, in TargetInputs) ([]provision.Condition[corev1.Pod], error) {
	return newPass(r, in.Account, fitTag(r.Key)).follow(ctx, in)
}

func (p *pass) follow(ctx context.Context, in TargetInputs) ([]provision.Condition[corev1.Pod], error) {
	p.memory.mu.Lock()
	defer p.memory.mu.Unlock()
	var (
		errs             []error
		wanted           = map[*binding][]candidate{}
		gated, unhealthy = map[apitypes.UID]*corev1.Pod{}, map[apitypes.UID]bool{}
	)
	for _, b := range p.memory.bindings {
		// No read finds such a Service, though it may well exist.
		if !p.Watched.Has(b.namespace) {
			continue
		}
		targets, pods, err := in.candidates(b)
		if err != nil {
			return nil, err
		}
		if b.arn != "" {
			wanted[b] = targets
			if err := p.keepTargets(ctx, b, targets); err != nil {
				// Ensure may just have deleted the group. If somebody else has, the next pass says so.
				b.registered, errs = nil, append(errs, ignore(err, noTargetGroup))
			}
		}
		for _, one := range pods {
			if one.gated == nil {
				continue
			}
			// A group of instances says nothing about one pod, so it holds none.
			if gated[one.gated.UID] = one.gated; b.inUse && b.targetType == types.TargetTypeEnumIp && b.registered[one.target] != types.TargetHealthStateEnumHealthy {
				unhealthy[one.gated.UID] = true
			}
		}
	}
	errs = append(errs, p.openBackends(ctx, in, wanted))
	return p.gateConditions(gated, unhealthy), errors.Join(errs...)
}

// tell reports on the object that a target group is for.
func (p *pass) tell(b *binding, finding report.Finding) {
	for _, m := range p.subjects {
		if m.id == b.ingress {
			m.Findings.Add(finding)
		}
	}
}

func (p *pass) keepTargets(ctx context.Context, b *binding, wanted []candidate) error {
	if b.registered == nil || slices.ContainsFunc(wanted, func(c candidate) bool { return c.gated != nil }) {
		if err := p.readHealth(ctx, b); err != nil {
			return err
		}
	}
	var add, remove []target
	keep := map[target]bool{}
	for _, one := range wanted {
		if _, there := b.registered[one.target]; !there && !one.keepOnly && !keep[one.target] {
			add = append(add, one.target)
		}
		keep[one.target] = true
	}
	for one, state := range b.registered {
		if !keep[one] && state != refusedTarget {
			remove = append(remove, one)
		}
	}
	slices.SortFunc(remove, func(a, b target) int { return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(a.port, b.port)) })
	// Those that are going must drain even if the new ones cannot be added.
	err := errors.Join(p.register(ctx, b, add), p.deregister(ctx, b, remove))
	if at := slices.IndexFunc(wanted, func(c candidate) bool { return b.registered[c.target] == refusedTarget }); at >= 0 {
		p.tell(b, report.Refusef(reasonTargets, "", "%s of Service %s cannot be a target", wanted[at].id, b.service).
			Fix("use running instances, or addresses in the VPC, RFC 1918 or %s", sharedRange))
	}
	return err
}

func (p *pass) readHealth(ctx context.Context, b *binding) error {
	states := map[target]types.TargetHealthStateEnum{}
	for one, state := range b.registered {
		if state == refusedTarget {
			states[one] = state
		}
	}
	if !isPlanned(b.arn) {
		out, err := p.ELB.DescribeTargetHealth(ctx, &elb.DescribeTargetHealthInput{TargetGroupArn: &b.arn})
		if err != nil {
			return err
		}
		for _, d := range out.TargetHealthDescriptions {
			if state := d.TargetHealth.State; state != types.TargetHealthStateEnumDraining && state != types.TargetHealthStateEnumUnhealthyDraining {
				states[target{aws.ToString(d.Target.Id), aws.ToInt32(d.Target.Port)}] = state
			}
		}
	}
	b.registered, b.asked = states, time.Now()
	return nil
}

// describeTargets leaves out, and marks, the addresses that AWS does not allow.
func (p *pass) describeTargets(ctx context.Context, b *binding, targets []target, adding bool) (list []types.TargetDescription, err error) {
	known := &p.memory.network
	for _, one := range targets {
		description := types.TargetDescription{Id: &one.id, Port: &one.port}
		if address, notIP := netip.ParseAddr(one.id); notIP == nil {
			if known.ranges == nil {
				if known.ranges, err = p.Network.Ranges(ctx); err != nil {
					return nil, err
				}
			}
			if b.otherVPC || !slices.ContainsFunc(known.ranges, func(r netip.Prefix) bool { return r.Contains(address) }) {
				if description.AvailabilityZone = aws.String("all"); adding && !address.IsPrivate() && !sharedRange.Contains(address) {
					b.registered[one] = refusedTarget
					continue
				}
			}
		}
		list = append(list, description)
	}
	return list, nil
}

func (p *pass) register(ctx context.Context, b *binding, targets []target) error {
	list, err := p.describeTargets(ctx, b, targets, true)
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(list, targetsPerCall) {
		if err := p.registerBatch(ctx, b, batch); refusal(err) {
			p.tell(b, report.Refusef(reasonRefused, "", "%v", err).Fix("raise the quota, or use fewer targets"))
			p.RecheckAfter(p.slowPoll())
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// registerBatch halves a batch that has a bad target, since one fails them all.
func (p *pass) registerBatch(ctx context.Context, b *binding, batch []types.TargetDescription) error {
	err := p.change(fmt.Sprintf("register %d targets in %s", len(batch), b.name), func() error {
		return errorOf(p.ELB.RegisterTargets(ctx, &elb.RegisterTargetsInput{TargetGroupArn: &b.arn, Targets: batch}))
	})
	state := types.TargetHealthStateEnumInitial
	switch half := len(batch) / 2; {
	case cloud.Is(err, "InvalidTarget") && half > 0:
		return errors.Join(p.registerBatch(ctx, b, batch[:half]), p.registerBatch(ctx, b, batch[half:]))
	case cloud.Is(err, "InvalidTarget"):
		state = refusedTarget
	case err != nil:
		return err
	}
	for _, one := range batch {
		b.registered[target{*one.Id, *one.Port}] = state
	}
	return nil
}

func (p *pass) deregister(ctx context.Context, b *binding, targets []target) error {
	list, err := p.describeTargets(ctx, b, targets, false)
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(list, targetsPerCall) {
		if err := p.change(fmt.Sprintf("deregister %d targets from %s", len(batch), b.name), func() error {
			return errorOf(p.ELB.DeregisterTargets(ctx, &elb.DeregisterTargetsInput{TargetGroupArn: &b.arn, Targets: batch}))
		}); err != nil {
			return err
		}
		for _, one := range batch {
			delete(b.registered, target{*one.Id, *one.Port})
		}
	}
	return nil
}
