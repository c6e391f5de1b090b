package kong

import (
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

// Kong knows nothing of who owns a host. So a host that another namespace's wider route covers gets a route
// for all its other requests, and a copy of each wider route that may serve it.

// widerHost is a wildcard, or the rules without a host, as one host under it sees it.
type widerHost struct {
	*hostView
	// deep is true if the wildcard has to stand for more than one label.
	deep bool
	// allowed has the namespaces whose routes may serve the host.
	allowed map[string]bool
}

// hostEntry is a route of a host, or a copy of a wider host's.
type hostEntry struct {
	*routeEntry
	// host is the one that the route was written for.
	host *hostView
	// blocked copies answer 404, so that no still wider route takes their paths.
	blocked bool
}

// confineWiderRoutes finds, for each host that has an owner, the wider routes that Kong must be kept from choosing.
func (s *snapshot) confineWiderRoutes(table *Table) {
	summaries := map[string]*widerRoutes{}
	for name, host := range s.hosts {
		if (name == "" || isWildcard(name)) && len(host.routes) > 0 {
			summaries[name] = summarize(host)
		}
	}
	if len(summaries) == 0 {
		return
	}
	for _, name := range slices.Sorted(table.OwnedHosts) {
		var all []widerHost
		coveredByForeign := false
		for i, widerName := range widerNames(name) {
			summary := summaries[widerName]
			if summary == nil {
				continue
			}
			wider := widerHost{hostView: summary.host, deep: widerName != "" && (i > 0 || isWildcard(name)), allowed: map[string]bool{}}
			for namespace, conditional := range summary.conditional {
				if table.MayCover(namespace, routing.Public, name) {
					wider.allowed[namespace] = true
					continue
				}
				coveredByForeign = true
				wider.noteOverreach(conditional, name)
			}
			all = append(all, wider)
		}
		if coveredByForeign {
			s.host(table, name).wider = all
		}
	}
}

// widerRoutes is what is asked of a wider host again for each host under it.
type widerRoutes struct {
	host *hostView
	// conditional has an entry for each namespace that has a route: those of its routes that match more than a path.
	conditional map[string][]*routeEntry
}

func summarize(host *hostView) *widerRoutes {
	summary := &widerRoutes{host: host, conditional: map[string][]*routeEntry{}}
	for _, entry := range host.routes {
		conditional := summary.conditional[entry.Owner.Namespace]
		if sortsOfCondition(entry) > 0 {
			conditional = append(conditional, entry)
		}
		summary.conditional[entry.Owner.Namespace] = conditional
	}
	return summary
}

func isWildcard(name string) bool { return strings.HasPrefix(name, "*") }

// widerNames lists the wildcards that cover a host, narrowest first, and then "".
func widerNames(name string) (names []string) {
	rest := strings.TrimPrefix(name, "*.")
	for strings.Contains(rest, ".") {
		_, rest, _ = strings.Cut(rest, ".")
		names = append(names, "*."+rest)
	}
	return append(names, "")
}

func sortsOfCondition(entry *routeEntry) int {
	r := &entry.Program.route
	return min(len(r.Methods), 1) + min(len(r.Headers), 1) + min(len(r.SNIs), 1)
}

// noteOverreach marks those of the routes that Kong would rank above a plain route of another namespace's host.
// Kong counts sorts of condition first, of which a host is one, and then prefers a host that is no wildcard.
func (h *hostView) noteOverreach(routes []*routeEntry, foreignHost string) {
	// Between two wildcards the priority decides, so it must not be the tenant's own.
	h.numbered = h.numbered || isWildcard(h.routes[0].Spec.Host) && isWildcard(foreignHost)
	for _, entry := range routes {
		losesTie := entry.Spec.Host == "" && sortsOfCondition(entry) == 1 && !isWildcard(foreignHost)
		if losesTie || h.overreaching[entry] != "" {
			continue
		}
		if h.overreaching == nil {
			h.overreaching = map[*routeEntry]string{}
		}
		h.overreaching[entry] = foreignHost
	}
}

// withWiderRoutes also says what becomes of the requests that none of the entries takes. open lets them go on to wider hosts.
func (h *hostView) withWiderRoutes() (entries []hostEntry, strays stage) {
	for _, entry := range h.routes {
		entries = append(entries, hostEntry{routeEntry: entry, host: h})
	}
	switch {
	case h.closed:
		return entries, closed
	case h.wider == nil:
		return entries, open
	case slices.ContainsFunc(h.routes, takesEveryRequest):
		return entries, unmatched
	}
	for _, wider := range h.wider {
		if len(wider.allowed) == 0 {
			continue
		}
		slices.SortFunc(wider.routes, (*routeEntry).Precedence)
		for _, entry := range wider.routes {
			if wider.deep && !entry.Spec.Match.DeepWildcard {
				continue
			}
			// With its conditions, a copy would outrank the host's own routes.
			blocked := !wider.allowed[entry.Owner.Namespace] || sortsOfCondition(entry) > 0
			entries = append(entries, hostEntry{routeEntry: entry, host: wider.hostView, blocked: blocked})
		}
	}
	return entries, unmatched
}

func takesEveryRequest(entry *routeEntry) bool {
	path := &entry.Spec.Match.Path
	return path.Type == routing.PathPrefix && strings.Trim(path.Value, "/") == "" && sortsOfCondition(entry) == 0
}

// confineWildcardCertificates names the default certificate for each host that Kong would give another namespace's wildcard one.
func (s *snapshot) confineWildcardCertificates(table *Table) {
	byHost := map[string]*routing.KeyPair{}
	for _, certificate := range s.certificates {
		byHost[certificate.Host] = certificate.KeyPair
	}
	for name := range s.hosts {
		if name == "" || isWildcard(name) || byHost[name] != nil {
			continue
		}
		offered := byHost[widerNames(name)[0]]
		if wanted, _ := table.Certificate(name); offered != nil && wanted != nil && wanted != offered {
			s.certificates = append(s.certificates, &routing.Certificate{Host: name, KeyPair: wanted})
		}
	}
}
