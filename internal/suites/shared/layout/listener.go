package layout

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/pkg/apis/signalbox/v1alpha1"
)

// The kinds of route.
const (
	HTTPRoute = "HTTPRoute"
	GRPCRoute = "GRPCRoute"
	TLSRoute  = "TLSRoute"
	TCPRoute  = "TCPRoute"
	UDPRoute  = "UDPRoute"
)

var protocols = map[gatewayv1.ProtocolType]struct {
	listen routing.ListenerProtocol
	kinds  []string
}{
	gatewayv1.HTTPProtocolType:  {routing.ListenHTTP, []string{HTTPRoute, GRPCRoute}},
	gatewayv1.HTTPSProtocolType: {routing.ListenHTTPS, []string{HTTPRoute, GRPCRoute}},
	gatewayv1.TLSProtocolType:   {routing.ListenTLS, []string{TLSRoute}},
	gatewayv1.TCPProtocolType:   {routing.ListenTCP, []string{TCPRoute}},
	gatewayv1.UDPProtocolType:   {routing.ListenUDP, []string{UDPRoute}},
}

// Listener is one listener, as far as that follows without Secrets or ports.
type Listener struct {
	Name     gatewayv1.SectionName
	Field    string
	Scope    routing.Scope
	Protocol routing.ListenerProtocol
	// Port is the one that clients use.
	Port routing.Port
	Host string
	// Terminates is true if the proxy ends TLS.
	Terminates      bool
	CertificateRefs []gatewayv1.SecretObjectReference
	// HasOptions is true if tls.options has a key that is not ours. DefaultCertificate is the one that is.
	HasOptions, DefaultCertificate bool
	// Settings come from the ListenerPolicies.
	Settings ListenerSettings
	// Kinds are the kinds of route that may attach.
	Kinds []string
	// Refused is set if the listener gets no port. Conflicted is true if another listener is the cause.
	Refused    *Fault
	Conflicted bool
	// InvalidKinds is set if the listener allows a kind that it cannot serve.
	InvalidKinds *Fault
	// Overlaps is true if another HTTPS listener on the port covers some of the same names.
	Overlaps bool

	namespaces gatewayv1.RouteNamespaces
}

func (p *Parent) add(spec *gatewayv1.Listener) {
	protocol, known := protocols[spec.Protocol]
	l := &Listener{
		Name: spec.Name, Field: fmt.Sprintf("spec.listeners[%d]", len(p.Listeners)), Protocol: protocol.listen, Kinds: protocol.kinds,
		Scope: routing.Scope(strings.ToLower(p.Key.Kind) + "/" + p.Key.Namespace + "/" + p.Key.Name + "/" + string(spec.Name)),
		Port:  routing.Port{Number: spec.Port, UDP: spec.Protocol == gatewayv1.UDPProtocolType},
	}
	p.Listeners = append(p.Listeners, l)
	if !known {
		l.Refused = Faultf(gatewayv1.ListenerReasonUnsupportedProtocol, l.Field+".protocol", "%q is not supported", spec.Protocol).Fix("use HTTP, HTTPS, TLS, TCP or UDP")
		return
	}
	if l.Protocol <= routing.ListenTLS {
		l.Host = strings.ToLower(string(ptr.Deref(spec.Hostname, "")))
	}
	if l.Protocol == routing.ListenHTTPS || l.Protocol == routing.ListenTLS {
		tls := ptr.Deref(spec.TLS, gatewayv1.ListenerTLSConfig{})
		l.Terminates = ptr.Deref(tls.Mode, gatewayv1.TLSModeTerminate) == gatewayv1.TLSModeTerminate
		l.CertificateRefs = tls.CertificateRefs
		for key, value := range tls.Options {
			if key == v1alpha1.DefaultCertificateOption && p.Shared {
				l.DefaultCertificate = value == "true"
			} else {
				l.HasOptions = true
			}
		}
		if l.Protocol == routing.ListenHTTPS && !l.Terminates {
			l.Refused = Faultf(gatewayv1.ListenerReasonUnsupportedValue, l.Field+".tls.mode", "an HTTPS listener must end TLS").Fix("use the mode Terminate, or the protocol TLS")
		}
	}
	if spec.Port < 1 || spec.Port > 65535 {
		l.Refused = Faultf(gatewayv1.ListenerReasonPortUnavailable, l.Field+".port", "%d is not a port", spec.Port).Fix("use a number from 1 to 65535")
	}
	if p.Shared && l.Refused == nil {
		l.Refused = l.refuseOnSharedAddress()
	}
	if spec.AllowedRoutes != nil {
		l.allow(spec.AllowedRoutes, spec.Protocol)
	}
}

func (l *Listener) allow(allowed *gatewayv1.AllowedRoutes, protocol gatewayv1.ProtocolType) {
	l.namespaces = ptr.Deref(allowed.Namespaces, gatewayv1.RouteNamespaces{})
	if _, err := metav1.LabelSelectorAsSelector(l.namespaces.Selector); err != nil && ptr.Deref(l.namespaces.From, "") == gatewayv1.NamespacesFromSelector {
		l.Refused = Faultf(gatewayv1.ListenerReasonUnsupportedValue, l.Field+".allowedRoutes.namespaces.selector", "%v", err).Fix("correct the selector")
	}
	if len(allowed.Kinds) == 0 {
		return
	}
	supported := l.Kinds
	l.Kinds = nil
	for i, kind := range allowed.Kinds {
		group := ptr.Deref(kind.Group, gatewayv1.GroupName)
		if group != gatewayv1.GroupName || !slices.Contains(supported, string(kind.Kind)) {
			l.InvalidKinds = Faultf(gatewayv1.ListenerReasonInvalidRouteKinds, fmt.Sprintf("%s.allowedRoutes.kinds[%d]", l.Field, i),
				"%s.%s cannot attach to a listener of protocol %s", kind.Kind, group, protocol).Fix("use %s", strings.Join(supported, " or "))
		} else if !slices.Contains(l.Kinds, string(kind.Kind)) {
			l.Kinds = append(l.Kinds, string(kind.Kind))
		}
	}
}

type portAndHost struct {
	port routing.Port
	host string
}

// claims are the listeners that came before, by what they hold.
type claims struct {
	ports map[routing.Port]*Listener
	hosts map[portAndHost]*Listener
}

// settleConflicts gives a port or host that several objects name to the first that names
// it. Between two listeners of one object, the specification allows no winner.
func (l *Layout) settleConflicts() {
	held := claims{map[routing.Port]*Listener{}, map[portAndHost]*Listener{}}
	for _, parent := range l.Parents {
		candidates := slices.DeleteFunc(slices.Clone(parent.Listeners), func(listener *Listener) bool {
			if listener.Refused == nil {
				listener.refuseIfConflicting(held.ports[listener.Port], "a listener of the Gateway or of an older ListenerSet")
				listener.refuseIfConflicting(held.hosts[portAndHost{listener.Port, listener.Host}], "a listener of the Gateway or of an older ListenerSet")
			}
			return listener.Refused != nil
		})
		for _, listener := range candidates {
			for _, other := range candidates {
				listener.refuseIfConflicting(other, "the listener "+string(other.Name))
			}
			// A mistake in the Gateway must not hand its port or host to a ListenerSet.
			if listener.Refused == nil || parent.Key.Kind == GatewayKind {
				held.ports[listener.Port], held.hosts[portAndHost{listener.Port, listener.Host}] = listener, listener
			}
		}
	}
}

// refuseIfConflicting refuses the listener if it cannot be told apart from the other, which may be nil.
func (l *Listener) refuseIfConflicting(other *Listener, who string) {
	switch {
	case other == nil || other == l || other.Port != l.Port || l.Refused != nil:
		return
	case other.Protocol != l.Protocol && (!l.readsServerName() || !other.readsServerName()):
		l.Refused = Faultf(gatewayv1.ListenerReasonProtocolConflict, l.Field, "%s uses %s for another protocol", who, l.Port).Fix("use another port")
	case other.Host == l.Host:
		l.Refused = Faultf(gatewayv1.ListenerReasonHostnameConflict, l.Field, "%s has the same hostname on %s", who, l.Port).Fix("use another hostname or port")
	}
	l.Conflicted = l.Refused != nil
}

func (l *Listener) readsServerName() bool {
	return l.Protocol == routing.ListenHTTPS || l.Protocol == routing.ListenTLS
}

func (l *Layout) noteOverlaps() {
	secure := map[portAndHost]*Listener{}
	for listener := range l.Usable {
		if listener.Protocol == routing.ListenHTTPS {
			secure[portAndHost{listener.Port, listener.Host}] = listener
		}
	}
	for at, listener := range secure {
		for rest := strings.TrimPrefix(at.host, "*."); rest != ""; {
			wider := ""
			_, rest, _ = strings.Cut(rest, ".")
			if rest != "" {
				wider = "*." + rest
			}
			if other := secure[portAndHost{at.port, wider}]; other != nil {
				listener.Overlaps, other.Overlaps = true, true
			}
		}
	}
}

// Usable yields the listeners that need a port.
func (l *Layout) Usable(yield func(*Listener) bool) {
	for _, parent := range l.Parents {
		for _, listener := range parent.Listeners {
			if parent.Refused == nil && listener.Refused == nil && !yield(listener) {
				return
			}
		}
	}
}
