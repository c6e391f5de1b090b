package routetable

import (
	"fmt"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/tenancy"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// routeKey is equal for routes that match the same requests.
type routeKey struct {
	host       routing.HostKey
	path       string
	conditions string
	pathType   routing.PathType
	fallback   bool
	implicit   bool
}

func keyOfRoute(r *routing.Route) routeKey {
	path := &r.Match.Path
	key := routeKey{host: routing.KeyOfHost(r.Scope, r.Host), path: path.Value, conditions: r.Match.Conditions(), pathType: path.Type, fallback: r.Fallback}
	switch {
	case r.Fallback:
	case r.Implicit:
		key.implicit = true
	case r.Nginx != nil:
		// Whether it is an expression depends on the host's other rules.
		key.path, key.pathType = r.Nginx.Path, routing.PathPrefix
		if r.Nginx.Exact {
			key.pathType = routing.PathExact
		}
	case path.Regexp != nil:
		key.conditions += "\nregexp " + path.Regexp.String()
	}
	return key
}

func (k routeKey) String() string {
	if k.fallback {
		return "the default backend of " + k.host.String()
	}
	return fmt.Sprintf("path %q of %s", k.path, k.host)
}

// place puts the key's winner, with its canary, into the host's next tree, in place of the previous winner.
func (m *Model[P]) place(key routeKey, previous *RouteEntry[P]) {
	entry := m.routes.winner(key).valueOrZero()
	if canary := m.canaries.winner(key); canary != nil {
		m.affected = append(m.affected, canary.owner.ID)
		if entry != nil && m.mayBranch(entry, canary.owner) && speaksAlike(entry.Spec, canary.value.Spec) {
			branched := *entry
			branched.Canary = canary.value
			entry = &branched
		}
	}
	if entry == nil && previous == nil {
		return
	}

	host := m.nextHost(key.host)
	if previous != nil {
		host.remove(previous)
		m.countWide(previous.Spec, -1)
	}
	if entry != nil {
		host.add(entry)
		m.countWide(entry.Spec, 1)
	}
}

func (m *Model[P]) countWide(route *routing.Route, by int64) {
	if route.RanksAsKong() && (route.Host == "" || route.Host[0] == '*') {
		m.table.wideKongRoutes.Add(by)
	}
}

// nextHost returns the copy of a host that this commit will publish.
func (m *Model[P]) nextHost(key routing.HostKey) *hostRoutes[P] {
	host := m.swapped[key]
	if host != nil {
		return host
	}
	host = &hostRoutes[P]{}
	if published := m.table.hosts.get(key); published != nil {
		*host = *published
	}
	if m.swapped == nil {
		m.swapped = map[routing.HostKey]*hostRoutes[P]{}
	}
	m.swapped[key] = host
	return host
}

// mayBranch guards the rules without a host, which have no owner to keep another namespace's canary away.
func (m *Model[P]) mayBranch(main *RouteEntry[P], canary *report.Object) bool {
	return main.Spec.Host != "" || m.options.Trusted.Allows(canary.Namespace, main.Owner.Namespace)
}

// speaksAlike keeps a canary from taking, in plain text, requests that its main route protects.
func speaksAlike(main, canary *routing.Route) bool {
	if len(main.Backends) == 0 || len(canary.Backends) == 0 {
		return true
	}
	a, b := &main.Backends[0], &canary.Backends[0]
	if a.Protocol != b.Protocol {
		return false
	}
	if a.TLS == nil || b.TLS == nil {
		return a.TLS == b.TLS
	}
	return b.TLS.Verify || !a.TLS.Verify
}

// orphanCanaries reports the canaries that get no traffic. One rule may stand as
// several routes with the same Field, and then one main route is enough.
func (m *Model[P]) orphanCanaries(o *object[P]) (findings []report.Finding) {
	var canaries []*routing.Route
	hasMain := map[string]bool{}
	for i := range o.config.Routes {
		route := &o.config.Routes[i]
		if route.Canary == nil {
			continue
		}
		main := m.routes.winner(keyOfRoute(route))
		if main == nil {
			canaries = append(canaries, route)
			continue
		}
		hasMain[route.Field] = true
		if !m.mayBranch(main.value, o.owner) {
			findings = append(findings, report.Refusef(ReasonHostTaken, route.Field, "%s is in another namespace, so this canary gets no traffic", main.owner).
				Fix("move it there, or %s", tenancy.Remedy(o.owner.Namespace)))
		} else if !speaksAlike(main.value.Spec, route) {
			findings = append(findings, report.Refusef(ReasonCanaryWithoutMain, route.Field, "%s speaks to its backend another way, so this canary gets no traffic", main.owner).
				Fix("give it the same backend protocol and TLS settings"))
		}
	}
	for _, route := range canaries {
		if !hasMain[route.Field] {
			hasMain[route.Field] = true
			findings = append(findings, report.Refusef(ReasonCanaryWithoutMain, route.Field, "no main route serves %s, so this canary gets no traffic", keyOfRoute(route)).
				Fix("give it the same host, path and path type as the main Ingress"))
		}
	}
	return findings
}
