package targets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apitypes "k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/pass"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/reason"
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

// Reader finds what should be a target.
type Reader struct {
	Services read.Reader[corev1.Service]
	Slices   read.Reader[discoveryv1.EndpointSlice]
	Nodes    read.Reader[corev1.Node]
	Pods     read.Reader[corev1.Pod]
}

// Follower keeps the targets of one key's target groups, for one pass.
type Follower struct {
	*pass.Pass
	Key    string
	Memory *Memory
	// Gates is shared by all keys.
	Gates *GateWaits
	// Widening is the account's. It keeps two keys from replacing one rule of a target's security group at once.
	Widening *sync.Mutex
}

// Follow registers and deregisters targets, opens their security groups, and returns the conditions for pods' gates.
func (f *Follower) Follow(ctx context.Context, in Reader) ([]provision.Condition[corev1.Pod], error) {
	f.Memory.mu.Lock()
	defer f.Memory.mu.Unlock()
	var (
		errs             []error
		desired          = map[*Binding][]candidate{}
		gated, unhealthy = map[apitypes.UID]*corev1.Pod{}, map[apitypes.UID]bool{}
	)
	for _, b := range f.Memory.bindings {
		// No read finds such a Service, though it may well exist.
		if !f.Watched.Has(b.Namespace) {
			continue
		}
		targets, pods, err := in.candidates(b)
		if err != nil {
			return nil, err
		}
		if b.arn != "" {
			desired[b] = targets
			if err := f.keepTargets(ctx, b, targets); err != nil {
				// Ensure may just have deleted the group. If somebody else has, the next pass says so.
				b.registered = nil
				errs = append(errs, cloud.Ignore(err, cloud.NoTargetGroup))
			}
		}
		for _, one := range pods {
			if one.gated == nil {
				continue
			}
			gated[one.gated.UID] = one.gated
			// A group of instances says nothing about one pod, so it holds none.
			holdsPods := b.InUse && b.TargetType == types.TargetTypeEnumIp
			if holdsPods && b.registered[one.target] != types.TargetHealthStateEnumHealthy {
				unhealthy[one.gated.UID] = true
			}
		}
	}
	errs = append(errs, f.openBackends(ctx, in, desired))
	return f.gateConditions(gated, unhealthy), errors.Join(errs...)
}

// reportOnOwner reports on the object that a target group is for.
func (f *Follower) reportOnOwner(b *Binding, finding report.Finding) {
	for _, m := range f.Subjects {
		if m.ID == b.Ingress {
			m.Findings.Add(finding)
		}
	}
}

func (f *Follower) keepTargets(ctx context.Context, b *Binding, desired []candidate) error {
	if b.registered == nil || slices.ContainsFunc(desired, func(c candidate) bool { return c.gated != nil }) {
		if err := f.readHealth(ctx, b); err != nil {
			return err
		}
	}
	var add, remove []target
	keep := map[target]bool{}
	for _, one := range desired {
		_, isRegistered := b.registered[one.target]
		isRepeat := keep[one.target]
		if !isRegistered && !isRepeat && !one.keepOnly {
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
	err := errors.Join(f.register(ctx, b, add), f.deregister(ctx, b, remove))
	if at := slices.IndexFunc(desired, func(c candidate) bool { return b.registered[c.target] == refusedTarget }); at >= 0 {
		f.reportOnOwner(b, report.Refusef(reason.TargetsUnreachable, "", "%s of Service %s cannot be a target", desired[at].id, b.Service).
			Fix("use running instances, or addresses in the VPC, RFC 1918 or %s", sharedRange))
	}
	return err
}

func (f *Follower) readHealth(ctx context.Context, b *Binding) error {
	states := map[target]types.TargetHealthStateEnum{}
	for one, state := range b.registered {
		if state == refusedTarget {
			states[one] = state
		}
	}
	if !pass.IsPlanned(b.arn) {
		out, err := f.ELB.DescribeTargetHealth(ctx, &elb.DescribeTargetHealthInput{TargetGroupArn: &b.arn})
		if err != nil {
			return err
		}
		for _, d := range out.TargetHealthDescriptions {
			if state := d.TargetHealth.State; state != types.TargetHealthStateEnumDraining && state != types.TargetHealthStateEnumUnhealthyDraining {
				states[target{id: aws.ToString(d.Target.Id), port: aws.ToInt32(d.Target.Port)}] = state
			}
		}
	}
	b.registered = states
	b.asked = time.Now()
	return nil
}

// describeTargets puts targets in AWS's form, in which an address outside the VPC belongs to all zones.
func (f *Follower) describeTargets(ctx context.Context, b *Binding, targets []target) (list []types.TargetDescription, err error) {
	known := &f.Memory.network
	for _, one := range targets {
		description := types.TargetDescription{Id: &one.id, Port: &one.port}
		if address, notIP := netip.ParseAddr(one.id); notIP == nil {
			if known.ranges == nil {
				known.ranges, err = f.Network.Ranges(ctx)
				if err != nil {
					return nil, err
				}
			}
			inVPC := slices.ContainsFunc(known.ranges, func(r netip.Prefix) bool { return r.Contains(address) })
			if b.OtherVPC || !inVPC {
				description.AvailabilityZone = aws.String("all")
			}
		}
		list = append(list, description)
	}
	return list, nil
}

// mayBeTarget is false for a public address outside the VPC, which AWS does not allow.
func mayBeTarget(description types.TargetDescription) bool {
	if description.AvailabilityZone == nil {
		return true
	}
	address, _ := netip.ParseAddr(*description.Id) // Only an address is given a zone.
	return address.IsPrivate() || sharedRange.Contains(address)
}

func (f *Follower) register(ctx context.Context, b *Binding, targets []target) error {
	described, err := f.describeTargets(ctx, b, targets)
	if err != nil {
		return err
	}
	var allowed []types.TargetDescription
	for i, description := range described {
		if mayBeTarget(description) {
			allowed = append(allowed, description)
		} else {
			b.registered[targets[i]] = refusedTarget
		}
	}
	for batch := range slices.Chunk(allowed, targetsPerCall) {
		err := f.registerBatch(ctx, b, batch)
		if cloud.IsRefusal(err) {
			f.reportOnOwner(b, report.Refusef(reason.RefusedByAWS, "", "%v", err).Fix("raise the quota, or use fewer targets"))
			f.RecheckAfter(f.SlowPollInterval())
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// registerBatch registers targets in one call. One bad target fails them all, so it then tries each half.
func (f *Follower) registerBatch(ctx context.Context, b *Binding, batch []types.TargetDescription) error {
	err := f.Change(fmt.Sprintf("register %d targets in %s", len(batch), b.name), func() error {
		return cloud.ErrorOf(f.ELB.RegisterTargets(ctx, &elb.RegisterTargetsInput{TargetGroupArn: &b.arn, Targets: batch}))
	})
	state := types.TargetHealthStateEnumInitial
	switch half := len(batch) / 2; {
	case cloud.Is(err, "InvalidTarget") && half > 0:
		return errors.Join(f.registerBatch(ctx, b, batch[:half]), f.registerBatch(ctx, b, batch[half:]))
	case cloud.Is(err, "InvalidTarget"):
		state = refusedTarget
	case err != nil:
		return err
	}
	for _, one := range batch {
		b.registered[target{id: *one.Id, port: *one.Port}] = state
	}
	return nil
}

func (f *Follower) deregister(ctx context.Context, b *Binding, targets []target) error {
	list, err := f.describeTargets(ctx, b, targets)
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(list, targetsPerCall) {
		err := f.Change(fmt.Sprintf("deregister %d targets from %s", len(batch), b.name), func() error {
			return cloud.ErrorOf(f.ELB.DeregisterTargets(ctx, &elb.DeregisterTargetsInput{TargetGroupArn: &b.arn, Targets: batch}))
		})
		if err != nil {
			return err
		}
		for _, one := range batch {
			delete(b.registered, target{id: *one.Id, port: *one.Port})
		}
	}
	return nil
}

// Empty deregisters all of a target group's targets.
func (f *Follower) Empty(ctx context.Context, b *Binding) error {
	return cloud.Ignore(f.keepTargets(ctx, b, nil), cloud.NoTargetGroup)
}
