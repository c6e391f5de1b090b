package kong

import (
	"net/http"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const unavailable = "Service unavailable"

// level is the sort of target that a plugin has. Kong may take a plugin at one and refuse it at another.
type level uint8

const (
	globally level = iota
	onService
	onRoute
	onConsumer
)

func (s pluginTarget) level() level {
	switch {
	case s.Consumer != "":
		return onConsumer
	case s.Route != "":
		return onRoute
	case s.Service != "":
		return onService
	default:
		return globally
	}
}

// pluginUse is equal while Kong's opinion of a plugin cannot have changed.
type pluginUse struct {
	source   report.ID
	level    level
	settings string
}

func partOf(p *routing.Plugin, at level) part {
	settings := slices.Concat([]string{p.Ref, p.Name, p.InstanceName, string(p.Config), string(p.Ordering)}, p.Protocols, p.Tags)
	return part{pluginPart, pluginUse{p.Source.ID, at, strings.Join(settings, "\x00")}}
}

// pluginComplaint returns why Kong has rejected the plugin, or "".
func (b *builder) pluginComplaint(p *routing.Plugin, at level) string {
	if len(b.known) == 0 {
		return ""
	}
	return b.complaint(partOf(p, at))
}

// usable tells the owner, and the plugin, what keeps a list of plugins from running together on one target.
func (b *builder) usable(owner report.ID, plugins []*routing.Plugin, at level, outcome string) bool {
	ok := true
	for i, p := range plugins {
		why := b.pluginComplaint(p, at)
		switch {
		case p.Broken != "":
			ok = false // The translation has said why.
		case why != "" && p.OnlyObserves():
			for _, id := range []report.ID{owner, p.Source.ID} {
				b.tell(id, report.Warnf(ReasonRejected, "", "Kong rejects %s (%s), so traffic is served without it", describe(p), why).Fix("correct the plugin"))
			}
		case why != "":
			ok = false
			b.tell(p.Source.ID, report.Refusef(ReasonRejected, "", "Kong rejects this plugin (%s), so the traffic that it applies to is refused", why).Fix("correct what it names"))
			if owner != p.Source.ID {
				b.tell(owner, report.Refusef(ReasonRejected, p.Field, "Kong rejects %s (%s), so %s", describe(p), why, outcome).Fix("correct the plugin"))
			}
		case slices.ContainsFunc(plugins[:i], func(other *routing.Plugin) bool { return other.Name == p.Name }):
			finding := report.Refusef(ReasonInvalidPlugin, p.Field, "%s is the second of its type here and Kong takes one, so %s", describe(p), outcome)
			if p.OnlyObserves() {
				finding = report.Warnf(ReasonInvalidPlugin, p.Field, "%s is the second of its type here and Kong takes one, so it is ignored", describe(p))
			}
			ok = ok && p.OnlyObserves()
			b.tell(owner, finding.Fix("name one plugin of each type"))
		}
	}
	return ok
}

// unpaired are the plugins that apply whoever calls, and any that cannot be read.
func (b *builder) unpaired(plugins []routing.Plugin) (list []*routing.Plugin) {
	for i := range plugins {
		if p := &plugins[i]; !b.paired[p.Ref] || p.Broken != "" {
			list = append(list, p)
		}
	}
	return list
}

func (b *builder) pluginsWork(owner *report.Object, g *Program, stream bool, outcome string) bool {
	own, service := b.unpaired(g.plugins), b.unpaired(g.destination.plugins)
	ok := b.usable(owner.ID, own, onRoute, outcome)
	ok = b.usable(owner.ID, service, onService, outcome) && ok
	for _, global := range b.failedGlobals {
		overrides := func(p *routing.Plugin) bool { return p.Name == global.Name && appliesTo(p, stream) }
		if appliesTo(global, stream) && !slices.ContainsFunc(slices.Concat(own, service), overrides) {
			ok = false // The global plugin is told, and not every object in the cluster.
		}
	}
	// A plugin on the route would hide the user's own of that type.
	for _, step := range g.steps {
		users := slices.Concat(g.plugins, g.destination.plugins)
		for _, global := range b.globals {
			users = append(users, *global.Spec)
		}
		if at := slices.IndexFunc(users, func(p routing.Plugin) bool { return p.Name == step.Plugin }); at >= 0 {
			ok = false
			b.tell(owner.ID, report.Refusef(ReasonUnsupported, g.field, "the %s needs a %s plugin, and Kong would not run that beside %s, so %s", step.purpose, step.Plugin, users[at].Source.ID, outcome).
				Fix("have that plugin do both, or use the built-in proxy"))
		}
	}
	return ok
}

func (b *builder) addGlobals() {
	for _, entry := range b.globals {
		if list := []*routing.Plugin{entry.Spec}; b.usable(entry.Owner.ID, list, globally, "") {
			b.addUsable(pluginTarget{}, list)
		} else {
			b.failedGlobals = append(b.failedGlobals, entry.Spec)
		}
	}
}

// attach adds the plugins of a route or service that is open.
func (b *builder) attach(at pluginTarget, plugins []routing.Plugin) {
	b.addUsable(at, b.unpaired(plugins))
	var order []*consumerRef
	pairs := map[*consumerRef][]*routing.Plugin{}
	for i := range plugins {
		for _, consumer := range b.consumersByRef[plugins[i].Ref] {
			if pairs[consumer] == nil {
				order = append(order, consumer)
			}
			pairs[consumer] = append(pairs[consumer], &plugins[i])
		}
	}
	for _, consumer := range order {
		b.attachToConsumer(at, consumer, pairs[consumer])
	}
}

func (b *builder) attachToConsumer(at pluginTarget, consumer *consumerRef, plugins []*routing.Plugin) {
	plugins = consumer.nearest(plugins)
	at.Consumer = consumer.reference
	if b.usable(consumer.owner, plugins, onConsumer, "this consumer's requests get 503 where it applies") {
		b.addUsable(at, plugins)
	} else {
		b.terminate(at, http.StatusServiceUnavailable, unavailable)
	}
}

// addUsable takes a list that usable has passed, and leaves out the observers that it warned of.
func (b *builder) addUsable(at pluginTarget, plugins []*routing.Plugin) {
	var added []string
	for _, p := range plugins {
		if slices.Contains(added, p.Name) || b.pluginComplaint(p, at.level()) != "" {
			continue
		}
		added = append(added, p.Name)
		entry := &plugin{
			entity:       entity{Name: p.Name, Tags: tagsOf(&p.Source, p.Tags), parts: []part{partOf(p, at.level())}, confidential: p.FromSecret},
			pluginTarget: at, Protocols: p.Protocols, Config: b.configOf(p), Ordering: p.Ordering,
		}
		if len(p.Protocols) == 0 {
			entry.Protocols = httpProtocols(nil)
		}
		if p.InstanceName != "" {
			entry.InstanceName = b.uniqueName("plugins", p.InstanceName+at.suffix(), p.Source.String())
		}
		b.addPlugin(entry)
	}
}

// suffix tells apart the instances of one plugin object.
func (s pluginTarget) suffix() string {
	if s == (pluginTarget{}) {
		return ""
	}
	return "-" + shortHash(s.String())
}

func (s pluginTarget) String() (text string) {
	for _, named := range [...][2]string{{"_service-", s.Service}, {"_route-", s.Route}, {"_consumer-", s.Consumer}} {
		if named[1] != "" {
			text += named[0] + named[1]
		}
	}
	return text
}

func (b *builder) addPlugin(p *plugin) {
	p.ID = routing.KongID("plugins", string(encode([]any{p.Name, p.pluginTarget})))
	b.document.Plugins = append(b.document.Plugins, p)
}

func (b *builder) terminate(at pluginTarget, status int, message string) *plugin {
	p := &plugin{entity: entity{Name: "request-termination"}, pluginTarget: at, Config: encode(map[string]any{"status_code": status, "message": message})}
	b.addPlugin(p)
	return p
}
