package routetable

import (
	"reflect"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Reasons of the findings that the Model raises.
const (
	ReasonRouteConflict       = "RouteConflict"
	ReasonCertificateConflict = "CertificateConflict"
	ReasonHostConflict        = "HostConflict"
	ReasonHostTaken           = "HostTaken"
	ReasonSolverNotTrusted    = "SolverNotTrusted"
	ReasonListenerConflict    = "ListenerConflict"
	ReasonConsumerConflict    = "ConsumerConflict"
	ReasonCredentialConflict  = "CredentialConflict" //nolint:gosec // A reason, not a credential.
	ReasonPluginConflict      = "PluginConflict"
	ReasonCanaryWithoutMain   = "CanaryWithoutMain"
)

// claimTables has a table for each sort of key that objects can claim.
type claimTables[P any] struct {
	routes       claimTable[routeKey, *RouteEntry[P]]
	canaries     claimTable[routeKey, *RouteEntry[P]]
	certificates claimTable[routing.HostKey, *routing.Certificate]
	closedHosts  claimTable[routing.HostKey, *routing.HostPolicy]
	clientAuth   claimTable[routing.HostKey, *routing.HostPolicy]
	hostTLS      claimTable[routing.HostKey, *routing.HostPolicy]
	server       claimTable[struct{}, *routing.Server]
	aliases      claimTable[string, *routing.Alias]
	endpoints    claimTable[routing.ServicePort, *routing.Endpoints]
	listeners    claimTable[listenerKey, *routing.Listener]
	streams      claimTable[routing.HostKey, *Entry[routing.Stream, P]]
	consumers    claimTable[consumerKey, *Entry[routing.Consumer, P]]
	credentials  claimTable[credentialKey, *CredentialEntry[P]]
	globals      claimTable[string, *Entry[routing.Plugin, P]]
}

// settle publishes what routes rely on, guards included, before the routes.
func (m *Model[P]) settle() {
	affected := func(id report.ID) { m.affected = append(m.affected, id) }
	m.settleHostOwners()
	m.enterWaiting()
	for _, settle := range []func(func(report.ID)){
		m.endpoints.settle, m.certificates.settle, m.closedHosts.settle, m.clientAuth.settle, m.hostTLS.settle, m.server.settle,
		m.consumers.settle, m.credentials.settle, m.globals.settle, m.settlePluginUses,
		m.canaries.settle, m.routes.settle, m.aliases.settle, m.streams.settle, m.listeners.settle,
	} {
		settle(affected)
	}
	m.marks.settle(&m.table.counts, affected)
	for key, host := range m.swapped {
		host.settleMode()
		if host.rules == nil && host.fallbacks == nil {
			host = nil
		}
		m.table.hosts.set(key, host)
	}
	m.swapped = nil
}

func (m *Model[P]) initClaims() {
	m.initRouteClaims()
	m.initHostClaims()
	m.initPortClaims()
	m.initKongClaims()
	m.endpoints.publish = func(service routing.ServicePort, _, next *routing.Endpoints) {
		if !equal(next, m.table.endpoints.get(service)) {
			m.table.endpoints.set(service, next)
			m.change.Endpoints = append(m.change.Endpoints, service)
		}
	}
}

func equal(e *routing.Endpoints, other *routing.Endpoints) bool {
	if e == nil || other == nil {
		return e == other
	}
	return e.PortName == other.PortName && slices.Equal(e.Addresses, other.Addresses) &&
		slices.Equal(e.Pods, other.Pods) && slices.Equal(e.Starting, other.Starting)
}

// displaces reports whether a younger route takes a path from an older one.
func displaces(younger, older *routing.Route) bool {
	if younger.RanksAsKong() && older.RanksAsKong() {
		return younger.KongRank() > older.KongRank()
	}
	if younger.Fallback && older.Implicit && younger.Rank != older.Rank {
		return younger.Rank > older.Rank // A rule that asks for the unmatched requests comes before one that was only given them.
	}
	if older.Implicit && older.Host == "" {
		return true // The administrator's default backend yields to an Ingress's.
	}
	if younger.Nginx == nil || older.Nginx == nil {
		return false
	}
	if younger.Nginx.ToExact && older.Implicit {
		return !older.Nginx.ToExact
	}
	// ingress-nginx reads both types as Prefix and drops the younger rule, whose author would count on its guard.
	return younger.Nginx.Untyped != older.Nginx.Untyped && younger.Guarded && !older.Guarded
}

func (m *Model[P]) initRouteClaims() {
	m.routes.choose = func(claims []*claim[routeKey, *RouteEntry[P]]) *claim[routeKey, *RouteEntry[P]] {
		winner := claims[0]
		for _, younger := range claims[1:] {
			if displaces(younger.value.Spec, winner.value.Spec) {
				winner = younger
			}
		}
		return winner
	}
	m.routes.agree = func(a, b *RouteEntry[P]) bool {
		if a.Spec.Implicit {
			return true // Nobody wrote it, so nobody is told.
		}
		// Routes with no backend, such as redirects, are alike if their filters are.
		if len(a.Spec.Backends)+len(b.Spec.Backends) == 0 {
			return reflect.DeepEqual(a.Spec.Policy, b.Spec.Policy) && a.Spec.Closed == b.Spec.Closed
		}
		return a.Owner.ID == b.Owner.ID && reflect.DeepEqual(a.Spec.Backends, b.Spec.Backends)
	}
	m.routes.lost = func(key routeKey, loser *RouteEntry[P], winner *report.Object) report.Finding {
		if key.fallback && loser.Spec.Nginx != nil {
			return report.Warnf(ReasonRouteConflict, loser.Spec.Field, "%s is for %s to name, as in ingress-nginx, so this one gets no request", key, winner).
				Fix("name it in that Ingress, which is the host's oldest")
		}
		return report.Refusef(ReasonRouteConflict, loser.Spec.Field, "%s is already served by %s", key, winner).
			Fix("change the host or path, or remove it from one of the two")
	}
	m.routes.publish = func(key routeKey, previous, next *RouteEntry[P]) {
		moveHold(previous.entryOrNil(), next.entryOrNil())
		m.place(key, previous)
	}
	m.canaries.agree = m.routes.agree
	m.canaries.publish = func(key routeKey, previous, next *RouteEntry[P]) {
		moveHold(previous.entryOrNil(), next.entryOrNil())
		m.place(key, m.routes.winner(key).valueOrZero())
	}
	m.canaries.lost = func(key routeKey, loser *RouteEntry[P], winner *report.Object) report.Finding {
		return report.Refusef(ReasonRouteConflict, loser.Spec.Field, "%s already has the canary %s", key, winner).
			Fix("keep one canary for each path")
	}
}

func (m *Model[P]) initHostClaims() {
	t := m.table
	// One object's broken Secret must not take away another's working one.
	m.certificates.choose = func(claims []*claim[routing.HostKey, *routing.Certificate]) *claim[routing.HostKey, *routing.Certificate] {
		return claims[max(0, slices.IndexFunc(claims, func(c *claim[routing.HostKey, *routing.Certificate]) bool { return c.value.KeyPair != nil }))]
	}
	m.certificates.agree = func(loser, winner *routing.Certificate) bool {
		return loser.KeyPair == nil || winner.KeyPair != nil && loser.KeyPair.Digest == winner.KeyPair.Digest
	}
	m.certificates.lost = func(host routing.HostKey, loser *routing.Certificate, winner *report.Object) report.Finding {
		return report.Warnf(ReasonCertificateConflict, loser.Field, "%s is served with the certificate of %s", host, winner).
			Fix("name the same certificate in both")
	}
	m.certificates.publish = func(host routing.HostKey, _, next *routing.Certificate) {
		var entry certificateEntry
		if next != nil {
			entry = certificateEntry{next, m.certificates.winner(host).owner.Namespace}
		}
		t.certificates.set(host.Name, entry)
	}

	m.closedHosts.publish = func(host routing.HostKey, previous, next *routing.HostPolicy) {
		publishHostPolicy(t, &t.closedHosts, host.Name, previous, next)
	}
	m.clientAuth.agree = func(a, b *routing.HostPolicy) bool { return a.ClientAuth.ID == b.ClientAuth.ID }
	m.clientAuth.lost = func(host routing.HostKey, loser *routing.HostPolicy, winner *report.Object) report.Finding {
		return report.Refusef(ReasonHostConflict, loser.Field, "%s checks client certificates as %s says, so these routes answer 503", host, winner).
			Fix("give both the same client certificate settings")
	}
	m.clientAuth.publish = func(host routing.HostKey, previous, next *routing.HostPolicy) {
		publishHostPolicy(t, &t.clientAuth, host.Name, previous, next)
	}
	m.hostTLS.agree = func(a, b *routing.HostPolicy) bool { return reflect.DeepEqual(a.TLS, b.TLS) }
	m.hostTLS.lost = func(host routing.HostKey, loser *routing.HostPolicy, winner *report.Object) report.Finding {
		return report.Warnf(ReasonHostConflict, loser.Field, "%s has the TLS settings of %s", host, winner).Fix("give both the same")
	}
	m.hostTLS.publish = func(host routing.HostKey, _, next *routing.HostPolicy) { t.hostTLS.set(host.Name, next) }
	m.server.publish = func(_ struct{}, _, next *routing.Server) {
		t.server.Store(next)
		if next != nil && m.options.OnServer != nil {
			m.options.OnServer(next)
		}
	}
	m.aliases.agree = func(a, b *routing.Alias) bool { return *a == *b }
	m.aliases.lost = func(name string, _ *routing.Alias, winner *report.Object) report.Finding {
		return report.Warnf(ReasonHostConflict, "", "%s is already an alias in %s", name, winner).Fix("remove it from one of the two")
	}
	m.aliases.publish = func(name string, previous, next *routing.Alias) {
		publishHostPolicy(t, &t.aliases, name, previous, next)
	}
}

func publishHostPolicy[P, V any](t *Table[P], published *syncMap[string, *V], name string, previous, next *V) {
	if next != nil {
		t.hostPolicies.Add(1)
	}
	published.set(name, next)
	if previous != nil {
		t.hostPolicies.Add(-1)
	}
}

func (m *Model[P]) initPortClaims() {
	m.listeners.agree = func(a, b *routing.Listener) bool { return a.Scope == b.Scope && a.Protocol == b.Protocol }
	m.listeners.lost = func(key listenerKey, loser *routing.Listener, winner *report.Object) report.Finding {
		return report.Refusef(ReasonListenerConflict, loser.Field, "%s is already used by %s", key.port, winner).Fix("use another port")
	}
	m.listeners.publish = func(key listenerKey, _, next *routing.Listener) {
		m.table.listeners.set(key, next)
		m.change.Listeners = true
	}
	m.streams.lost = func(host routing.HostKey, loser *Entry[routing.Stream, P], winner *report.Object) report.Finding {
		return report.Refusef(ReasonRouteConflict, loser.Spec.Field, "connections to this port for %s already go to %s", host, winner).
			Fix("change the port or host, or remove it from one of the two")
	}
	m.streams.publish = func(host routing.HostKey, previous, next *Entry[routing.Stream, P]) {
		moveHold(previous, next)
		m.table.streams.set(host, next)
	}
}
