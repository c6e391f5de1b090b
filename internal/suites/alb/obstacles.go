package alb

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// upstreamSSLPolicy is the default of AWS's controller. Ours is stricter.
const upstreamSSLPolicy = "ELBSecurityPolicy-2016-08"

// Each function here says why the plan would serve less than a load balancer of AWS's controller does,
// or admit more, or returns "". What differs may be the doing of an object that is out of view.

func (p *pass) obstacleInBalancer() string {
	pl, b := p.plan, p.balancer
	for _, m := range p.members {
		unsupported := slices.ContainsFunc(*m.Findings, func(f report.Finding) bool { return f.Reason == reasonUnsupported })
		if m.held || m.closed || unsupported {
			return m.id + " asks for something that cannot be applied; see its Events"
		}
	}
	dropped := without(b.SecurityGroups, pl.userGroups)
	if pl.ownGroup && p.securityGroup != nil {
		dropped = without(dropped, []string{p.securityGroup.ID})
	}
	if pl.backendGroup {
		dropped = without(dropped, []string{p.attachedBackendGroup()})
	}
	gained := without(pl.userGroups, b.SecurityGroups)
	switch {
	case pl.replace:
		return fmt.Sprintf("its scheme is %s and not %s", b.Scheme, pl.scheme)
	case len(b.SecurityGroups) == 0:
		return "it has no security group, and AWS cannot give it one"
	case len(dropped) > 0:
		return "it would lose the security group " + dropped[0]
	case len(gained) > 0:
		return "it would gain the security group " + gained[0]
	}
	return ""
}

// obstacleInListeners takes our names for its target groups, by their present ones.
func (p *pass) obstacleInListeners(names map[string]string) string {
	arns := map[string]string{}
	for name, g := range p.targetGroups {
		arns[cmp.Or(names[name], name)] = g.arn
	}
	for _, port := range sortedKeys(p.listeners) {
		have, want := p.listeners[port], p.plan.listeners[port]
		if want == nil || want.protocol != have.Protocol {
			return fmt.Sprintf("it would lose the %s listener on port %d", have.Protocol, port)
		}
		policy := aws.ToString(have.SslPolicy)
		if endsTLS(have.Protocol) && policy != want.policy && policy != upstreamSSLPolicy && p.plan.setting(sslPolicy) == "" {
			return fmt.Sprintf("port %d would lose the TLS policy %s", port, policy)
		}
		if lost := p.lostAction(have.DefaultActions, want.fallback, arns); lost != "" {
			return fmt.Sprintf("the default action on port %d would lose %s", port, lost)
		}
		for _, r := range have.rules {
			conditions := describeConditions(r.Conditions)
			if r != have.firstRuleWith(conditions) {
				continue // It takes no request.
			}
			at := slices.IndexFunc(want.rules, func(w *wantedRule) bool { return describeConditions(w.conditions) == conditions })
			if at < 0 {
				return fmt.Sprintf("it would lose the rule %s on port %d", conditions, port)
			}
			if lost := p.lostAction(r.Actions, want.rules[at], arns); lost != "" {
				return fmt.Sprintf("the rule %s on port %d would lose %s", conditions, port, lost)
			}
		}
	}
	return ""
}

func (l *listener) firstRuleWith(conditions string) *rule {
	return l.rules[slices.IndexFunc(l.rules, func(r *rule) bool { return describeConditions(r.Conditions) == conditions })]
}

// lostAction names a target group or a sort of action that the wanted rule lacks.
func (p *pass) lostAction(have []types.Action, want *wantedRule, arns map[string]string) string {
	var kept []string
	for _, name := range forwardsOf(want.actions) {
		kept = append(kept, cmp.Or(arns[name], p.externalGroups[name]))
	}
	if lost := without(forwardsOf(have), kept); len(lost) > 0 {
		return "the target group " + lost[0]
	}
	for _, action := range have {
		// A fixed answer, such as the default 404, may give way to a backend.
		stays := slices.ContainsFunc(want.actions, func(a types.Action) bool { return a.Type == action.Type })
		if !stays && action.Type != types.ActionTypeEnumFixedResponse {
			return fmt.Sprintf("its %s action", action.Type)
		}
	}
	return ""
}

func (p *pass) obstacleInSources() string {
	if !p.plan.ownGroup {
		return ""
	}
	var have []cloud.Permission
	if p.securityGroup != nil {
		have = p.securityGroup.Permissions
	}
	for _, want := range p.plan.permissions(sortedKeys(p.plan.listeners)) {
		if !slices.ContainsFunc(have, func(one cloud.Permission) bool { return includes(one, want) }) {
			return fmt.Sprintf("it would open port %d to %s", want.From, want.Source)
		}
	}
	return ""
}

// includes reports whether one permission admits all that another does.
func includes(wide, narrow cloud.Permission) bool {
	wideRange, wideErr := netip.ParsePrefix(wide.Source)
	narrowRange, narrowErr := netip.ParsePrefix(narrow.Source)
	if wideErr == nil && narrowErr == nil && wideRange.Bits() <= narrowRange.Bits() && wideRange.Contains(narrowRange.Addr()) {
		narrow.Source = wide.Source
	}
	return covers(wide, narrow)
}
