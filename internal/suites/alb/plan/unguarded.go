package plan

import (
	"slices"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/wanted"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// unmetOn names a guard of the member that covers a port and is not in the plan, or returns "".
func (pl *Plan) unmetOn(m *wanted.Member, port int32) string {
	if name := m.UnmetGuardOn(port); name != "" {
		return name
	}
	// A held member's settings are not applied. Where an active one sets its own, those guard the port.
	if !m.Held || pl.Setting(annotation.SecurityGroups) != "" {
		return ""
	}
	groups := annotation.SplitList(m.Settings[annotation.SecurityGroups])
	onlyItsGroupsAdmit := len(pl.Sources[port]) == 0 && slices.Equal(groups, lists.SortedSet(pl.UserGroups))
	if len(groups) > 0 && !onlyItsGroupsAdmit {
		return annotation.SecurityGroups
	}
	nobodySetsSources := pl.Setting(annotation.SourcesOf(port)) == ""
	if m.MayListenOn(port) && nobodySetsSources && !m.AdmitsAll(pl.Sources[port]) {
		return annotation.InboundCIDRs
	}
	return ""
}

// exposes reports whether a port on which a held member keeps rules is more open than the member now wants.
func (pl *Plan) exposes(m *wanted.Member, port int32) bool {
	formerPortIsWider := !m.MayListenOn(port) && !m.AdmitsAll(pl.Sources[port])
	isPublic := m.Settings[annotation.Scheme] == cloud.SchemeInternal && pl.Scheme != cloud.SchemeInternal
	return formerPortIsWider || isPublic
}

// lacksGuard reports whether a rule that a held member keeps may be more open than the member now wants.
func lacksGuard(m *wanted.Member, kept *Rule) bool {
	if len(cloud.ForwardsOf(kept.Actions)) == 0 {
		return false
	}
	guarded := false
	for _, one := range m.AllRoutes() {
		lacksSignIn := one.SignsIn() && !kept.SignsIn()
		if cloud.DescribeConditions(one.Conditions) == cloud.DescribeConditions(kept.Conditions) {
			return lacksSignIn
		}
		if lacksSignIn || cloud.RestrictsSource(one.Conditions) {
			guarded = true
		}
	}
	return guarded
}

// closeUnguarded has every rule answer 503 that would be served without a restriction that covers it.
func (p *planner) closeUnguarded() {
	pl := p.plan
	for _, port := range lists.SortedKeys(pl.Listeners) {
		var unmet *report.Finding
		for _, m := range p.Members {
			if name := pl.unmetOn(m, port); name != "" {
				unmet = new(report.Refusef(reason.Unguarded, "", "port %d is covered by the %s of Ingress %s, which cannot be applied, so its rules answer 503", port, name, m.ID).
					Fix("correct that Ingress, or use another group"))
				break
			}
		}
		l := pl.Listeners[port]
		for _, r := range append(slices.Clone(l.Rules), l.Fallback) {
			m := r.Owner
			servesNothing := m == nil || m.Closed || r.Claim || r.Rank == annotation.SSLRedirect
			switch {
			case servesNothing:
			case unmet != nil:
				r.Answer = wanted.Unavailable()
				m.Findings.Add(*unmet)
			case m.Held && (lacksGuard(m, r) || pl.exposes(m, port)):
				r.Answer = wanted.Unavailable()
				m.Findings.Add(report.Refusef(reason.Unguarded, "", "rules that the Ingress last had lack a restriction that it now asks for, so they answer 503").
					Fix("correct its other faults"))
			}
		}
	}
}

// closeUnguardedListeners is closeUnguarded for a Network Load Balancer, which has no answer of its own to give.
func (p *planner) closeUnguardedListeners() {
	pl := p.plan
	m := p.Members[0]
	for _, port := range lists.SortedKeys(pl.Listeners) {
		l := pl.Listeners[port]
		unguarded := pl.unmetOn(m, port) != "" || (m.Held && pl.exposes(m, port))
		if unguarded && !m.Closed {
			m.Findings.Add(report.Refusef(reason.Unguarded, "", "port %d lacks a restriction that the Service now asks for, so its listener is removed", port).Fix("correct its other faults"))
		}
		if unguarded || m.Closed || l.Fallback.Owner == nil {
			delete(pl.Listeners, port)
		}
	}
}
