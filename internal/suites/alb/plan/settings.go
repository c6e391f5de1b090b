package plan

import (
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/wanted"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// agreement is a setting's value, and the members that gave it.
type agreement struct {
	value string
	By    []*wanted.Member
}

// Setting returns the agreed value, or "". It ignores a value that only held members give, which may never have been applied.
func (pl *Plan) Setting(name string) string {
	if v := pl.Agreed[name]; slices.ContainsFunc(v.By, func(m *wanted.Member) bool { return !m.Held }) {
		return v.value
	}
	return ""
}

// protects reports whether a setting adds a web ACL or mutual TLS. Those are applied even for a held member, since they cover others' rules.
func protects(name, value string) bool {
	if name == annotation.WebACL {
		return value != annotation.NoACL
	}
	return strings.HasPrefix(name, annotation.MutualTLS+"/") && wanted.ParseClientCheck(value).Mode != wanted.MutualTLSOff
}

// GuardSetting is setting, for a web ACL or mutual TLS.
func (pl *Plan) GuardSetting(name string) string {
	if value := pl.Agreed[name].value; protects(name, value) {
		return value
	}
	return pl.Setting(name)
}

// Pairs returns the agreed attributes or tags.
func (pl *Plan) Pairs(annotationName string) map[string]string {
	pairs := map[string]string{}
	for name, v := range pl.Agreed {
		if key, ok := strings.CutPrefix(name, annotationName+"/"); ok {
			pairs[key] = v.value
		}
	}
	return pairs
}

// agree gives each setting to the oldest member that has it, except that a
// scheme goes to the members that want the load balancer to stay.
func (p *planner) agree() error {
	pl := p.plan
	for _, m := range pl.Active {
		keepsScheme := p.Balancer != nil && m.Settings[annotation.Scheme] == string(p.Balancer.Scheme)
		if keepsScheme && pl.Agreed[annotation.Scheme].By == nil {
			pl.Agreed[annotation.Scheme] = agreement{value: m.Settings[annotation.Scheme], By: []*wanted.Member{m}}
		}
	}
	for _, m := range p.Members {
		for _, name := range lists.SortedKeys(m.Settings) {
			// A held member's rules are still served, so nobody may override what guards them.
			guardsServedRules := wanted.RestrictsAccess(name) && slices.Contains(pl.Held, m)
			if m.Held && !guardsServedRules && !protects(name, m.Settings[name]) {
				continue
			}
			v := pl.Agreed[name]
			value := m.Settings[name]
			if v.By != nil && v.value != value {
				annotationName, _, _ := strings.Cut(name, "/")
				m.Refuse(name, report.Refusef(reason.Conflict, annotation.Field(annotationName), "%s is %q here and %q in Ingress %s of the same group", name, value, v.value, v.By[0].ID).
					Fix("make them agree"))
				return errRefused
			}
			pl.Agreed[name] = agreement{value: value, By: append(v.By, m)}
		}
	}
	for _, name := range lists.SortedKeys(pl.Agreed) {
		if !strings.HasPrefix(name, annotation.InboundCIDRs+"/") {
			continue
		}
		for _, m := range pl.Agreed[name].By {
			finding := report.Refusef(reason.Conflict, annotation.Field(annotation.InboundCIDRs), "this has no effect beside %s", annotation.SecurityGroups).Fix("put the ranges into those groups, and remove it")
			if m.Settings[annotation.SecurityGroups] != "" {
				m.Warn(finding)
			} else if pl.Agreed[annotation.SecurityGroups].By != nil {
				m.Refuse(name, finding)
				return errRefused
			}
		}
	}
	return nil
}

// refuseAll refuses the members that gave a setting, or every one if it is at its default.
func (p *planner) refuseAll(name string, finding report.Finding) error {
	members := p.plan.Agreed[name].By
	if members == nil {
		members = p.plan.Active
	}
	for _, m := range members {
		m.Refuse(name, finding)
	}
	p.recheck = true
	return errRefused
}

// Givers returns the members that give the attributes or tags that differ from those in AWS.
func (pl *Plan) Givers(annotationName string, want, have map[string]string) (members []*wanted.Member) {
	for key, value := range want {
		if have[key] != value {
			members = append(members, pl.Agreed[annotationName+"/"+key].By...)
		}
	}
	return members
}
