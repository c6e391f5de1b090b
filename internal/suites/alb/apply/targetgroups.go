package apply

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/pass"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/stack"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/wanted"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

func (a *Applier) applyTargetGroups(ctx context.Context) error {
	before := len(a.TargetGroups)
	for _, name := range lists.SortedKeys(a.plan.TargetGroups) {
		want := a.plan.TargetGroups[name]
		if err := a.applyTargetGroup(ctx, name, want); err != nil {
			return a.holdIfRefused(err, want.Owner)
		}
	}
	if len(a.TargetGroups) > before && a.Balancer != nil && !a.DryRun {
		// Follow runs in between, so that no live rule is pointed at an empty group.
		return provision.Wait(time.Millisecond, "new target groups to get their targets")
	}
	return nil
}

func (a *Applier) applyTargetGroup(ctx context.Context, name string, want *wanted.TargetGroup) error {
	if a.TargetGroups[name] == nil {
		if err := a.createTargetGroup(ctx, name, want); err != nil {
			return err
		}
	}
	g := a.TargetGroups[name]
	of := "the target group " + name
	if !sameHealthCheck(want, &g.TargetGroup) {
		err := a.Change("change the health check of "+of, func() error {
			_, err := a.ELB.ModifyTargetGroup(ctx, &elb.ModifyTargetGroupInput{
				TargetGroupArn:             &g.ARN,
				HealthCheckPath:            want.HealthCheckPath,
				HealthCheckPort:            want.HealthCheckPort,
				HealthCheckProtocol:        want.HealthCheckProtocol,
				HealthCheckIntervalSeconds: want.HealthCheckIntervalSeconds,
				HealthCheckTimeoutSeconds:  want.HealthCheckTimeoutSeconds,
				HealthyThresholdCount:      want.HealthyThresholdCount,
				UnhealthyThresholdCount:    want.UnhealthyThresholdCount,
				Matcher:                    want.Matcher,
			})
			if err == nil {
				g.HealthCheckPort = want.HealthCheckPort
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	if err := a.retag(ctx, of, &g.Resource, want.Tags); err != nil {
		return err
	}
	return a.applyGroupAttributes(ctx, of, g, want.Attributes)
}

func sameHealthCheck(want *wanted.TargetGroup, have *types.TargetGroup) bool {
	sameEndpoint := want.HealthCheckProtocol == have.HealthCheckProtocol &&
		aws.ToString(want.HealthCheckPort) == aws.ToString(have.HealthCheckPort)
	sameTiming := aws.ToInt32(want.HealthCheckIntervalSeconds) == aws.ToInt32(have.HealthCheckIntervalSeconds) &&
		aws.ToInt32(want.HealthCheckTimeoutSeconds) == aws.ToInt32(have.HealthCheckTimeoutSeconds)
	sameThresholds := aws.ToInt32(want.HealthyThresholdCount) == aws.ToInt32(have.HealthyThresholdCount) &&
		aws.ToInt32(want.UnhealthyThresholdCount) == aws.ToInt32(have.UnhealthyThresholdCount)
	sameRequest := aws.ToString(want.HealthCheckPath) == aws.ToString(have.HealthCheckPath) &&
		codesOf(want.Matcher) == codesOf(have.Matcher)
	sendsNoRequest := want.HealthCheckProtocol == types.ProtocolEnumTcp
	return sameEndpoint && sameTiming && sameThresholds && (sendsNoRequest || sameRequest)
}

func codesOf(m *types.Matcher) string {
	if m == nil {
		return ""
	}
	return aws.ToString(cmp.Or(m.GrpcCode, m.HttpCode))
}

func (a *Applier) createTargetGroup(ctx context.Context, name string, want *wanted.TargetGroup) error {
	// The index may not show ours yet, and creating would also hand us somebody else's.
	found, err := a.Observer.Finder.FindTargetGroups(ctx, &elb.DescribeTargetGroupsInput{Names: []string{name}})
	if err != nil {
		return err
	}
	if len(found) > 0 {
		if err := a.Observer.Finder.ReadTags(ctx, &found[0].Resource); err != nil {
			return err
		}
		if !naming.HasAll(found[0].Tags, a.OwnTags) {
			want.Owner.Hold(report.Refusef("NameTaken", "", "the target group %s lacks this cluster's tags", name).Fix("delete it, or put its tags back"))
			a.RecheckAfter(a.SlowPollInterval())
			return ErrReplan
		}
		a.TargetGroups[name] = found[0]
		return nil
	}
	created := &stack.TargetGroup{
		TargetGroup: types.TargetGroup{
			TargetGroupName:            &name,
			Protocol:                   want.Protocol,
			TargetType:                 want.TargetType,
			IpAddressType:              want.IpAddressType,
			HealthCheckPath:            want.HealthCheckPath,
			HealthCheckPort:            want.HealthCheckPort,
			HealthCheckProtocol:        want.HealthCheckProtocol,
			HealthCheckIntervalSeconds: want.HealthCheckIntervalSeconds,
			HealthCheckTimeoutSeconds:  want.HealthCheckTimeoutSeconds,
			HealthyThresholdCount:      want.HealthyThresholdCount,
			UnhealthyThresholdCount:    want.UnhealthyThresholdCount,
			Matcher:                    want.Matcher,
		},
		Resource: stack.Resource{ARN: pass.PlannedID + name, Tags: maps.Clone(want.Tags)},
	}
	err = a.Change(fmt.Sprintf("create the target group %s for Service %s", name, want.Tags[naming.TagService]), func() error {
		in := want.CreateTargetGroupInput
		in.Tags = tagList(want.Tags)
		out, err := a.ELB.CreateTargetGroup(ctx, &in)
		if err == nil {
			created.ARN = aws.ToString(out.TargetGroups[0].TargetGroupArn)
		}
		return err
	})
	if err == nil {
		a.TargetGroups[name] = created
		a.Observer.NoteTags(&created.Resource)
	}
	return err
}

func (a *Applier) applyGroupAttributes(ctx context.Context, of string, g *stack.TargetGroup, want map[string]string) error {
	have, err := a.Observer.RecallAttributes(&g.Resource, want, func(have map[string]string) error {
		out, err := a.ELB.DescribeTargetGroupAttributes(ctx, &elb.DescribeTargetGroupAttributesInput{TargetGroupArn: &g.ARN})
		if err != nil {
			return err
		}
		for _, attribute := range out.Attributes {
			have[aws.ToString(attribute.Key)] = aws.ToString(attribute.Value)
		}
		return nil
	})
	if err != nil {
		return err
	}
	set := func(changes map[string]string) error {
		in := &elb.ModifyTargetGroupAttributesInput{TargetGroupArn: &g.ARN}
		for key, value := range changes {
			in.Attributes = append(in.Attributes, types.TargetGroupAttribute{Key: &key, Value: &value})
		}
		return cloud.ErrorOf(a.ELB.ModifyTargetGroupAttributes(ctx, in))
	}
	return a.applyAttributes(ctx, attributeUpdate{
		of:       of,
		resource: &g.Resource,
		have:     have,
		want:     want,
		restore:  true,
		set:      set,
	})
}

// pruneTargetGroups deletes those that no rule uses. It spares those of a held or closed member, which will want them again.
func (a *Applier) pruneTargetGroups(ctx context.Context) error {
	used := a.plan.Forwards()
	for _, name := range lists.SortedKeys(a.TargetGroups) {
		g := a.TargetGroups[name]
		inUse := slices.Contains(used, name) || slices.Contains(used, g.ARN)
		wantedLater := slices.ContainsFunc(a.plan.Members, func(m *wanted.Member) bool { return m.ID == g.Tags[naming.TagIngress] && (m.Held || m.Closed) })
		if inUse || wantedLater {
			continue
		}
		if err := a.deleteTargetGroup(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (a *Applier) deleteTargetGroup(ctx context.Context, name string) error {
	err := a.Change("delete the target group "+name, func() error {
		return cloud.Ignore(cloud.ErrorOf(a.ELB.DeleteTargetGroup(ctx, &elb.DeleteTargetGroupInput{TargetGroupArn: &a.TargetGroups[name].ARN})), cloud.NoTargetGroup)
	})
	if err == nil {
		delete(a.TargetGroups, name)
	}
	return err
}

// resolved returns an answer's actions with ARNs in place of target groups' names.
func (a *Applier) resolved(given wanted.Answer) []types.Action {
	actions := slices.Clone(given.Actions)
	for i, action := range actions {
		if action.ForwardConfig == nil {
			continue
		}
		config := *action.ForwardConfig
		config.TargetGroups = slices.Clone(config.TargetGroups)
		for j, tuple := range config.TargetGroups {
			name := aws.ToString(tuple.TargetGroupArn)
			if g := a.TargetGroups[name]; g != nil {
				config.TargetGroups[j].TargetGroupArn = &g.ARN
			} else if arn := a.ExternalGroups[name]; arn != "" {
				config.TargetGroups[j].TargetGroupArn = &arn
			}
		}
		actions[i].ForwardConfig = &config
	}
	return actions
}
