package routing

import (
	"fmt"

	"github.com/signalbox-dev/signalbox/pkg/report"
)

// routeKey is equal for routes that match the same requests.
type routeKey struct {
	host       hostKey
	path       string
	conditions string
	pathType   PathType
	fallback   bool
}

func keyOfRoute(r *Route) routeKey {
	return routeKey{keyOfHost(r.Scope, r.Host), r.Match.Path.Value, r.Match.conditions(), r.Match.Path.Type, r.Fallback}
}

func (k routeKey) String() string {
	if k.fallback {
		return "the default backend of " + k.host.String()
	}
	return fmt.Sprintf("path %q of %s", k.path, k.host)
}

// place puts the key's holder, with its canary, into the host's next tree.
func (m *Model[P]) place(key routeKey) {
	entry := m.routes.holder(key).valueOrZero()
	if canary := m.canaries.holder(key); canary != nil {
		m.affected = append(m.affected, canary.owner.ID)
		if entry != nil {
			branched := *entry
			branched.Canary = canary.value
			entry = &branched
		}
	}
	previous := m.placed[key]
	if entry == previous {
		return
	}
	if entry == nil {
		delete(m.placed, key)
	} else {
		m.placed[key] = entry
	}

	host := m.nextHost(key.host)
	tree := &host.rules
	if key.fallback {
		tree = &host.fallbacks
	}
	var stem string
	if previous != nil {
		stem = previous.Spec.Match.Path.stem()
		if previous.Spec.SealsHost {
			host.seals--
		}
	}
	if entry != nil {
		stem = entry.Spec.Match.Path.stem()
		if entry.Spec.SealsHost {
			host.seals++
		}
	}
	*tree = (*tree).swap(stem, previous, entry)
}

// nextHost returns the copy of a host that this commit will publish.
func (m *Model[P]) nextHost(key hostKey) *hostRoutes[P] {
	host := m.swapped[key]
	if host != nil {
		return host
	}
	host = &hostRoutes[P]{}
	if published := m.table.hosts.get(key); published != nil {
		*host = *published
	}
	if m.swapped == nil {
		m.swapped = map[hostKey]*hostRoutes[P]{}
	}
	m.swapped[key] = host
	return host
}

func (m *Model[P]) orphanCanaries(o *object[P]) (findings []report.Finding) {
	for i := range o.config.Routes {
		route := &o.config.Routes[i]
		if route.Canary == nil {
			continue
		}
		if key := keyOfRoute(route); m.routes.holder(key) == nil {
			findings = append(findings, report.Refusef(ReasonCanaryWithoutMain, route.Field, "no main route serves %s, so this canary gets no traffic", key).
				Fix("give it the same host, path and path type as the main Ingress"))
		}
	}
	return findings
}
