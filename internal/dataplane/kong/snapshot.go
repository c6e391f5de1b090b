package kong

import (
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/routetable"
)

type (
	// Table is the routing table that this data plane serves.
	Table         = routetable.Table[*Program]
	routeEntry    = routetable.RouteEntry[*Program]
	streamEntry   = routetable.Entry[routing.Stream, *Program]
	consumerEntry = routetable.Entry[routing.Consumer, *Program]
	pluginEntry   = routetable.Entry[routing.Plugin, *Program]
)

// snapshot is the table at one revision. Taking it copies only pointers, and nothing that it points to changes.
type snapshot struct {
	revision  uint64
	hosts     map[string]*hostView
	streams   []*streamEntry
	consumers []*consumerEntry
	// trusted holds the consumers that count on every route.
	trusted map[*consumerEntry]bool
	// credentials are the ones that no other consumer has.
	credentials  map[*routing.Credential]bool
	globals      []*pluginEntry
	certificates []*routing.Certificate
	// endpoints has an entry, perhaps nil, for each port that a route leads to.
	endpoints map[routing.ServicePort]*routing.Endpoints
	// paired holds the Refs that both consumers and routes name.
	paired   map[string]bool
	replicas []address
}

type hostView struct {
	routes         []*routeEntry
	hasCertificate bool
	// wider has the wildcards that cover the host and the rules without a host, narrowest first.
	// It is set only if one of them has a route that may not serve the host.
	wider []widerHost
	// numbered is true if the routes may not keep priorities of their own.
	numbered bool
	// overreaching are the routes that Kong would rank above those of the host that each maps to, which is another namespace's.
	overreaching map[*routeEntry]string
	// closed is true if the whole host answers 503, and guard then names what Kong lacks, if that is why.
	closed bool
	guard  string
}

// takeSnapshot runs on the Model's goroutine.
func takeSnapshot(table *Table, revision uint64) *snapshot {
	s := &snapshot{
		revision: revision, hosts: map[string]*hostView{}, credentials: map[*routing.Credential]bool{},
		endpoints: map[routing.ServicePort]*routing.Endpoints{}, paired: map[string]bool{}, trusted: map[*consumerEntry]bool{},
		globals: table.GlobalPlugins(), certificates: slices.Collect(table.AllCertificates()), consumers: slices.Collect(table.AllConsumers()),
	}
	for entry := range table.AllRoutes() {
		if !entry.Program.absent {
			host := s.host(table, entry.Spec.Host)
			host.routes = append(host.routes, entry)
			s.note(table, entry.Program)
		}
	}
	for entry := range table.AllStreams() {
		if entry.Spec.Scope == routing.Public {
			// Kong would end the TLS that was meant to reach the backend.
			host := s.host(table, entry.Spec.Host)
			host.closed, host.guard = true, "TLS passthrough"
		} else if !entry.Program.absent {
			s.streams = append(s.streams, entry)
			s.note(table, entry.Program)
		}
	}
	s.confineWiderRoutes(table)
	s.confineWildcardCertificates(table)
	for _, entry := range s.consumers {
		s.trusted[entry] = table.Realm(entry.Owner.Namespace) == table.Realm("")
		for i := range entry.Spec.Credentials {
			c := &entry.Spec.Credentials[i]
			if winner := table.Credential(entry.Owner.Namespace, c.Type, c.Key); winner != nil && winner.Credential == c {
				s.credentials[c] = true
			}
		}
		s.notePairs(table, entry.Spec.Plugins)
	}
	return s
}

func (s *snapshot) host(table *Table, name string) *hostView {
	host := s.hosts[name]
	if host != nil {
		return host
	}
	closed, auth := table.HostPolicy(name)
	host = &hostView{closed: closed != "" || auth != nil}
	if auth != nil {
		host.guard = "a check of client certificates"
	}
	_, host.hasCertificate = table.Certificate(strings.Replace(name, "*", "any", 1))
	s.hosts[name] = host
	return host
}

func (s *snapshot) note(table *Table, g *Program) {
	if g.destination == nil {
		return
	}
	for _, share := range g.destination.shares {
		s.endpoints[share.Service] = table.Endpoints(share.Service)
	}
	s.notePairs(table, g.plugins)
	s.notePairs(table, g.destination.plugins)
}

func (s *snapshot) notePairs(table *Table, plugins []routing.Plugin) {
	for i := range plugins {
		if p := &plugins[i]; p.Ref != "" && table.Count(p.NamedByConsumers()) > 0 && table.Count(p.NamedByRoutes()) > 0 {
			s.paired[p.Ref] = true
		}
	}
}
