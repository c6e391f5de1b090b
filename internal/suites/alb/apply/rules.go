package apply

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/pass"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/plan"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/stack"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/wanted"
)

// placed is a rule on its listener.
type placed struct {
	port int32
	*stack.Rule
}

// matchRules pairs wanted rules with those of the same Ingress and conditions in AWS.
func (a *Applier) matchRules() {
	type ruleKey struct{ owner, conditions string }
	for port, l := range a.plan.Listeners {
		if a.Listeners[port] == nil {
			continue
		}
		free := map[ruleKey][]*stack.Rule{}
		for _, have := range a.Listeners[port].Rules {
			if slices.ContainsFunc(l.Rules, func(want *plan.Rule) bool { return want.Existing == have }) {
				continue
			}
			key := ruleKey{owner: have.Tags[naming.TagIngress], conditions: cloud.DescribeConditions(have.Conditions)}
			free[key] = append(free[key], have)
		}
		for _, want := range l.Rules {
			// A rule that was taken over is nobody's yet.
			for _, owner := range []string{want.OwnerID(), ""} {
				key := ruleKey{owner: owner, conditions: cloud.DescribeConditions(want.Conditions)}
				if want.Existing == nil && len(free[key]) > 0 {
					want.Existing = free[key][0]
					free[key] = free[key][1:]
				}
			}
		}
	}
}

// staleRules lists the rules in AWS that the plan does not have.
func (a *Applier) staleRules() (stale []placed) {
	for _, port := range lists.SortedKeys(a.Listeners) {
		want := a.plan.Listeners[port]
		for _, have := range a.Listeners[port].Rules {
			if want == nil || !slices.ContainsFunc(want.Rules, func(w *plan.Rule) bool { return w.Existing == have }) {
				stale = append(stale, placed{port: port, Rule: have})
			}
		}
	}
	return stale
}

// createRules adds each member's new rules behind all others, where they take no request from an existing rule.
func (a *Applier) createRules(ctx context.Context) error {
	a.matchRules()
	// Held members come last, with their claims.
	for _, m := range slices.Concat(a.plan.Active, lists.Without(a.plan.Members, a.plan.Active)) {
		if err := a.createRulesOf(ctx, m); err != nil {
			return err
		}
	}
	return nil
}

// createRulesOf creates all of a member's new rules or, if AWS refuses one, none.
func (a *Applier) createRulesOf(ctx context.Context, m *wanted.Member) error {
	var created []placed
	for port, want := range a.missingRules(m) {
		err := a.createRuleAtQuota(ctx, port, want)
		if err == nil {
			created = append(created, placed{port: port, Rule: want.Existing})
			continue
		}
		if !cloud.IsRefusal(err) {
			return err
		}
		for _, one := range created {
			if err := a.deleteRule(ctx, one); err != nil {
				return err
			}
		}
		if m.Held && !m.Unclaimed {
			m.Unclaimed = true
			return ErrReplan
		}
		return a.holdIfRefused(err, m)
	}
	return nil
}

// createRuleAtQuota creates a rule. At the quota it makes room, by deleting spare rules and then by giving up claims.
// It makes no room for a claim.
func (a *Applier) createRuleAtQuota(ctx context.Context, port int32, want *plan.Rule) error {
	for {
		err := a.createRule(ctx, port, want)
		if !cloud.Is(err, "TooManyRules") || want.Claim {
			return err
		}
		spare, found := a.spareRule(want.Owner)
		if !found {
			dropped := a.dropClaims()
			if dropped {
				return ErrReplan
			}
			return err
		}
		if err := a.deleteRule(ctx, spare); err != nil {
			return err
		}
	}
}

func (a *Applier) missingRules(m *wanted.Member) iter.Seq2[int32, *plan.Rule] {
	return func(yield func(int32, *plan.Rule) bool) {
		for _, port := range lists.SortedKeys(a.plan.Listeners) {
			for _, want := range a.plan.Listeners[port].Rules {
				if want.Owner != m || want.Existing != nil {
					continue
				}
				if !yield(port, want) {
					return
				}
			}
		}
	}
}

// spareRule finds room at the quota: a rule that no member has or, if that
// makes room for all its new ones, one that this member no longer wants.
func (a *Applier) spareRule(m *wanted.Member) (placed, bool) {
	var own []placed
	for _, stale := range a.staleRules() {
		switch id := stale.Tags[naming.TagIngress]; {
		case id == m.ID:
			own = append(own, stale)
		case !slices.ContainsFunc(a.plan.Members, func(other *wanted.Member) bool { return other.ID == id }):
			return stale, true
		}
	}
	missing := 0
	for range a.missingRules(m) {
		missing++
	}
	if len(own) < missing {
		return placed{}, false
	}
	return own[0], true
}

func (a *Applier) createRule(ctx context.Context, port int32, want *plan.Rule) error {
	l := a.Listeners[port]
	created := &stack.Rule{
		Rule:           types.Rule{Conditions: want.Conditions, Actions: a.resolved(want.Answer)},
		Resource:       stack.Resource{ARN: pass.PlannedID, Tags: a.tagsFor(want)},
		PriorityNumber: l.FreePriority(),
	}
	err := a.Change(fmt.Sprintf("create the rule %s on port %d", cloud.DescribeConditions(want.Conditions), port), func() error {
		out, err := a.ELB.CreateRule(ctx, &elb.CreateRuleInput{
			ListenerArn: &l.ARN,
			Priority:    new(created.PriorityNumber),
			Conditions:  created.Conditions,
			Actions:     created.Actions,
			Tags:        tagList(created.Tags),
		})
		if err == nil {
			created.ARN = aws.ToString(out.Rules[0].RuleArn)
		}
		return err
	})
	if err == nil {
		want.Existing = created
		l.Rules = append(l.Rules, created)
		a.Observer.NoteTags(&created.Resource)
	}
	return err
}

// updateRules changes actions, puts the rules in order and only then deletes the stale ones.
func (a *Applier) updateRules(ctx context.Context) error {
	for _, port := range lists.SortedKeys(a.plan.Listeners) {
		for _, want := range a.plan.Listeners[port].Rules {
			have := want.Existing
			of := fmt.Sprintf("the rule %s on port %d", cloud.DescribeConditions(want.Conditions), port)
			if a.differs(want, have.Actions, have.Tags) {
				err := a.Change("change "+of, func() error {
					return cloud.ErrorOf(a.ELB.ModifyRule(ctx, &elb.ModifyRuleInput{RuleArn: &have.ARN, Actions: a.resolved(want.Answer)}))
				})
				if err != nil {
					return a.holdIfRefused(err, want.Owner)
				}
			}
			if err := a.retag(ctx, of, &have.Resource, a.tagsFor(want)); err != nil {
				return err
			}
		}
		if err := a.orderRules(ctx, port); err != nil {
			return err
		}
	}
	for _, stale := range a.staleRules() {
		if a.plan.Listeners[stale.port] == nil {
			continue // It goes with its listener.
		}
		if err := a.deleteRule(ctx, stale); err != nil {
			return err
		}
	}
	return nil
}

// orderRules moves all rules in one call, so that no request sees half an order.
func (a *Applier) orderRules(ctx context.Context, port int32) error {
	var order []*stack.Rule
	for _, want := range a.plan.Listeners[port].Rules {
		order = append(order, want.Existing)
	}
	if slices.IsSortedFunc(order, func(a, b *stack.Rule) int { return cmp.Compare(a.PriorityNumber, b.PriorityNumber) }) {
		return nil
	}
	in := &elb.SetRulePrioritiesInput{}
	next := int32(0)
	for _, r := range append(order, lists.Without(a.Listeners[port].Rules, order)...) {
		next++
		if r.PriorityNumber != next {
			in.RulePriorities = append(in.RulePriorities, types.RulePriorityPair{RuleArn: &r.ARN, Priority: new(next)})
		}
	}
	return a.Change(fmt.Sprint("reorder the rules on port ", port), func() error { return cloud.ErrorOf(a.ELB.SetRulePriorities(ctx, in)) })
}

func (a *Applier) deleteRule(ctx context.Context, stale placed) error {
	err := a.Change(fmt.Sprintf("delete the rule %s on port %d", cloud.DescribeConditions(stale.Conditions), stale.port), func() error {
		return cloud.Ignore(cloud.ErrorOf(a.ELB.DeleteRule(ctx, &elb.DeleteRuleInput{RuleArn: &stale.ARN})), cloud.NoRule)
	})
	if err == nil {
		l := a.Listeners[stale.port]
		l.Rules = lists.Without(l.Rules, []*stack.Rule{stale.Rule})
	}
	return err
}

// dropClaims gives up the claims in AWS to make room at the quota, and reports whether there were any.
func (a *Applier) dropClaims() (dropped bool) {
	for _, l := range a.plan.Listeners {
		for _, r := range l.Rules {
			if r.Claim && r.Existing != nil {
				r.Owner.Unclaimed = true
				dropped = true
			}
		}
	}
	return dropped
}
