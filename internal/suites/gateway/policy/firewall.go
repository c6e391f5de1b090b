package policy

import (
	"strings"

	"github.com/signalbox-dev/signalbox/internal/intern"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/routing/seclang"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/costly"
	"github.com/signalbox-dev/signalbox/pkg/apis/signalbox/v1alpha1"
)

// firewallSource is a [costly.Source].
type firewallSource v1alpha1.Firewall

type checkedRules struct {
	set *seclang.RuleSet
	err error
}

var ruleSets intern.Table[firewallSource, checkedRules]

func (s firewallSource) text() string {
	var lines []string
	if !s.SkipRecommendedSettings {
		lines = append(lines, seclang.Recommended)
	}
	engine := "SecRuleEngine On"
	if s.Mode == v1alpha1.FirewallLog {
		engine = "SecRuleEngine DetectionOnly"
	}
	// The empty line ends a directive that the rules leave open.
	lines = append(lines, engine, s.Rules, "")
	if s.CoreRules {
		lines = append(lines, seclang.CoreRules)
	}
	return strings.Join(lines, "\n")
}

func (s firewallSource) check() *checkedRules {
	checked, _ := ruleSets.Get(s, func() (*checkedRules, error) {
		// Alone first, so that a fault has the line that its author sees.
		if _, err := seclang.Parse(s.Rules); err != nil {
			return &checkedRules{err: err}, nil
		}
		rules, err := seclang.Parse(s.text())
		if err != nil {
			return &checkedRules{err: err}, nil
		}
		set := seclang.Join(seclang.Rules{}, rules)
		if s.Rules != "" {
			err = set.Check()
		}
		return &checkedRules{set: set, err: err}, nil
	})
	return checked
}

// Size implements [costly.Source].
func (s firewallSource) Size() int { return seclang.Size(s.Rules) }

// Compile implements [costly.Source].
func (s firewallSource) Compile() any { return s.check() }

func (r reading) firewall(spec *v1alpha1.Firewall) *filterspec.ModSecurity {
	const field = "spec.firewall.rules"
	source := firewallSource(*spec)
	outcome := r.in.Costly.Prepare(r.owner, v1alpha1.GroupName, []costly.Item{{Source: source, Field: field}})
	if outcome.Refusal != nil {
		r.refuse(*outcome.Refusal)
	}
	if outcome.Pending || outcome.Refusal != nil {
		return &filterspec.ModSecurity{}
	}
	rules := source.check()
	r.check(field, rules.err)
	return &filterspec.ModSecurity{Rules: rules.set}
}
