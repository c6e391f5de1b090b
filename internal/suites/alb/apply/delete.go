package apply

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/wanted"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Deletion describes the end of a stack.
type Deletion struct {
	// Leaving had a right to the stack. With nobody leaving, the stack is an orphan.
	Leaving []*wanted.Member
	// Withdraw takes the load balancer's address out of the objects' statuses, and Save writes those.
	Withdraw func()
	Save     func(context.Context) error
	// HoldRecord, unless it is nil, stays on the emptied security group, since another namespace waits for the group's name.
	HoldRecord cloud.Tags
}

// DeleteStack deletes all that the stack has, unless its load balancer is protected.
func (a *Applier) DeleteStack(ctx context.Context, d Deletion) error {
	if a.TakingOver && !naming.HasAll(a.Balancer.Tags, a.OwnTags) {
		return nil
	}
	a.abandoned = len(d.Leaving) > 0
	if b := a.Balancer; b != nil {
		attributes := map[string]string{}
		for _, m := range d.Leaving {
			asked := m.AnnotationPairs(annotation.BalancerAttributes)
			if value, ok := asked[cloud.DeletionProtection]; ok && attributes[cloud.DeletionProtection] != "true" {
				attributes[cloud.DeletionProtection] = value
			}
		}
		// Only an Ingress can take its protection back, so an orphan keeps it.
		isOrphan := len(d.Leaving) == 0
		if b.Attributes[cloud.DeletionProtection] == "true" && (isOrphan || b.Protected(attributes)) {
			a.RecheckAfter(a.SlowPollInterval())
			return provision.Terminal(report.Refusef(reason.DeletionProtected, annotation.Field(annotation.BalancerAttributes), "the load balancer %s has deletion protection", aws.ToString(b.LoadBalancerName)).
				Fix("set %s=false", cloud.DeletionProtection))
		}
	}
	if err := a.tagAsOurs(ctx); err != nil {
		return err
	}
	d.Withdraw()
	if a.Balancer != nil {
		// The name is known only while the load balancer exists.
		if err := d.Save(ctx); err != nil {
			return err
		}
		a.Spares = append(a.Spares, a.Balancer)
	}
	if err := a.deleteSpares(ctx); err != nil {
		return err
	}
	for _, name := range lists.SortedKeys(a.TargetGroups) {
		if err := a.deleteTargetGroup(ctx, name); err != nil {
			return err
		}
	}
	if d.HoldRecord != nil && a.SecurityGroup != nil {
		return errors.Join(a.keepSecurityGroupAsRecord(ctx, d.HoldRecord), a.releaseBackendGroups(ctx))
	}
	if err := a.deleteSecurityGroup(ctx); err != nil {
		return err
	}
	return a.releaseBackendGroups(ctx)
}

// keepSecurityGroupAsRecord empties the stack's group and tags it with the hold, which then outlasts a restart.
func (a *Applier) keepSecurityGroupAsRecord(ctx context.Context, record cloud.Tags) error {
	g := a.SecurityGroup
	if err := a.Revoke(ctx, g, g.Permissions); err != nil {
		return err
	}
	tags := lackedTags(g.Tags, record)
	if len(tags) == 0 {
		return nil
	}
	return a.Change("record the group's owner on the security group "+g.Name, func() error { return a.Network.Tag(ctx, g.ID, tags) })
}
