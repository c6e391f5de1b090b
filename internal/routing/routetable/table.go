// Package routetable settles conflicts between the Configs of objects, in a [Model], and publishes the winners in a [Table],
// which requests read without a lock.
package routetable

import (
	"cmp"
	"iter"
	"sync/atomic"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/tenancy"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Entry is a part of a Config that holds its claim. P is what the data plane
// prepared for serving it.
type Entry[S, P any] struct {
	Owner   *report.Object
	Spec    *S
	Program P
}

// Table is what is being served. Its methods are safe for concurrent use and take no lock.
type Table[P any] struct {
	// trusted is set before anything is served.
	trusted tenancy.Trusted

	hosts        syncMap[routing.HostKey, *hostRoutes[P]]
	owners       syncMap[routing.HostKey, publishedOwner]
	aliases      syncMap[string, *routing.Alias]
	closedHosts  syncMap[string, *routing.HostPolicy]
	clientAuth   syncMap[string, *routing.HostPolicy]
	hostTLS      syncMap[string, *routing.HostPolicy]
	server       atomic.Pointer[routing.Server]
	certificates syncMap[string, certificateEntry]
	endpoints    syncMap[routing.ServicePort, *routing.Endpoints]
	listeners    syncMap[listenerKey, *routing.Listener]
	streams      syncMap[routing.HostKey, *Entry[routing.Stream, P]]
	consumers    syncMap[consumerKey, *Entry[routing.Consumer, P]]
	credentials  syncMap[credentialKey, *CredentialEntry[P]]
	counts       syncMap[routing.Mark, int]
	globals      atomic.Pointer[[]*Entry[routing.Plugin, P]]
	// hostPolicies spares requests three lookups where no host has a policy.
	hostPolicies atomic.Int64
	// wideKongRoutes counts Kong's routes for a wildcard or every host, which alone can outrank a narrower host's.
	wideKongRoutes atomic.Int64
}

type certificateEntry struct {
	*routing.Certificate
	namespace string
}

type listenerKey struct {
	port routing.Port
	host string
}

// Route returns the route that serves the request, or nil. If that is one of
// Kong's, the request's Path is left in the form that Kong matches.
func (t *Table[P]) Route(r *routing.Request) *RouteEntry[P] {
	entry := t.route(r)
	if r.KongPath == "" || r.KeepsEscapes || entry != nil && entry.Spec.Policy.Dialect != routing.Kong {
		return entry
	}
	decoded := r.Path
	r.Path = r.KongPath
	chosen := t.route(r)
	// Many backends decode what Kong does not, so "/admin%2Fusers" stays under the guard of "/admin".
	isGuarded := entry != nil && entry.Spec.Guarded
	losesGuard := isGuarded && (chosen == nil || !chosen.Spec.Guarded)
	leavesKong := chosen != nil && chosen.Spec.Policy.Dialect != routing.Kong
	if losesGuard || leavesKong {
		r.Path = decoded
		return entry
	}
	r.KeepsEscapes = true
	return chosen
}

// route tries hosts from the narrowest, each with its rules and then its fallback.
// A wider host's route takes no request of another namespace's host.
func (t *Table[P]) route(r *routing.Request) (best *RouteEntry[P]) {
	for name, deep := range routing.CoveringNames(r.Host) {
		host := t.hosts.get(routing.HostKey{Scope: r.Scope, Name: name})
		if host == nil {
			continue
		}
		entry := host.best(r, deep)
		if entry == nil || name != r.Host && !t.MayCover(entry.Owner.Namespace, r.Scope, r.Host) {
			continue
		}
		if best == nil || t.outranks(entry, best) {
			best = entry
		}
		if !best.Spec.RanksAsKong() || t.wideKongRoutes.Load() == 0 {
			return best
		}
	}
	return best
}

// outranks reports whether a wider host's route comes before a narrower one's, as it can on Kong.
func (t *Table[P]) outranks(wider, narrower *RouteEntry[P]) bool {
	owner := t.owners.get(routing.KeyOfHost(narrower.Spec.Scope, narrower.Spec.Host)).namespace
	return wider.Spec.OutranksOnKong(narrower.Spec) && t.mayServeFor(wider.Owner.Namespace, owner)
}

// HostView is the host-wide policy that a name in the Public scope falls under.
type HostView struct {
	// Host is the name to route by: the request's own, or the one that it is an alias of.
	Host string
	// Redirect, unless it is zero, is the status that sends the client to Host instead.
	Redirect int
	// Closed, when set, is why the host answers 503.
	Closed     string
	ClientAuth *routing.ClientAuth
}

// Host resolves a request's host or SNI. The policy is that of the narrowest
// host that has routes for the name.
func (t *Table[P]) Host(name string) HostView {
	view := HostView{Host: name}
	if t.hostPolicies.Load() == 0 {
		return view
	}
	if alias := t.aliases.get(name); alias != nil && t.hosts.get(routing.HostKey{Scope: routing.Public, Name: name}) == nil {
		view.Host, view.Redirect = alias.Host, alias.Redirect
	}
	for covering, deep := range routing.CoveringNames(view.Host) {
		if deep {
			continue
		}
		view.Closed, view.ClientAuth = t.HostPolicy(covering)
		if view.Closed != "" || view.ClientAuth != nil || t.hosts.get(routing.HostKey{Scope: routing.Public, Name: covering}) != nil {
			break
		}
	}
	return view
}

// HostPolicy returns the policy of exactly this [Route.Host]. A request that
// falls through to a wider host's route must satisfy that host's policy too.
func (t *Table[P]) HostPolicy(host string) (closed string, auth *routing.ClientAuth) {
	if t.hostPolicies.Load() == 0 {
		return "", nil
	}
	name := routing.KeyOfHost(routing.Public, host).Name
	if policy := t.closedHosts.get(name); policy != nil {
		closed = policy.Closed
	}
	if policy := t.clientAuth.get(name); policy != nil {
		auth = policy.ClientAuth
	}
	return closed, auth
}

var noServer routing.Server

// Server returns the settings of the fixed addresses. It is never nil.
func (t *Table[P]) Server() *routing.Server { return cmp.Or(t.server.Load(), &noServer) }

// TLS returns the settings of the narrowest host that covers a name, or nil. known is false if no object names one.
func (t *Table[P]) TLS(name string) (settings *routing.ServerTLS, known bool) {
	for covering, deep := range routing.CoveringNames(t.Host(name).Host) {
		if covering != "" && !deep && t.hosts.get(routing.HostKey{Scope: routing.Public, Name: covering}) != nil {
			if policy := t.hostTLS.get(covering); policy != nil {
				settings = policy.TLS
			}
			return settings, true
		}
	}
	return nil, false
}

// Certificate returns the key pair for an SNI: its own, a wildcard's or the
// default one. It may be nil. named reports whether any object asked for TLS on that name.
func (t *Table[P]) Certificate(sni string) (pair *routing.KeyPair, named bool) {
	for name, deep := range routing.CoveringNames(sni) {
		if certificate := t.certificates.get(name); certificate.Certificate != nil && !deep && (name == sni || t.MayCover(certificate.namespace, routing.Public, sni)) {
			named = named || name != ""
			if certificate.KeyPair != nil {
				return certificate.KeyPair, named
			}
		}
	}
	return nil, named
}

// Endpoints returns a Service port's addresses, or nil. The pointer changes only when they do.
func (t *Table[P]) Endpoints(service routing.ServicePort) *routing.Endpoints {
	return t.endpoints.get(service)
}

// Listener returns the narrowest listener on the port that covers the host, or nil.
func (t *Table[P]) Listener(port routing.Port, host string) *routing.Listener {
	for name := range routing.CoveringNames(host) {
		if listener := t.listeners.get(listenerKey{port, name}); listener != nil {
			return listener
		}
	}
	return nil
}

// Stream returns the narrowest stream of the scope that covers the SNI, or nil.
func (t *Table[P]) Stream(scope routing.Scope, sni string) *Entry[routing.Stream, P] {
	for name := range routing.CoveringNames(sni) {
		if stream := t.streams.get(routing.HostKey{Scope: scope, Name: name}); stream != nil && (name == sni || t.MayCover(stream.Owner.Namespace, scope, sni)) {
			return stream
		}
	}
	return nil
}

// HasNamedStreams reports whether a stream of the scope is chosen by SNI.
func (t *Table[P]) HasNamedStreams(scope routing.Scope) bool { return t.Count(namedStreams(scope)) > 0 }

func namedStreams(scope routing.Scope) routing.Mark {
	if scope == routing.Public {
		return "named-streams"
	}
	return routing.Mark("named-streams/" + scope)
}

// GlobalPlugins returns the global plugins, one for each name, sorted by name.
func (t *Table[P]) GlobalPlugins() []*Entry[routing.Plugin, P] {
	if globals := t.globals.Load(); globals != nil {
		return *globals
	}
	return nil
}

// Count returns how many objects carry the mark.
func (t *Table[P]) Count(mark routing.Mark) int { return t.counts.get(mark) }

// The iterators below are unordered. They see a consistent table only on the Model's goroutine.

// AllRoutes yields every route that holds its claim.
func (t *Table[P]) AllRoutes() iter.Seq[*RouteEntry[P]] {
	return func(yield func(*RouteEntry[P]) bool) {
		each := func(e *RouteEntry[P]) bool {
			// Kong's second form says nothing that its first does not.
			return e.dormant || e.repeats && e.Spec.RanksAsKong() || yield(e)
		}
		t.hosts.values(func(host *hostRoutes[P]) bool { return host.rules.walk(each) && host.fallbacks.walk(each) })
	}
}

// AllCertificates yields every certificate that holds its host.
func (t *Table[P]) AllCertificates() iter.Seq[*routing.Certificate] {
	return func(yield func(*routing.Certificate) bool) {
		t.certificates.values(func(entry certificateEntry) bool { return yield(entry.Certificate) })
	}
}

// AllEndpoints yields the addresses of every Service port.
func (t *Table[P]) AllEndpoints() iter.Seq[*routing.Endpoints] { return t.endpoints.values }

// AllListeners yields every listener that holds its port and host.
func (t *Table[P]) AllListeners() iter.Seq[*routing.Listener] { return t.listeners.values }

// AllStreams yields every stream that holds its claim.
func (t *Table[P]) AllStreams() iter.Seq[*Entry[routing.Stream, P]] { return t.streams.values }
