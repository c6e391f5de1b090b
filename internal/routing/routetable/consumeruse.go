package routetable

import (
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/tenancy"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// ReasonConsumerNotTrusted is given to a consumer whose credentials are for other namespaces' routes only.
const ReasonConsumerNotTrusted = "ConsumerNotTrusted"

// pluginUse is a type of plugin in a namespace. No namespace means any, and no plugin any route.
type pluginUse struct{ namespace, plugin string }

// pluginUses counts where credentials are asked for, so that a consumer can be told when none of its own would count.
type pluginUses struct {
	counts map[pluginUse]int
	// wasUsed holds the state, at the last commit, of each use that has been counted since.
	wasUsed map[pluginUse]bool
}

func (u *pluginUses) count(owner *report.Object, config *routing.Config, by int) {
	shift := func(use pluginUse) {
		if u.counts == nil {
			u.counts, u.wasUsed = map[pluginUse]int{}, map[pluginUse]bool{}
		}
		if _, seen := u.wasUsed[use]; !seen {
			u.wasUsed[use] = u.counts[use] > 0
		}
		u.counts[use] += by
		if u.counts[use] == 0 {
			delete(u.counts, use)
		}
	}
	named := func(plugins []routing.Plugin) {
		for i := range plugins {
			shift(pluginUse{owner.Namespace, plugins[i].Name})
			shift(pluginUse{"", plugins[i].Name})
		}
	}
	if len(config.Routes) > 0 {
		shift(pluginUse{namespace: owner.Namespace})
	}
	for i := range config.Routes {
		named(config.Routes[i].Policy.Plugins)
		for j := range config.Routes[i].Backends {
			named(config.Routes[i].Backends[j].Plugins)
		}
	}
	if p := config.GlobalPlugin; p != nil {
		shift(pluginUse{tenancy.Everyone, p.Name})
		shift(pluginUse{"", p.Name})
	}
}

// settlePluginUses walks the consumers, but only in a commit that brings a use's first route or takes its last.
func (m *Model[P]) settlePluginUses(affected func(report.ID)) {
	changed := map[string]bool{}
	for use, was := range m.uses.wasUsed {
		if was != (m.uses.counts[use] > 0) {
			changed[use.namespace] = true
		}
	}
	if len(m.uses.wasUsed) > 0 {
		m.uses.wasUsed = map[pluginUse]bool{}
	}
	if len(changed) == 0 || m.options.Trusted.All() {
		return
	}
	for list := range m.consumers.byKey.Values() {
		for _, c := range list.claims {
			if changed[""] || changed[tenancy.Everyone] || changed[c.owner.Namespace] {
				affected(c.owner.ID)
			}
		}
	}
}

func (m *Model[P]) unusableCredentials(o *object[P]) (findings []report.Finding) {
	namespace := o.owner.Namespace
	if o.config.Consumer == nil || m.options.Trusted.Allows(namespace, "") {
		return nil
	}
	used := func(namespace, plugin string) bool { return m.uses.counts[pluginUse{namespace, plugin}] > 0 }
	for i := range o.config.Consumer.Credentials {
		c := &o.config.Consumer.Credentials[i]
		if used("", c.Type) && !used(namespace, c.Type) && (!used(tenancy.Everyone, c.Type) || !used(namespace, "")) {
			findings = append(findings, report.Warnf(ReasonConsumerNotTrusted, c.Field, "only routes of other namespaces ask for %s, and this consumer opens none of them", c.Type).
				Fix("move it to the routes' namespace, or %s", tenancy.Remedy(namespace)))
		}
	}
	return findings
}
