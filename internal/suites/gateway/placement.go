package gateway

import (
	"reflect"
	"slices"
	"strings"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/certs"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

// placement is where a route's rules are served: on a listener's own scope, or for some hosts of the Ingresses' address.
type placement struct {
	scope      routing.Scope
	hosts      []string
	transport  routing.Transport
	terminates bool
	parent     *layout.Parent
	listenerPolicies
	// hostGuard is the ID of the ClientAuth that the hosts rely on, or empty.
	hostGuard string
}

// listenerPolicies is what a listener and the objects above it say of all its routes.
type listenerPolicies struct {
	policies found
	// sources name the ListenerPolicies.
	sources   []string
	accessLog *routing.AccessLog
	closed    string
}

func (l *listenerPolicies) equal(other *listenerPolicies) bool {
	samePolicies := slices.Equal(slices.Concat(l.policies.targets...), slices.Concat(other.policies.targets...))
	return samePolicies && l.closed == other.closed && slices.Equal(l.sources, other.sources) && reflect.DeepEqual(l.accessLog, other.accessLog)
}

// place takes the attachments to one Gateway.
func (t *translation) place(attachments []attachment) (placements []*placement) {
	for _, one := range attachments {
		p := &placement{scope: one.Scope, hosts: one.hosts, terminates: one.Terminates, parent: one.parent, listenerPolicies: t.policiesOfListener(one)}
		if !one.parent.Shared {
			placements = append(placements, p)
			continue
		}
		// A listener that is refused opens no port. Here the ports are open, so it must claim nothing.
		if one.parent.Refused != nil || one.Refused != nil {
			continue
		}
		p.scope, p.hosts = routing.Public, t.hostsOnSharedAddress(one)
		switch one.Protocol {
		case routing.ListenHTTP:
			p.transport = routing.OnlyPlainText
		case routing.ListenHTTPS:
			p.transport = routing.OnlyTLS
			t.bringTLS(p, one)
		}
		placements = append(joinTransports(placements, p), p)
	}
	return slices.DeleteFunc(placements, func(p *placement) bool { return len(p.hosts) == 0 })
}

func (t *translation) policiesOfListener(one attachment) listenerPolicies {
	settings := &one.Settings
	l := listenerPolicies{policies: t.policiesOn(one.parent.Targets(one.Listener)...), accessLog: settings.AccessLog, sources: slices.Clone(settings.Policies)}
	slices.Reverse(l.sources)
	if settings.Invalid != nil {
		l.closed = settings.Invalid.Finding.Message
	}
	return l
}

// hostsOnSharedAddress leaves out the hosts that a narrower listener of the same port has, since all are in one scope there.
func (t *translation) hostsOnSharedAddress(one attachment) []string {
	var narrower []string
	for _, parent := range t.in.Parents.parentsOf(one.parent.Gateway) {
		for _, other := range parent.Listeners {
			if other.Refused == nil && other.Port == one.Port && other.Host != one.Host && covers(one.Host, other.Host) {
				narrower = append(narrower, other.Host)
			}
		}
	}
	hosts := slices.DeleteFunc(slices.Clone(one.hosts), func(host string) bool {
		takesEveryHandshake := host == "" && one.Protocol == routing.ListenTLS
		return takesEveryHandshake || slices.ContainsFunc(narrower, func(wide string) bool { return covers(wide, host) })
	})
	if t.sharedHosts == nil {
		t.sharedHosts = map[string]bool{}
	}
	for _, host := range hosts {
		t.sharedHosts[host] = true
	}
	return hosts
}

// joinTransports moves the hosts that p serves as an earlier placement does, over the other transport, into one for both.
// Its routes then claim exactly what an Ingress's do, so that one takes over from the other in a single step.
func joinTransports(earlier []*placement, p *placement) []*placement {
	for _, other := range earlier {
		opposite := other.transport != routing.AnyTransport && p.transport != routing.AnyTransport && other.transport != p.transport
		if !opposite || other.hostGuard != p.hostGuard || !other.equal(&p.listenerPolicies) {
			continue
		}
		both := *p
		both.transport = routing.AnyTransport
		both.hosts = slices.DeleteFunc(slices.Clone(p.hosts), func(host string) bool { return !slices.Contains(other.hosts, host) })
		isInBoth := func(host string) bool { return slices.Contains(both.hosts, host) }
		p.hosts, other.hosts = slices.DeleteFunc(p.hosts, isInBoth), slices.DeleteFunc(other.hosts, isInBoth)
		earlier = append(earlier, &both)
	}
	return earlier
}

// bringTLS has the route claim its hosts' certificates and TLS settings, since its namespace owns them, and the Gateway's may not.
func (t *translation) bringTLS(p *placement, one attachment) {
	const field = "spec.parentRefs"
	var pairs []*routing.KeyPair
	for _, ref := range one.CertificateRefs {
		// The listener's own status tells of a fault.
		if pair, _ := t.in.References.keyPair(one.parent.Key, "", ref, "", ""); pair != nil {
			pairs = append(pairs, pair)
		}
	}
	check := t.clientCheckOf(one)
	if check.asked && check.auth == nil {
		p.closed = "its listener has no CA certificate for checking clients"
	} else if check.asked {
		p.hostGuard = check.auth.ID
	}
	for _, host := range p.hosts {
		if host == "" {
			// The settings for no host would be those of every tenant's unknown names.
			if check.asked {
				p.closed, p.hostGuard = "on the address of the Ingresses, clients are checked only for a route that has hostnames", ""
			}
			t.claimNamesOf(pairs, field)
			continue
		}
		// A listener for every name that has no certificate does not make the host one with TLS.
		if len(one.CertificateRefs) > 0 || one.Host != "" {
			t.Certificates = append(t.Certificates, routing.Certificate{Host: host, Field: field, KeyPair: t.certificateFor(host, pairs)})
		}
		if check.auth != nil || one.Settings.TLS != nil {
			t.Hosts = append(t.Hosts, routing.HostPolicy{Host: host, Field: field, ClientAuth: check.auth, TLS: one.Settings.TLS})
		}
	}
}

func (t *translation) claimNamesOf(pairs []*routing.KeyPair, field string) {
	for _, pair := range pairs {
		for _, name := range pair.TLS.Leaf.DNSNames {
			name = strings.ToLower(name)
			if name != "" && name != "*" {
				t.Certificates = append(t.Certificates, routing.Certificate{Host: name, Field: field, KeyPair: pair})
			}
		}
	}
}

// certificateFor prefers the certificate that names the host to a wildcard. It may be nil.
func (t *translation) certificateFor(host string, pairs []*routing.KeyPair) *routing.KeyPair {
	for _, pair := range pairs {
		if slices.Contains(pair.TLS.Leaf.DNSNames, host) {
			return pair
		}
	}
	for _, pair := range pairs {
		if certs.Covers(pair.TLS.Leaf, host) {
			return pair
		}
	}
	prefersDefault := t.compatibility.Enabled && t.compatibility.Dialect != routing.Kong
	if len(pairs) == 0 || prefersDefault {
		return nil
	}
	return pairs[0]
}

// clientCheck has no auth if it is asked for and cannot be made.
type clientCheck struct {
	asked bool
	auth  *routing.ClientAuth
}

func (t *translation) clientCheckOf(one attachment) clientCheck {
	type key struct{ namespace, name string }
	type inputs struct {
		references ReferenceInputs
		gateways   read.Reader[gatewayv1.Gateway]
	}
	name := key{one.parent.Gateway.Namespace, one.parent.Gateway.Name}
	return read.Shared(t.in.Parents.Memo, name, inputs{t.in.References, t.in.Parents.Gateways}, func(name key, in inputs) clientCheck {
		gateway, err := in.gateways.Get(name.namespace, name.name)
		if err != nil {
			return clientCheck{asked: true}
		}
		validation, field := validationOf(gateway, layout.HTTPSPort)
		if validation == nil {
			return clientCheck{}
		}
		auth, _ := in.references.clientAuth(gateway, validation, field)
		return clientCheck{asked: true, auth: auth}
	})
}
