package plan

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/lists"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/wanted"
)

// planClaims adds a claim for each path of a held member that has no rule: a rule that answers 503,
// where another member's wider rule or default backend would otherwise take the requests.
func (pl *Plan) planClaims(members []*wanted.Member) {
	for _, port := range lists.SortedKeys(pl.Listeners) {
		l := pl.Listeners[port]
		if l.Fallback.Rank == annotation.SSLRedirect {
			continue
		}
		for _, m := range members {
			if !m.Held || m.Unclaimed || !m.MayListenOn(port) {
				continue
			}
			for _, one := range m.Routes {
				claim := &Rule{Answer: wanted.Unavailable(), Owner: m, Rank: m.Rank(), Conditions: one.Conditions, Claim: true}
				at := slices.IndexFunc(l.Rules, func(r *Rule) bool { return inOrder(claim, r) < 0 })
				if at < 0 {
					at = len(l.Rules)
				}
				if !one.Unfit && l.needsClaim(claim, at) {
					l.Rules = slices.Insert(l.Rules, at, claim)
				}
			}
		}
	}
}

// needsClaim reports whether another member would get the requests of a claim that belongs at an index.
// It is false for one that would take all of another rule's requests: a bad Ingress hurts only itself.
func (l *Listener) needsClaim(claim *Rule, at int) bool {
	earlier := l.Rules[:at]
	later := l.Rules[at:]
	isUnreachable := slices.ContainsFunc(earlier, func(r *Rule) bool { return shadows(r.Conditions, claim.Conditions) })
	hidesRule := slices.ContainsFunc(later, func(r *Rule) bool { return shadows(claim.Conditions, r.Conditions) })
	if isUnreachable || hidesRule {
		return false
	}
	fallsToAnother := l.Fallback.Owner != nil && l.Fallback.Owner != claim.Owner
	takesEverything := shadows(claim.Conditions, nil)
	if fallsToAnother && !takesEverything {
		return true
	}
	for _, r := range later {
		if r.Owner == claim.Owner || r.Claim {
			continue
		}
		coversPath := shadows(r.conditionsOn(cloud.PathPattern), claim.Conditions)
		sharesHost := shadows(r.conditionsOn(cloud.HostHeader), claim.Conditions) || shadows(claim.conditionsOn(cloud.HostHeader), r.Conditions)
		if coversPath && sharesHost {
			return true
		}
	}
	return false
}

func (w *Rule) conditionsOn(name string) []types.RuleCondition {
	return slices.DeleteFunc(slices.Clone(w.Conditions), func(c types.RuleCondition) bool { return aws.ToString(c.Field) != name })
}
