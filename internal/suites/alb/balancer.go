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

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

func (p *pass) applyBalancer(ctx context.Context) error {
	pl := p.plan
	if pl.replace {
		// A target group serves one load balancer, so the old one goes first.
		p.spares, p.balancer, p.listeners = append(p.spares, p.balancer), nil, map[int32]*listener{}
	}
	if err := p.deleteSpares(ctx); err != nil {
		return err
	}
	groups := pl.userGroups
	if pl.ownGroup {
		groups = append(slices.Clone(groups), p.securityGroup.ID)
	}
	var err error
	if shared := p.attachedBackendGroup(); pl.backendGroup {
		if shared == "" {
			p.attaching.Lock()
			defer p.attaching.Unlock()
			if shared, err = p.ensureBackendGroup(ctx); err != nil {
				return p.blame(err, pl.active...)
			}
		}
		groups = append(slices.Clone(groups), shared)
	}
	if groups = sortedSet(groups); p.balancer == nil {
		err = p.createBalancer(ctx, groups)
	} else {
		err = p.updateBalancer(ctx, groups)
	}
	if err != nil {
		return err
	}
	if state := p.balancer.State; state != nil && state.Code == types.LoadBalancerStateEnumFailed {
		for _, m := range p.members {
			m.Findings.Add(report.Refusef(reasonRefused, "", "AWS could not set the load balancer up: %s", aws.ToString(state.Reason)).Fix("delete it in AWS, and it is made again"))
		}
	}
	return p.applyBalancerAttributes(ctx)
}

func (p *pass) createBalancer(ctx context.Context, groups []string) error {
	pl := p.plan
	created := newBalancer(types.LoadBalancer{LoadBalancerArn: new(planned + pl.name), LoadBalancerName: &pl.name, SecurityGroups: groups}, pl.tags)
	err := p.change(fmt.Sprintf("create the %s load balancer %s", pl.scheme, pl.name), func() error {
		in := &elb.CreateLoadBalancerInput{
			Name: &pl.name, Type: p.balancerType, Scheme: types.LoadBalancerSchemeEnum(pl.scheme),
			IpAddressType: types.IpAddressType(pl.addressType), SecurityGroups: groups, Tags: tagList(pl.tags),
		}
		in.Subnets, in.SubnetMappings = pl.placement()
		out, err := p.ELB.CreateLoadBalancer(ctx, in)
		if err != nil {
			return err
		}
		// AWS answers with an existing load balancer of the same name and settings, which somebody may just have made.
		if created, err = p.findBalancer(ctx, &elb.DescribeLoadBalancersInput{LoadBalancerArns: []string{aws.ToString(out.LoadBalancers[0].LoadBalancerArn)}}); err != nil {
			return err
		} else if created == nil {
			return &types.LoadBalancerNotFoundException{}
		} else if !hasAll(created.tags, p.ownTags) {
			return &types.DuplicateLoadBalancerNameException{}
		}
		return nil
	})
	if err != nil {
		return p.blame(err, pl.active...)
	}
	p.balancer = created
	if len(pl.pairs(balancerAttributes)) == 0 || p.DryRun {
		return nil
	}
	return p.readAttributes(ctx, created)
}

func (p *pass) updateBalancer(ctx context.Context, groups []string) error {
	pl, b := p.plan, p.balancer
	for _, step := range []struct {
		setting    string
		have, want []string
		call       func() error
	}{
		{securityGroups, sortedSet(b.SecurityGroups), groups, func() error {
			return errorOf(p.ELB.SetSecurityGroups(ctx, &elb.SetSecurityGroupsInput{LoadBalancerArn: &b.arn, SecurityGroups: groups}))
		}},
		{subnets, b.subnets(), pl.subnets, func() error {
			in := &elb.SetSubnetsInput{LoadBalancerArn: &b.arn}
			in.Subnets, in.SubnetMappings = pl.placement()
			return errorOf(p.ELB.SetSubnets(ctx, in))
		}},
		{addressType, []string{string(cmp.Or(b.IpAddressType, types.IpAddressTypeIpv4))}, []string{pl.addressType}, func() error {
			return errorOf(p.ELB.SetIpAddressType(ctx, &elb.SetIpAddressTypeInput{LoadBalancerArn: &b.arn, IpAddressType: types.IpAddressType(pl.addressType)}))
		}},
	} {
		if slices.Equal(step.have, step.want) {
			continue
		}
		if err := p.change(fmt.Sprintf("set the load balancer's %s to %s", step.setting, strings.Join(step.want, ", ")), step.call); err != nil {
			return p.blame(err, pl.agreed[step.setting].by...)
		}
	}
	b.SecurityGroups = groups
	return p.blame(p.retag(ctx, "the load balancer", &b.resource, pl.tags), pl.givers(resourceTags, pl.pairs(resourceTags), b.tags)...)
}

// givers returns the members that give the attributes or tags that differ from those in AWS.
func (pl *plan) givers(annotation string, want, have map[string]string) (members []*member) {
	for key, value := range want {
		if have[key] != value {
			members = append(members, pl.agreed[annotation+"/"+key].by...)
		}
	}
	return members
}

func (p *pass) applyBalancerAttributes(ctx context.Context) error {
	b, want := p.balancer, p.plan.pairs(balancerAttributes)
	err := p.applyAttributes(ctx, "the load balancer", &b.resource, b.attributes, want, !p.plan.frozen, func(changes map[string]string) error {
		return p.setAttributes(ctx, b, changes)
	})
	return p.blame(err, p.plan.givers(balancerAttributes, want, b.attributes)...)
}

func (p *pass) setAttributes(ctx context.Context, b *balancer, attributes map[string]string) error {
	in := &elb.ModifyLoadBalancerAttributesInput{LoadBalancerArn: &b.arn}
	for key, value := range attributes {
		in.Attributes = append(in.Attributes, types.LoadBalancerAttribute{Key: &key, Value: &value})
	}
	return errorOf(p.ELB.ModifyLoadBalancerAttributes(ctx, in))
}

// applyAttributes notes in a tag what an attribute was before an annotation set
// it. With restore, it goes back to that once the annotation is gone.
func (p *pass) applyAttributes(ctx context.Context, of string, r *resource, have, want map[string]string, restore bool, set func(map[string]string) error) error {
	changes, notes := maps.Clone(want), cloud.Tags{}
	for key, value := range want {
		// The PROXY protocol is always set outright, and so never goes back.
		if _, noted := r.tags[tagAttribute+key]; !noted && key != proxyProtocol {
			if before, known := have[key]; known && before != value && tagText.MatchString(before) {
				notes[tagAttribute+key] = before
			}
		}
	}
	var spent []string
	for _, tag := range sortedKeys(r.tags) {
		key, isNote := strings.CutPrefix(tag, tagAttribute)
		if _, wanted := want[key]; isNote && !wanted && restore {
			// AWS refuses an empty bucket, even with the logs off.
			if spent = append(spent, tag); r.tags[tag] != "" || !strings.HasSuffix(key, ".s3.bucket") {
				changes[key] = r.tags[tag]
			}
		}
	}
	maps.DeleteFunc(changes, func(key, value string) bool { return have[key] == value })
	if err := p.addTags(ctx, of, r, notes); err != nil {
		return err
	}
	if len(changes) > 0 {
		if err := p.change(fmt.Sprintf("set the attributes %v of %s", changes, of), func() error { return set(changes) }); err != nil {
			return err
		}
		if !p.DryRun {
			maps.Copy(have, changes)
		}
	}
	return p.removeTags(ctx, of, r, spent)
}

func (p *pass) deleteSpares(ctx context.Context) error {
	for _, b := range p.spares {
		if b.tags[tagShield] != "" {
			if err := p.setShield(ctx, b, false); err != nil && !shieldRefusal(err) {
				return err
			}
		}
		if err := p.change("delete the load balancer "+aws.ToString(b.LoadBalancerName), func() error {
			// Protection that an annotation set, and that no Ingress asks for any more.
			if _, annotated := b.tags[tagAttribute+deletionProtection]; b.attributes[deletionProtection] == "true" && (annotated || p.abandoned) {
				if err := p.setAttributes(ctx, b, map[string]string{deletionProtection: "false"}); err != nil {
					return err
				}
			}
			return ignore(errorOf(p.ELB.DeleteLoadBalancer(ctx, &elb.DeleteLoadBalancerInput{LoadBalancerArn: &b.arn})), noBalancer)
		}); err != nil {
			return err
		}
	}
	p.spares = nil
	return nil
}

func tagList(tags cloud.Tags) (list []types.Tag) {
	for _, key := range sortedKeys(tags) {
		list = append(list, types.Tag{Key: &key, Value: new(tags[key])})
	}
	return list
}

// retag removes before it adds, since the record of what to remove is itself a tag.
func (p *pass) retag(ctx context.Context, of string, r *resource, want cloud.Tags) error {
	add, remove := tagChanges(r.tags, want)
	if err := p.removeTags(ctx, of, r, remove); err != nil {
		return err
	}
	return p.addTags(ctx, of, r, add)
}

func (p *pass) addTags(ctx context.Context, of string, r *resource, tags cloud.Tags) error {
	if len(tags) == 0 {
		return nil
	}
	return p.change(fmt.Sprintf("set the tags %v of %s", sortedKeys(tags), of), func() error {
		_, err := p.ELB.AddTags(ctx, &elb.AddTagsInput{ResourceArns: []string{r.arn}, Tags: tagList(tags)})
		if err == nil {
			maps.Copy(r.tags, tags)
		}
		return err
	})
}

func (p *pass) removeTags(ctx context.Context, of string, r *resource, keys []string) error {
	if len(keys) == 0 {
		return nil
	}
	return p.change(fmt.Sprintf("remove the tags %v of %s", keys, of), func() error {
		_, err := p.ELB.RemoveTags(ctx, &elb.RemoveTagsInput{ResourceArns: []string{r.arn}, TagKeys: keys})
		if err == nil {
			maps.DeleteFunc(r.tags, func(key, _ string) bool { return slices.Contains(keys, key) })
		}
		return err
	})
}
