package nginx

import (
	"errors"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/signalbox-dev/signalbox/internal/intern"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/routing/seclang"
)

type firewallSettings struct {
	enabled, coreRules bool
	// snippet is nil without one.
	snippet       *string
	transactionID routing.Template
}

var _ = register(section{Title: "ModSecurity", order: 45, configure: configureFirewall, Annotations: []Annotation{
	{Name: "enable-modsecurity", Restricts: true, parse: into(boolean, func(s *settings) *bool { return &s.firewall.enabled }),
		Meaning: "Inspects requests and responses with Coraza. Matches are only logged, until a snippet says `SecRuleEngine On`."},
	{Name: "enable-owasp-core-rules", Restricts: true, parse: into(boolean, func(s *settings) *bool { return &s.firewall.coreRules }),
		Meaning: "Adds version 4 of the OWASP Core Rule Set."},
	{Name: "modsecurity-snippet", snippet: true, Restricts: true, parse: into(secRules, func(s *settings) **string { return &s.firewall.snippet }),
		Meaning: "Rules and settings, in place of the recommended settings. Files, programs and look-ups are refused; logging directives are not needed."},
	{Name: "modsecurity-transaction-id", parse: within(template, func(s *settings) *routing.Template { return &s.firewall.transactionID }),
		Meaning: "Names the request in the log."},
}})

var _ = registerKeys(
	Key{Name: "enable-modsecurity", Restricts: true, parse: store(boolean, func(c *cluster) *bool { return &c.firewall.enabled }), Meaning: "As the annotation, for every route."},
	Key{Name: "enable-owasp-modsecurity-crs", Restricts: true, parse: store(boolean, func(c *cluster) *bool { return &c.firewall.coreRules }), Meaning: "Adds the OWASP rules there."},
	Key{Name: "modsecurity-snippet", Restricts: true, parse: store(checkedSecRules, func(c *cluster) **string { return &c.firewall.snippet }), Meaning: "Adds rules and settings there."},
)

// unquoteRules undoes the escapes that nginx does, since ingress-nginx puts the snippet in quotes.
var unquoteRules = strings.NewReplacer(`\'`, `'`, `\"`, `"`, `\\`, `\`)

// secRules is for an annotation, whose directives are checked together with the rules that they join.
func secRules(text string) (*string, error) {
	text = unquoteRules.Replace(text)
	return &text, nil
}

func checkedSecRules(text string) (*string, error) {
	rules := rulesSource{own: ruleSettings{snippet: unquoteRules.Replace(text), hasSnippet: true}}.check()
	if rules.err != nil {
		return nil, snippetError{rules.err}
	}
	return secRules(text)
}

// ruleSettings are those of the cluster or an Ingress that decide on the rules.
type ruleSettings struct {
	snippet               string
	hasSnippet, coreRules bool
}

func (s *firewallSettings) ruleSettings() ruleSettings {
	return ruleSettings{snippet: ptr.Deref(s.snippet, ""), hasSnippet: s.snippet != nil, coreRules: s.coreRules}
}

func (s ruleSettings) parse(recommended bool) (seclang.Rules, error) {
	var lines []string
	if s.hasSnippet {
		lines = append(lines, s.snippet, "")
	} else if recommended {
		lines = append(lines, seclang.Recommended)
	}
	if s.coreRules {
		lines = append(lines, seclang.CoreRules)
	}
	return seclang.Parse(strings.Join(lines, "\n"))
}

// rulesSource is the cluster's firewall, if it has one, with an Ingress's additions.
type rulesSource struct {
	clusterEnabled bool
	cluster, own   ruleSettings
}

// checkedRules is shared by all the Ingresses with one rulesSource.
type checkedRules struct {
	set *seclang.RuleSet
	err error
}

var ruleSets intern.Table[rulesSource, checkedRules]

func (s rulesSource) check() *checkedRules {
	checked, _ := ruleSets.Get(s, func() (*checkedRules, error) {
		var outer seclang.Rules
		if s.clusterEnabled {
			outer, _ = s.cluster.parse(true) // It was checked when it was read.
		}
		own, err := s.own.parse(!s.clusterEnabled)
		if err != nil {
			return &checkedRules{err: err}, nil
		}
		set := seclang.Join(outer, own)
		if s.own.hasSnippet {
			err = set.Check()
		}
		return &checkedRules{set: set, err: err}, nil
	})
	return checked
}

// Size implements costly.Source.
func (s rulesSource) Size() int { return seclang.Size(s.own.snippet) }

// Compile implements costly.Source.
func (s rulesSource) Compile() any { return s.check() }

func (s *firewallSettings) source(own ruleSettings) rulesSource {
	if !s.enabled {
		return rulesSource{own: own}
	}
	return rulesSource{clusterEnabled: true, cluster: s.ruleSettings(), own: own}
}

// hasFirewall and rulesSource read the annotations' texts, since they are needed before those are parsed.
func (t *translation) hasFirewall() bool {
	if !t.has("enable-modsecurity") {
		return t.cluster.firewall.enabled
	}
	return t.isTrue("enable-modsecurity")
}

func (t *translation) hasRules() bool { return t.hasFirewall() || t.has("modsecurity-snippet") }

func (t *translation) rulesSource() rulesSource {
	return t.cluster.firewall.source(ruleSettings{
		snippet:    unquoteRules.Replace(strings.TrimSpace(t.Annotations[Prefix+"modsecurity-snippet"])),
		hasSnippet: t.has("modsecurity-snippet"),
		coreRules:  t.isTrue("enable-owasp-core-rules"),
	})
}

func configureFirewall(t *translation, l *location) {
	l.filters[phaseFirewall] = nil
	if !t.hasFirewall() {
		t.ignored("enable-modsecurity", "enable-owasp-core-rules", "modsecurity-snippet")
	}
	if !t.hasRules() {
		return
	}
	rules := t.rulesSource().check()
	if rules.err != nil {
		t.rejectSnippet("modsecurity-snippet", rules.err)
	} else if t.hasFirewall() {
		l.add(phaseFirewall, &filterspec.ModSecurity{Rules: rules.set, TransactionID: t.firewall.transactionID})
	}
}

var _ = declare("modsecurity", inLocation, 1, 1, func(b *block, args []string) error {
	on, err := onOff(args[0])
	if err == nil && on && b.filters[phaseFirewall] == nil {
		return errors.New("has no rules; use the annotation enable-modsecurity")
	}
	if !on {
		b.filters[phaseFirewall] = nil
	}
	return err
})
