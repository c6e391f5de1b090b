package routetable

import (
	"slices"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

// Decision is what the table says about a request, before any filter runs.
type Decision[P any] struct {
	// HostView is the policy of the request's host. Its Closed also covers the route's host and guard.
	HostView
	// Entry is nil if no route matches, or if the host redirects.
	Entry *RouteEntry[P]
	// RouteAuth is what the route's own host asks of clients, which may be a wider host than the request's.
	RouteAuth *routing.ClientAuth
}

// Decide resolves a request's host and route. The proxy and `signalbox explain` both use it.
func (t *Table[P]) Decide(r *routing.Request) Decision[P] {
	d := Decision[P]{HostView: HostView{Host: r.Host}}
	if r.Scope == routing.Public {
		d.HostView = t.Host(r.Host)
		if d.Redirect != 0 {
			return d
		}
	}
	asked := r.Host
	r.Host = d.Host
	d.Entry = t.Route(r)
	r.Host = asked
	if r.Failed {
		d.Closed = routing.ErrTooSlow.Error()
	}
	if d.Entry == nil || d.Closed != "" {
		return d
	}
	route := d.Entry.Spec
	if r.Scope == routing.Public {
		d.Closed, d.RouteAuth = t.HostPolicy(route.Host)
	}
	if guard := route.Policy.HostGuard; d.Closed == "" && guard != "" && (d.RouteAuth == nil || d.RouteAuth.ID != guard) {
		d.Closed = "its host checks client certificates as another object says"
	}
	return d
}

// Candidate is a route of the request's host, or of a wider one, that does not serve it.
type Candidate[P any] struct {
	Entry *RouteEntry[P]
	Why   string
}

// Candidates lists the routes that lose the request to winner, which may be nil, best first.
// It walks every claim, so it is for explanations only.
func (m *Model[P]) Candidates(r *routing.Request, winner *RouteEntry[P]) (candidates []Candidate[P]) {
	for name, deep := range routing.CoveringNames(r.Host) {
		key := routing.HostKey{Scope: r.Scope, Name: name}
		var entries []*RouteEntry[P]
		for list := range m.routes.byKey.Values() {
			for _, c := range list.claims {
				if list.key.host == key && !c.value.Spec.Implicit && (winner == nil || c.value.Spec != winner.written().Spec) {
					forms := m.table.hosts.get(key).forms(c.value)
					entries = append(entries, forms[max(0, slices.IndexFunc(forms, func(e *RouteEntry[P]) bool { return e.Spec.Match.Mismatch(r) == "" }))])
				}
			}
		}
		slices.SortFunc(entries, (*RouteEntry[P]).Precedence)
		for _, entry := range entries {
			candidates = append(candidates, Candidate[P]{entry, m.whyLost(r, entry, winner, deep)})
		}
	}
	return candidates
}

func (m *Model[P]) whyLost(r *routing.Request, entry, winner *RouteEntry[P], deep bool) string {
	switch mismatch := entry.Spec.Match.Mismatch(r); {
	case deep && !entry.Spec.Match.DeepWildcard:
		return "its wildcard covers only one label"
	case mismatch != "":
		return "its " + mismatch + " does not match"
	case winner == nil || !m.table.MayCover(entry.Owner.Namespace, r.Scope, r.Host):
		return "it matches, but the host belongs to another namespace"
	case winner.Spec.Host == entry.Spec.Host && winner.Precedence(entry) > 0:
		return "it matches, but the winner has the same path and a guard"
	case winner.Spec.Host == entry.Spec.Host:
		return "it matches, but the winner comes first: " + winner.Outranks(entry)
	case winner.Spec.Implicit:
		return "it matches, but a narrower host keeps its unmatched requests, as in ingress-nginx"
	case winner.Spec.OutranksOnKong(entry.Spec):
		return "it matches, but Kong ranks the winner higher"
	default:
		return "it matches, but the winner's host is narrower"
	}
}
