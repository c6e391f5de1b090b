package nginx

import (
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/block"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/firewall"
)

// hasFirewall and rulesSource read the annotations' texts, since they are needed before those are parsed.
func (t *translation) hasFirewall() bool {
	if !t.has("enable-modsecurity") {
		return t.cluster.Firewall.Enabled
	}
	return t.isTrue("enable-modsecurity")
}

func (t *translation) hasRules() bool { return t.hasFirewall() || t.has("modsecurity-snippet") }

func (t *translation) rulesSource() firewall.Source {
	return t.cluster.Firewall.Source(firewall.Rules{
		Snippet:    firewall.Unquote(t.valueOf("modsecurity-snippet")),
		HasSnippet: t.has("modsecurity-snippet"),
		CoreRules:  t.isTrue("enable-owasp-core-rules"),
	})
}

func (t *translation) configureFirewall(l *location) {
	l.Filters[block.PhaseFirewall] = nil
	if !t.hasFirewall() {
		t.ignored("enable-modsecurity", "enable-owasp-core-rules", "modsecurity-snippet")
	}
	if !t.hasRules() {
		return
	}
	rules := t.rulesSource().Check()
	if rules.Err != nil {
		t.rejectSnippet("modsecurity-snippet", rules.Err)
	} else if t.hasFirewall() {
		l.Add(block.PhaseFirewall, &filterspec.ModSecurity{Rules: rules.Set, TransactionID: t.Firewall.TransactionID})
	}
}
