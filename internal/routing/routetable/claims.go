package routetable

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

// enterLater has an object entered by the next commit, once it is known whose its hosts are.
func (m *Model[P]) enterLater(o *object[P]) {
	if !o.waiting {
		m.withdraw(o)
		o.waiting, m.waiting = true, append(m.waiting, o)
		m.affected = append(m.affected, o.owner.ID)
	}
}

func (m *Model[P]) enterWaiting() {
	for _, o := range m.waiting {
		if o.waiting {
			o.waiting = false
			m.enter(o)
		}
	}
	m.waiting = nil
}

// enter has the data plane prepare each part of an object's Config, and claims its keys.
func (m *Model[P]) enter(o *object[P]) {
	config, owner := o.config, o.owner
	o.findings = slices.Clip(config.Findings)
	marks := append(config.PluginMarks(), config.Marks...)

	for i := range config.Routes {
		m.enterRoute(o, i)
	}
	for i := range config.Certificates {
		if c := &config.Certificates[i]; m.mayUse(o, routing.Public, c.Host, c.Field) {
			o.hold(m.certificates.enter(routing.KeyOfHost(routing.Public, c.Host), owner, c))
		}
	}
	for i := range config.Hosts {
		m.enterHostPolicy(o, &config.Hosts[i])
	}
	for i := range config.Endpoints {
		o.hold(m.endpoints.enter(config.Endpoints[i].Service, owner, &config.Endpoints[i]))
	}
	for i := range config.Listeners {
		l := &config.Listeners[i]
		o.hold(m.listeners.enter(listenerKey{l.LocalPort(), routing.KeyOfHost(routing.Public, l.Host).Name}, owner, l))
	}
	for i := range config.Streams {
		s := &config.Streams[i]
		if !m.mayUse(o, s.Scope, s.Host, s.Field) {
			continue
		}
		entry := &Entry[routing.Stream, P]{owner, s, m.plane.PrepareStream(owner, s, &o.findings)}
		o.hold(m.streams.enter(routing.KeyOfHost(s.Scope, s.Host), owner, entry))
		if s.Host != "" {
			marks = append(marks, namedStreams(s.Scope))
		}
	}
	if config.Server != nil {
		o.hold(m.server.enter(struct{}{}, owner, config.Server))
	}
	if config.Consumer != nil {
		m.enterConsumer(o)
	}
	if p := config.GlobalPlugin; p != nil {
		o.hold(m.globals.enter(p.Name, owner, &Entry[routing.Plugin, P]{owner, p, m.plane.PrepareGlobalPlugin(owner, p, &o.findings)}))
	}

	m.checkChallenges(o)

	slices.Sort(marks)
	o.marks = slices.Compact(marks)
	m.uses.count(owner, config, 1)
	m.marks.add(owner.ID, o.marks, config.Observes)
}

func (o *object[P]) hold(c anyClaim) { o.claims = append(o.claims, c) }

func (m *Model[P]) enterRoute(o *object[P], index int) {
	route := &o.config.Routes[index]
	if !m.mayUse(o, route.Scope, route.Host, route.Field) {
		return
	}
	entry := &RouteEntry[P]{index: int32(index)}
	entry.Entry = Entry[routing.Route, P]{o.owner, route, m.plane.PrepareRoute(o.owner, route, &o.findings)}
	if route.Canary != nil {
		o.hold(m.canaries.enter(keyOfRoute(route), o.owner, entry))
	} else {
		o.hold(m.routes.enter(keyOfRoute(route), o.owner, entry))
	}
}

func (m *Model[P]) enterHostPolicy(o *object[P], policy *routing.HostPolicy) {
	if !m.mayUse(o, routing.Public, policy.Host, policy.Field) {
		return
	}
	host := routing.KeyOfHost(routing.Public, policy.Host)
	if policy.Closed != "" {
		o.hold(m.closedHosts.enter(host, o.owner, policy))
	}
	if policy.ClientAuth != nil {
		o.hold(m.clientAuth.enter(host, o.owner, policy))
	}
	if policy.TLS != nil {
		o.hold(m.hostTLS.enter(host, o.owner, policy))
	}
	for _, name := range policy.Aliases {
		if m.mayUse(o, routing.Public, name, policy.Field) {
			o.hold(m.aliases.enter(name, o.owner, &routing.Alias{Host: policy.Host}))
		}
	}
	if policy.RedirectFrom != "" && m.mayUse(o, routing.Public, policy.RedirectFrom, policy.Field) {
		o.hold(m.aliases.enter(policy.RedirectFrom, o.owner, &routing.Alias{Host: policy.Host, Redirect: cmp.Or(policy.RedirectStatus, http.StatusPermanentRedirect)}))
	}
}
