package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/pass"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/stack"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

func (a *Applier) applyBalancer(ctx context.Context) error {
	pl := a.plan
	if pl.Replace {
		// A target group serves one load balancer, so the old one goes first.
		a.Spares = append(a.Spares, a.Balancer)
		a.Balancer = nil
		a.Listeners = map[int32]*stack.Listener{}
	}
	if err := a.deleteSpares(ctx); err != nil {
		return err
	}
	groups := pl.UserGroups
	if pl.OwnGroup {
		groups = append(slices.Clone(groups), a.SecurityGroup.ID)
	}
	var err error
	if pl.BackendGroup {
		shared := a.AttachedBackendGroup()
		if shared == "" {
			a.Attaching.Lock()
			defer a.Attaching.Unlock()
			shared, err = a.ensureBackendGroup(ctx)
			if err != nil {
				return a.holdIfRefused(err, pl.Active...)
			}
		}
		groups = append(slices.Clone(groups), shared)
	}
	groups = lists.SortedSet(groups)
	if a.Balancer == nil {
		err = a.createBalancer(ctx, groups)
	} else {
		err = a.updateBalancer(ctx, groups)
	}
	if err != nil {
		return err
	}
	if state := a.Balancer.State; state != nil && state.Code == types.LoadBalancerStateEnumFailed {
		for _, m := range a.plan.Members {
			m.Findings.Add(report.Refusef(reason.RefusedByAWS, "", "AWS could not set the load balancer up: %s", aws.ToString(state.Reason)).Fix("delete it in AWS, and it is made again"))
		}
	}
	return a.applyBalancerAttributes(ctx)
}

func (a *Applier) createBalancer(ctx context.Context, groups []string) error {
	pl := a.plan
	created := stack.NewBalancer(types.LoadBalancer{LoadBalancerArn: new(pass.PlannedID + pl.Name), LoadBalancerName: &pl.Name, SecurityGroups: groups}, pl.Tags)
	err := a.Change(fmt.Sprintf("create the %s load balancer %s", pl.Scheme, pl.Name), func() error {
		in := &elb.CreateLoadBalancerInput{
			Name:           &pl.Name,
			Type:           a.BalancerType,
			Scheme:         types.LoadBalancerSchemeEnum(pl.Scheme),
			IpAddressType:  types.IpAddressType(pl.AddressType),
			SecurityGroups: groups,
			Tags:           tagList(pl.Tags),
		}
		in.Subnets, in.SubnetMappings = pl.Placement()
		out, err := a.ELB.CreateLoadBalancer(ctx, in)
		if err != nil {
			return err
		}
		// AWS answers with an existing load balancer of the same name and settings, which somebody may just have made.
		arn := aws.ToString(out.LoadBalancers[0].LoadBalancerArn)
		created, err = a.Observer.Finder.FindBalancer(ctx, &elb.DescribeLoadBalancersInput{LoadBalancerArns: []string{arn}})
		switch {
		case err != nil:
			return err
		case created == nil:
			return &types.LoadBalancerNotFoundException{}
		case !naming.HasAll(created.Tags, a.OwnTags):
			return &types.DuplicateLoadBalancerNameException{}
		}
		return nil
	})
	if err != nil {
		return a.holdIfRefused(err, pl.Active...)
	}
	a.Balancer = created
	if len(pl.Pairs(annotation.BalancerAttributes)) == 0 || a.DryRun {
		return nil
	}
	return a.Observer.ReadAttributes(ctx, created)
}

func (a *Applier) updateBalancer(ctx context.Context, groups []string) error {
	pl := a.plan
	b := a.Balancer
	if !slices.Equal(lists.SortedSet(b.SecurityGroups), groups) {
		err := a.changeSetting(annotation.SecurityGroups, groups, func() error {
			return cloud.ErrorOf(a.ELB.SetSecurityGroups(ctx, &elb.SetSecurityGroupsInput{LoadBalancerArn: &b.ARN, SecurityGroups: groups}))
		})
		if err != nil {
			return err
		}
	}
	if !slices.Equal(b.Subnets(), pl.Subnets) {
		in := &elb.SetSubnetsInput{LoadBalancerArn: &b.ARN}
		in.Subnets, in.SubnetMappings = pl.Placement()
		err := a.changeSetting(annotation.Subnets, pl.Subnets, func() error { return cloud.ErrorOf(a.ELB.SetSubnets(ctx, in)) })
		if err != nil {
			return err
		}
	}
	if string(cmp.Or(b.IpAddressType, types.IpAddressTypeIpv4)) != pl.AddressType {
		in := &elb.SetIpAddressTypeInput{LoadBalancerArn: &b.ARN, IpAddressType: types.IpAddressType(pl.AddressType)}
		err := a.changeSetting(annotation.AddressType, []string{pl.AddressType}, func() error { return cloud.ErrorOf(a.ELB.SetIpAddressType(ctx, in)) })
		if err != nil {
			return err
		}
	}
	b.SecurityGroups = groups
	err := a.retag(ctx, "the load balancer", &b.Resource, pl.Tags)
	return a.holdIfRefused(err, pl.Givers(annotation.ResourceTags, pl.Pairs(annotation.ResourceTags), b.Tags)...)
}

// changeSetting holds the members that gave the setting, if AWS refuses the call.
func (a *Applier) changeSetting(name string, values []string, call func() error) error {
	err := a.Change(fmt.Sprintf("set the load balancer's %s to %s", name, strings.Join(values, ", ")), call)
	return a.holdIfRefused(err, a.plan.Agreed[name].By...)
}

func (a *Applier) applyBalancerAttributes(ctx context.Context) error {
	b := a.Balancer
	want := a.plan.Pairs(annotation.BalancerAttributes)
	set := func(changes map[string]string) error {
		return a.setAttributes(ctx, b, changes)
	}
	err := a.applyAttributes(ctx, attributeUpdate{
		of:       "the load balancer",
		resource: &b.Resource,
		have:     b.Attributes,
		want:     want,
		restore:  !a.plan.Frozen,
		set:      set,
	})
	return a.holdIfRefused(err, a.plan.Givers(annotation.BalancerAttributes, want, b.Attributes)...)
}

func (a *Applier) setAttributes(ctx context.Context, b *stack.Balancer, attributes map[string]string) error {
	in := &elb.ModifyLoadBalancerAttributesInput{LoadBalancerArn: &b.ARN}
	for key, value := range attributes {
		in.Attributes = append(in.Attributes, types.LoadBalancerAttribute{Key: &key, Value: &value})
	}
	return cloud.ErrorOf(a.ELB.ModifyLoadBalancerAttributes(ctx, in))
}

// deleteSpares deletes the load balancers that the stack has beside its own.
func (a *Applier) deleteSpares(ctx context.Context) error {
	for _, b := range a.Spares {
		if b.Tags[naming.TagShield] != "" {
			if err := a.endShield(ctx, b); err != nil && !cloud.IsShieldRefusal(err) {
				return err
			}
		}
		err := a.Change("delete the load balancer "+aws.ToString(b.LoadBalancerName), func() error {
			// Protection that an annotation set, and that no Ingress asks for any more.
			_, annotated := b.Tags[naming.TagAttribute+cloud.DeletionProtection]
			if b.Attributes[cloud.DeletionProtection] == "true" && (annotated || a.abandoned) {
				if err := a.setAttributes(ctx, b, map[string]string{cloud.DeletionProtection: "false"}); err != nil {
					return err
				}
			}
			return cloud.Ignore(cloud.ErrorOf(a.ELB.DeleteLoadBalancer(ctx, &elb.DeleteLoadBalancerInput{LoadBalancerArn: &b.ARN})), cloud.NoBalancer)
		})
		if err != nil {
			return err
		}
	}
	a.Spares = nil
	return nil
}
