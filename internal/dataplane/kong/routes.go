package kong

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/routetable"
	"github.com/signalbox-dev/signalbox/internal/tenancy"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const noRoute = "no Route matched with those values"

// stage is how much is left of a route. Each rejection moves it on by one.
type stage uint8

const (
	open stage = iota
	// closed keeps the route's match, and answers 503.
	closed
	// bare is closed, for a match that Kong refuses: it claims the literal start of the path.
	bare
	gone
	// unmatched answers 404, to keep a host's strays from wider routes.
	unmatched
)

// placement is a Kong route in the making.
type placement struct {
	owner *report.Object
	route route
	stage stage
	// programs differ at most in host and path.
	programs []*Program
}

// placementKey is equal for what can share a Kong route.
type placementKey struct {
	owner     report.ID
	signature string
	stage     stage
	priority  int32
	redirect  int
	// reach is the hosts or the paths, whichever must be equal for the other to be joined.
	reach string
}

func (p *placement) key(reach string) placementKey {
	key := placementKey{owner: p.owner.ID, signature: p.programs[0].signature, stage: p.stage, priority: *p.route.RegexPriority, reach: reach}
	if !slices.Contains(p.route.Protocols, "http") && !slices.Contains(p.route.Protocols, "grpc") {
		key.redirect = p.route.RedirectStatus
	}
	return key
}

func (b *builder) addRoutes() {
	var all []*placement
	byPaths := map[placementKey]*placement{}
	for _, host := range slices.Sorted(maps.Keys(b.hosts)) {
		for _, p := range b.placeHost(host) {
			// One wildcard would lower the rank of a route's other hosts.
			key := p.key(strings.Join(p.route.Paths, "\n"))
			if same := byPaths[key]; same != nil && host[0] != '*' {
				same.route.Hosts, same.programs = append(same.route.Hosts, host), append(same.programs, p.programs...)
				continue
			}
			all = append(all, p)
			if host != "" && host[0] != '*' {
				byPaths[key] = p
			}
		}
	}
	slices.SortFunc(b.streams, func(x, y *streamEntry) int { return cmp.Compare(x.Program.signature, y.Program.signature) })
	for _, entry := range b.streams {
		if stage := b.stageOf(entry.Owner, entry.Program, nil); stage <= closed {
			all = append(all, &placement{entry.Owner, entry.Program.route, stage, []*Program{entry.Program}})
		}
	}
	// The oldest object keeps a name that several want.
	slices.SortStableFunc(all, func(x, y *placement) int { return report.CompareAge(x.owner, y.owner) })
	for _, p := range all {
		b.addPlacement(p)
	}
}

// placeHost gives a host's routes, ranked so that Kong chooses as the routing table does.
func (b *builder) placeHost(name string) (placed []*placement) {
	host := b.hosts[name]
	slices.SortFunc(host.routes, (*routeEntry).Precedence)
	entries, strays := host.withWiderRoutes()
	hasWiderRules := slices.ContainsFunc(entries[len(host.routes):], func(e hostEntry) bool { return !e.Spec.Fallback })
	numbered := hasWiderRules || host.numbered || b.needsNumbers(name, host)
	byKey, taken := map[placementKey]*placement{}, map[string]bool{}
	for i, entry := range entries {
		g, path := entry.Program, &entry.Spec.Match.Path
		p := &placement{entry.Owner, g.route, b.stageOfEntry(entry, host), []*Program{g}}
		if p.stage == gone {
			continue
		}
		if numbered {
			p.route.RegexPriority = new(int32(strings.Count(name, ".")<<20 + len(entries) - i))
		}
		paths := kongPaths(entry.Spec, numbered)
		switch {
		case p.stage == bare:
			paths = []string{literalStart(path)}
		case entry.blocked && path.Type == routing.PathRegex:
			// Kong may refuse another namespace's expression, which must not cost this host its routes.
			paths = []string{"~" + literalStart(path)}
		}
		if p.stage == bare || entry.blocked {
			p.route.Methods, p.route.Headers, p.route.SNIs = nil, nil, nil
			p.route.Tags, p.route.Protocols = tagsOf(entry.Owner, nil), httpProtocols(nil)
		} else if g.https != nil && (!g.https.IfCertificate || host.hasCertificate) {
			p.route.Protocols = []string{strings.TrimSuffix(p.route.Protocols[0], "s") + "s"}
			p.route.RedirectStatus = cmp.Or(g.https.Status, http.StatusPermanentRedirect)
		}
		// Kong would break a tie as it pleases, so the loser gives up the path.
		conditions := conditionsOf(&p.route)
		paths = slices.DeleteFunc(paths, func(path string) bool { return taken[conditions+path] })
		if len(paths) == 0 {
			continue
		}
		for _, path := range paths {
			taken[conditions+path] = true
		}
		if same := byKey[p.key("")]; same != nil {
			same.route.Paths, same.programs = append(same.route.Paths, paths...), append(same.programs, g)
			continue
		}
		p.route.Paths = paths
		byKey[p.key("")], placed = p, append(placed, p)
	}
	if strays != open && !taken["/"] && !taken["~/"] {
		g := &Program{route: route{entity: entity{Name: "signalbox.rest." + strings.ReplaceAll(name, "*", "_")}, Protocols: httpProtocols(nil), Paths: []string{"/"}, RegexPriority: new(int32(0))}}
		if numbered && isWildcard(name) {
			// It has to outrank a wider wildcard's longer paths and expressions.
			g.route.Paths, g.route.RegexPriority = []string{"~/"}, new(int32(strings.Count(name, ".")<<20))
		}
		g.signature = g.route.Name
		placed = append(placed, &placement{&report.Object{}, g.route, strays, []*Program{g}})
	}
	if name != "" {
		for _, p := range placed {
			p.route.Hosts = []string{name}
		}
	}
	return placed
}

func (b *builder) stageOfEntry(entry hostEntry, host *hostView) stage {
	spec := entry.Spec
	keepsStrays := spec.Implicit && spec.Fallback && spec.Closed == "" && !host.closed
	if entry.blocked || keepsStrays {
		return unmatched
	}
	current := b.stageOf(entry.Owner, entry.Program, entry.host)
	if other := entry.host.overreaching[entry.routeEntry]; other != "" {
		b.tell(entry.Owner.ID, report.Refusef(routetable.ReasonHostTaken, entry.Program.field,
			"for its conditions, Kong would rank this route above those of %s, which is another namespace's, so its path answers 503", other).
			Fix("give it a host of its own, or %s", tenancy.Remedy(entry.Owner.Namespace)))
		return max(current, bare)
	}
	return current
}

func conditionsOf(r *route) string {
	if len(r.Methods)+len(r.Headers)+len(r.SNIs) == 0 {
		return ""
	}
	return string(encode([]any{r.Methods, r.Headers, r.SNIs}))
}

func (b *builder) widerWildcard(name string) *hostView {
	for _, rest, found := strings.Cut(strings.TrimPrefix(name, "*."), "."); found; _, rest, found = strings.Cut(rest, ".") {
		if host := b.hosts["*."+rest]; host != nil {
			return host
		}
	}
	return nil
}

// needsNumbers is true if Kong's own ranking would not give the routes the order that they ask for.
func (b *builder) needsNumbers(name string, host *hostView) bool {
	if strings.HasPrefix(name, "*") && b.widerWildcard(name) != nil {
		return true
	}
	prefixes := map[string]routing.PathType{}
	for _, entry := range host.routes {
		spec, path := entry.Spec, &entry.Spec.Match.Path
		// No rank of Kong's is negative.
		if spec.Kong != nil && spec.Kong.OwnRank && spec.Rank >= 0 {
			continue
		}
		if spec.Rank != 0 || path.Type == routing.PathRegex {
			return true
		}
		// Kong puts a prefix of segments before an equal one of bytes, whichever is older.
		if value := strings.TrimRight(path.Value, "/"); path.Type != routing.PathExact && value != "" {
			if other, found := prefixes[value]; found && other != path.Type {
				return true
			}
			prefixes[value] = path.Type
		}
	}
	return false
}

// stageOf tells the owner whatever closes the program beyond what its preparation found. A stream has no host.
func (b *builder) stageOf(owner *report.Object, g *Program, host *hostView) stage {
	outcome := "the route answers 503"
	if host == nil {
		outcome = "connections are refused"
	}
	current := open
	for _, tried := range [...]stage{open, closed, bare} {
		if why := b.complaint(part{routePart, stagedProgram{g, tried}}); why != "" {
			b.tell(owner.ID, report.Refusef(ReasonRejected, g.field, "Kong rejects the route (%s), so %s", why, outcome).Fix("correct what it names"))
			current = tried + 1
		}
	}
	if current != open || g.closed {
		return max(current, closed)
	}
	if host != nil && host.closed {
		if host.guard != "" {
			b.tell(owner.ID, report.Refusef(ReasonUnsupported, g.field, "the host asks for %s, which Kong cannot express, so %s", host.guard, outcome).Fix(useBuiltin))
		}
		return closed
	}
	if !b.serviceWorks(owner, g, outcome) || !b.pluginsWork(owner, g, host == nil, outcome) {
		return closed
	}
	return open
}

func (b *builder) serviceWorks(owner *report.Object, g *Program, outcome string) bool {
	plan := g.destination
	why := b.complaint(part{servicePart, plan.signature})
	for _, id := range append([]string{plan.service.ClientCertificate}, plan.service.Authorities...) {
		why = cmp.Or(why, b.complaint(part{certificatePart, id}))
	}
	if why != "" {
		b.tell(owner.ID, report.Refusef(ReasonRejected, g.field, "Kong rejects the settings of %s (%s), so %s", plan.source.ID, why, outcome).Fix("correct what it names"))
		b.tell(plan.source.ID, report.Refusef(ReasonRejected, "", "Kong rejects this Service's settings (%s), so its traffic is refused", why).Fix("correct its annotations or its upstream policy"))
	}
	return why == ""
}

func (b *builder) addPlacement(p *placement) {
	g, r := p.programs[0], &p.route
	r.Name = b.uniqueName("routes", r.Name, p.owner.String()+string(encode(r)))
	r.ID = routing.KongID("routes", r.Name)
	for _, program := range p.programs {
		r.parts = append(r.parts, part{routePart, stagedProgram{program, p.stage}})
	}
	if p.stage != open {
		s := b.deadEnd(p)
		s.Routes = append(s.Routes, r)
		return
	}
	s := b.serviceFor(g.destination, []part{{servicePart, g.destination.signature}})
	s.Routes = append(s.Routes, r)
	b.attach(pluginTarget{Route: r.Name}, g.plugins)
	b.noteAuthentication(p)
	for _, step := range g.steps {
		b.addPlugin(&plugin{entity: entity{Name: step.Plugin, Tags: tagsOf(p.owner, nil), parts: r.parts}, pluginTarget: pluginTarget{Route: r.Name}, Config: encode(step.Config)})
	}
}

// deadEnd returns the service of routes that let nothing through.
func (b *builder) deadEnd(p *placement) *service {
	name, protocol, status, message := "signalbox.closed", "http", http.StatusServiceUnavailable, unavailable
	switch {
	case p.stage == unmatched:
		name, status, message = "signalbox.unmatched", http.StatusNotFound, noRoute
	case slices.Contains(p.route.Protocols, "udp"):
		name, protocol = "signalbox.closed-udp", "udp"
	case len(p.route.Destinations) > 0:
		name, protocol = "signalbox.closed-tcp", "tcp"
	}
	if s := b.services[name]; s != nil {
		return s
	}
	s := b.serviceFor(emptyPlan(name, protocol), nil)
	// The plugin only words the answer, so a Kong that lacks it can do without.
	if blame := (part{what: terminationPart}); protocol == "http" && b.complaint(blame) == "" {
		b.terminate(pluginTarget{Service: s.Name}, status, message).parts = []part{blame}
	}
	return s
}
