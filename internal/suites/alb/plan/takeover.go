package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/naming"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/stack"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/wanted"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// upstreamSSLPolicy is the default of AWS's controller. Ours is stricter.
const upstreamSSLPolicy = "ELBSecurityPolicy-2016-08"

// TakeOver says how a stack of AWS's controller becomes ours.
type TakeOver struct {
	// Names has our name for each target group that stays in use, by its present one.
	Names map[string]string
	// Obstacle says why the stack must be left as it is, or is empty.
	Obstacle string
}

func (p *planner) planTakeOver() {
	names, inTargetGroups := p.matchUpstreamGroups()
	p.plan.TakeOver = TakeOver{
		Names:    names,
		Obstacle: cmp.Or(p.obstacleInBalancer(), inTargetGroups, p.obstacleInListeners(names), p.obstacleInSources()),
	}
}

// Each obstacle function says why the plan would serve less than a load balancer of AWS's controller does,
// or admit more, or returns "". What differs may be the doing of an object that is out of view.

func (p *planner) obstacleInBalancer() string {
	pl := p.plan
	b := p.Balancer
	for _, m := range p.Members {
		unsupported := slices.ContainsFunc(*m.Findings, func(f report.Finding) bool { return f.Reason == reason.Unsupported })
		if m.Held || m.Closed || unsupported {
			return m.ID + " asks for something that cannot be applied; see its Events"
		}
	}
	dropped := lists.Without(b.SecurityGroups, pl.UserGroups)
	if pl.OwnGroup && p.SecurityGroup != nil {
		dropped = lists.Without(dropped, []string{p.SecurityGroup.ID})
	}
	if pl.BackendGroup {
		dropped = lists.Without(dropped, []string{p.AttachedBackendGroup()})
	}
	gained := lists.Without(pl.UserGroups, b.SecurityGroups)
	switch {
	case pl.Replace:
		return fmt.Sprintf("its scheme is %s and not %s", b.Scheme, pl.Scheme)
	case len(b.SecurityGroups) == 0:
		return "it has no security group, and AWS cannot give it one"
	case len(dropped) > 0:
		return "it would lose the security group " + dropped[0]
	case len(gained) > 0:
		return "it would gain the security group " + gained[0]
	}
	return ""
}

// obstacleInListeners is given our name for each target group, by its present one.
func (p *planner) obstacleInListeners(names map[string]string) string {
	arns := map[string]string{}
	for name, g := range p.TargetGroups {
		arns[cmp.Or(names[name], name)] = g.ARN
	}
	for _, port := range lists.SortedKeys(p.Listeners) {
		have := p.Listeners[port]
		want := p.plan.Listeners[port]
		if want == nil || want.Protocol != have.Protocol {
			return fmt.Sprintf("it would lose the %s listener on port %d", have.Protocol, port)
		}
		policy := aws.ToString(have.SslPolicy)
		wasChosen := cloud.EndsTLS(have.Protocol) && policy != upstreamSSLPolicy
		if wasChosen && policy != want.Policy && p.plan.Setting(annotation.SSLPolicy) == "" {
			return fmt.Sprintf("port %d would lose the TLS policy %s", port, policy)
		}
		if lost := p.lostAction(have.DefaultActions, want.Fallback, arns); lost != "" {
			return fmt.Sprintf("the default action on port %d would lose %s", port, lost)
		}
		for _, r := range have.Rules {
			conditions := cloud.DescribeConditions(r.Conditions)
			if r != have.FirstRuleWith(conditions) {
				continue // It takes no request.
			}
			at := slices.IndexFunc(want.Rules, func(w *Rule) bool { return cloud.DescribeConditions(w.Conditions) == conditions })
			if at < 0 {
				return fmt.Sprintf("it would lose the rule %s on port %d", conditions, port)
			}
			if lost := p.lostAction(r.Actions, want.Rules[at], arns); lost != "" {
				return fmt.Sprintf("the rule %s on port %d would lose %s", conditions, port, lost)
			}
		}
	}
	return ""
}

// lostAction names a target group or a sort of action that the wanted rule lacks.
func (p *planner) lostAction(have []types.Action, want *Rule, arns map[string]string) string {
	var kept []string
	for _, name := range cloud.ForwardsOf(want.Actions) {
		kept = append(kept, cmp.Or(arns[name], p.ExternalGroups[name]))
	}
	if lost := lists.Without(cloud.ForwardsOf(have), kept); len(lost) > 0 {
		return "the target group " + lost[0]
	}
	for _, action := range have {
		// A fixed answer, such as the default 404, may give way to a backend.
		stays := slices.ContainsFunc(want.Actions, func(a types.Action) bool { return a.Type == action.Type })
		if !stays && action.Type != types.ActionTypeEnumFixedResponse {
			return fmt.Sprintf("its %s action", action.Type)
		}
	}
	return ""
}

func (p *planner) obstacleInSources() string {
	if !p.plan.OwnGroup {
		return ""
	}
	var have []cloud.Permission
	if p.SecurityGroup != nil {
		have = p.SecurityGroup.Permissions
	}
	for _, want := range p.plan.Permissions(lists.SortedKeys(p.plan.Listeners)) {
		if !slices.ContainsFunc(have, func(one cloud.Permission) bool { return cloud.Includes(one, want) }) {
			return fmt.Sprintf("it would open port %d to %s", want.From, want.Source)
		}
	}
	return ""
}

// matchUpstreamGroups returns our names for the target groups that the plan can go on using, whose targets are healthy already.
func (p *planner) matchUpstreamGroups() (names map[string]string, obstacle string) {
	names = map[string]string{}
	for _, name := range lists.SortedKeys(p.plan.TargetGroups) {
		want := p.plan.TargetGroups[name]
		unlike := ""
		if p.TargetGroups[name] != nil {
			continue
		}
		for _, old := range lists.SortedKeys(p.TargetGroups) {
			g := p.TargetGroups[old]
			isTaken := g.Tags[naming.TagName] != "" || names[old] != ""
			if isTaken || !slices.Contains(want.UpstreamIDs, g.Tags[p.UpstreamDomain+"resource"]) {
				continue
			}
			if canServeAs(g, want) {
				names[old] = name
				unlike = ""
				break
			}
			unlike = fmt.Sprintf("its target group %s has %s targets and the protocol %s, and would be replaced", old, g.TargetType, g.Protocol)
		}
		obstacle = cmp.Or(obstacle, unlike)
	}
	return names, obstacle
}

// canServeAs compares what AWS cannot change in a target group.
func canServeAs(have *stack.TargetGroup, want *wanted.TargetGroup) bool {
	sameTargets := have.TargetType == want.TargetType && cmp.Or(have.IpAddressType, types.TargetGroupIpAddressTypeEnumIpv4) == want.IpAddressType
	sameVersion := want.ProtocolVersion == nil || cmp.Or(aws.ToString(have.ProtocolVersion), "HTTP1") == *want.ProtocolVersion
	return sameTargets && have.Protocol == want.Protocol && sameVersion
}
