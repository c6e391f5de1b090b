package apply

import (
	"context"
	"fmt"
	"maps"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/plan"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/stack"
	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// takeOver gives the stack our tags, with which it is ours like any other. The
// tags of AWS's controller stay, so that it can be gone back to.
func (a *Applier) takeOver(ctx context.Context) error {
	if !a.TakingOver {
		return nil
	}
	names := a.plan.TakeOver.Names
	obstacle := a.plan.TakeOver.Obstacle
	if obstacle != "" {
		a.RecheckAfter(a.SlowPollInterval())
		return provision.Terminal(report.Refusef(reason.NotTakenOver, "", "the load balancer %s is left as it is, since %s", aws.ToString(a.Balancer.LoadBalancerName), obstacle).
			Fix("make the annotations and flags describe it as it is, with every member's namespace watched and its class in place"))
	}
	b := a.Balancer
	marked := naming.Merged(a.plan.Tags, cloud.Tags{naming.TagTakingOver: "true"})
	if err := a.addTags(ctx, "the load balancer", &b.Resource, lackedTags(b.Tags, marked)); err != nil {
		return err
	}
	for _, old := range lists.SortedKeys(names) {
		g := a.TargetGroups[old]
		name := names[old]
		if err := a.addTags(ctx, "the target group "+old, &g.Resource, naming.Merged(a.plan.TargetGroups[name].Tags, cloud.Tags{naming.TagName: name})); err != nil {
			return err
		}
		delete(a.TargetGroups, old)
		a.TargetGroups[name] = g
	}
	if err := a.tagRules(ctx); err != nil {
		return err
	}
	if err := a.tagAsOurs(ctx); err != nil {
		return err
	}
	a.TakingOver = false
	return nil
}

func lackedTags(have, want cloud.Tags) cloud.Tags {
	add, _ := naming.TagChanges(have, want)
	return add
}

// tagRules says whose each rule and default action is, so that they are kept if their object is ever held.
func (a *Applier) tagRules(ctx context.Context) error {
	a.matchRules()
	for _, port := range lists.SortedKeys(a.plan.Listeners) {
		have := a.Listeners[port]
		want := a.plan.Listeners[port]
		if have == nil {
			continue
		}
		tag := func(r *stack.Resource, of *plan.Rule) error {
			// Without the Secret's version, the client secret is sent again.
			tags := naming.Merged(a.tagsFor(of), cloud.Tags{naming.TagSecret: ""})
			return a.addTags(ctx, fmt.Sprint("a rule on port ", port), r, lackedTags(r.Tags, tags))
		}
		if err := tag(&have.Resource, want.Fallback); err != nil {
			return err
		}
		for _, r := range want.Rules {
			if r.Existing == nil {
				continue
			}
			if err := tag(&r.Existing.Resource, r); err != nil {
				return err
			}
		}
	}
	return nil
}

// tagAsOurs marks the target groups and security groups that have only the tags of AWS's controller.
func (a *Applier) tagAsOurs(ctx context.Context) error {
	for _, name := range lists.SortedKeys(a.TargetGroups) {
		g := a.TargetGroups[name]
		if err := a.addTags(ctx, "the target group "+name, &g.Resource, lackedTags(g.Tags, a.OwnTags)); err != nil {
			return err
		}
	}
	tag := func(g *cloud.SecurityGroup, tags cloud.Tags) error {
		if g == nil || g.Tags[naming.TagCluster] != "" || g.ID == a.BackendGroup {
			return nil
		}
		return a.Change("take over the security group "+g.Name, func() error {
			maps.Copy(g.Tags, tags)
			return a.Network.Tag(ctx, g.ID, tags)
		})
	}
	for i := range a.BackendGroups {
		if err := tag(&a.BackendGroups[i], a.BackendTags()); err != nil {
			return err
		}
	}
	return tag(a.SecurityGroup, naming.Merged(a.OwnTags, cloud.Tags{naming.TagName: a.Name}))
}
