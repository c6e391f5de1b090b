package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/wanted"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

func inOrder(a, b *Rule) int {
	return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.Owner.ID, b.Owner.ID))
}

// sortRules keeps each member's rules in their own order, and warns of those that no request reaches.
func (l *Listener) sortRules() {
	slices.SortStableFunc(l.Rules, inOrder)
	for i, r := range l.Rules {
		at := slices.IndexFunc(l.Rules[:i], func(earlier *Rule) bool { return shadows(earlier.Conditions, r.Conditions) })
		if at < 0 {
			continue
		}
		first := l.Rules[at]
		// A redirect to HTTPS is meant to come before the rules that it also has there.
		if l.Protocol != cloud.HTTPS && redirectsToHTTPS(first.Answer) {
			continue
		}
		r.Owner.Findings.Add(report.Warnf("RuleUnreachable", "spec.rules", "no request reaches %s, since %s of Ingress %s comes first",
			cloud.DescribeConditions(r.Conditions), cloud.DescribeConditions(first.Conditions), first.Owner.ID).Fix("put the narrower rule first, or set group.order"))
	}
}

func redirectsToHTTPS(a wanted.Answer) bool {
	to := a.Redirection()
	return to != nil && aws.ToString(to.Protocol) == string(cloud.HTTPS)
}

// shadows reports whether wide plainly matches every request that narrow does.
func shadows(wide, narrow []types.RuleCondition) bool {
	for _, w := range wide {
		if aws.ToString(w.Field) == cloud.PathPattern && slices.Contains(cloud.ValuesOf(w), cloud.AnyPath) {
			continue
		}
		if !slices.ContainsFunc(narrow, func(n types.RuleCondition) bool { return implies(n, w) }) {
			return false
		}
	}
	return true
}

// implies reports whether a request that meets narrow plainly meets wide.
func implies(narrow, wide types.RuleCondition) bool {
	name := aws.ToString(wide.Field)
	if name != cloud.HostHeader && name != cloud.PathPattern {
		return cloud.DescribeConditions([]types.RuleCondition{narrow}) == cloud.DescribeConditions([]types.RuleCondition{wide})
	}
	if aws.ToString(narrow.Field) != name {
		return false
	}
	for _, value := range cloud.ValuesOf(narrow) {
		if !slices.ContainsFunc(cloud.ValuesOf(wide), func(pattern string) bool { return matchesPattern(pattern, value) }) {
			return false
		}
	}
	return true
}

// matchesPattern takes only the pattern's first * as a wildcard.
func matchesPattern(pattern, value string) bool {
	before, after, hasWildcard := strings.Cut(pattern, "*")
	if !hasWildcard {
		return pattern == value
	}
	rest, starts := strings.CutPrefix(value, before)
	return starts && strings.HasSuffix(rest, after)
}
