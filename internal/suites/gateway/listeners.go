package gateway

import (
	"cmp"
	"errors"
	"hash/fnv"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/publish"
	"github.com/signalbox-dev/signalbox/pkg/children"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const runServices = "run the suite gateway-services with the same --runtime-namespace, and see the Gateway's Events"

// ListenerInputs is what translating a Gateway or a ListenerSet reads.
type ListenerInputs struct {
	Parents    ParentInputs
	References ReferenceInputs
	Services   read.Reader[corev1.Service]
	Publish    publish.Inputs
}

// Listeners is the translation of a Gateway or a ListenerSet.
type Listeners struct {
	routing.Config
	parent    *layout.Parent
	listeners []listener
	// refused is why the object is not accepted, and unprogrammed why it takes no traffic.
	refused, unprogrammed *fault

	// The other fields are set only for a Gateway.
	addresses  []gatewayv1.GatewayStatusAddress
	unresolved *fault
	insecure   bool
}

// listener has a fault for each of its conditions that does not hold.
type listener struct {
	*layout.Listener
	refused, unresolved, invalid, pending *fault
}

func gatewayKey(gateway *gatewayv1.Gateway) layout.Key {
	return layout.Key{Kind: layout.GatewayKind, Namespace: gateway.Namespace, Name: gateway.Name}
}

func setKey(set *gatewayv1.ListenerSet) layout.Key {
	return layout.Key{Kind: layout.ListenerSetKind, Namespace: set.Namespace, Name: set.Name}
}

// Served reports whether the Gateway's class names this controller.
func Served(gateway *gatewayv1.Gateway, in ParentInputs) bool {
	class, _ := in.Layout.Class(gateway)
	return class != nil
}

// ListenerSetServed reports whether the ListenerSet's Gateway is ours.
func ListenerSetServed(set *gatewayv1.ListenerSet, in ParentInputs) bool {
	return in.parent(setKey(set)) != nil
}

// Gateway opens a Gateway's own listeners.
func Gateway(gateway *gatewayv1.Gateway, in ListenerInputs) *Listeners {
	parent := in.Parents.parent(gatewayKey(gateway))
	if parent == nil {
		return &Listeners{} // It has just changed, and will be translated again.
	}
	service, missing := in.service(gateway)
	l := in.open(parent, gateway, service)
	l.Observes = append(l.Observes, setsOf(parent.Gateway))
	if l.refused == nil && !slices.ContainsFunc(l.listeners, func(one listener) bool { return one.refused == nil }) {
		l.refused = note(&l.Config, noValidListener())
	}
	_, broken := in.References.clientCertificate(gateway)
	l.unresolved = note(&l.Config, broken)
	l.insecure = admitsAnyone(gateway)
	if l.insecure {
		l.Findings.Add(report.Notef(insecureFrontend, "spec.tls.frontend", "clients without a valid certificate are admitted"))
	}
	switch {
	case l.refused != nil:
		l.unprogrammed = &fault{Reason: string(gatewayv1.GatewayReasonInvalid), Finding: l.refused.Finding}
	case in.Parents.Layout.Settings.Offline:
	case parent.Shared:
		l.addresses, l.unprogrammed = in.sharedAddresses()
		note(&l.Config, l.unprogrammed)
	case service == nil:
		l.unprogrammed = note(&l.Config, missing)
	default:
		l.addresses, l.unprogrammed = addressesOf(service, gateway)
		note(&l.Config, l.unprogrammed)
	}
	return l
}

// ListenerSet opens a ListenerSet's listeners, at its Gateway's address.
func ListenerSet(set *gatewayv1.ListenerSet, in ListenerInputs) *Listeners {
	parent, name := in.Parents.parent(setKey(set)), layout.GatewayOf(set)
	gateway, err := in.Parents.Gateways.Get(name.Namespace, name.Name)
	if parent == nil || err != nil {
		return &Listeners{} // It has just changed, and will be translated again.
	}
	service, _ := in.service(gateway)
	l := in.open(parent, gateway, service)
	if l.refused == nil && !slices.ContainsFunc(l.listeners, func(one listener) bool { return one.invalid == nil }) {
		l.refused = note(&l.Config, noValidListener())
	}
	l.unprogrammed = l.refused
	if l.refused == nil {
		l.Marks = append(l.Marks, setsOf(parent.Gateway))
	}
	return l
}

func noValidListener() *fault {
	return layout.Faultf(gatewayv1.GatewayReasonListenersNotValid, "spec.listeners", "no listener is valid").Fix("see each listener's conditions")
}

// waiting is a fault that normally passes by itself.
func waiting[R ~string](reason R, field, format string, args ...any) *fault {
	f := layout.Faultf(reason, field, format, args...)
	f.Finding.Severity = report.Warning
	return f
}

func (in ListenerInputs) service(gateway *gatewayv1.Gateway) (*corev1.Service, *fault) {
	name := types.NamespacedName{Namespace: in.Parents.Layout.Settings.Namespace, Name: layout.ServiceName(gateway)}
	service, err := in.Services.Get(name.Namespace, name.Name)
	switch {
	case err != nil && !errors.Is(err, read.ErrNotFound):
		return nil, layout.Faultf(gatewayv1.GatewayReasonPending, "", "the Gateway's Service %s %v", name, err).Fix("check the controller's role and log")
	case err != nil || !children.OwnedBy(service, gateway):
		return nil, waiting(gatewayv1.GatewayReasonPending, "", "the Gateway waits for its Service %s", name).Fix("if this lasts, %s", runServices)
	default:
		return service, nil
	}
}

// open translates a parent's listeners. service is nil while the Gateway has none.
func (in ListenerInputs) open(parent *layout.Parent, gateway *gatewayv1.Gateway, service *corev1.Service) *Listeners {
	l := &Listeners{parent: parent}
	l.refused = note(&l.Config, parent.Refused)
	offline := in.Parents.Layout.Settings.Offline
	var ports map[routing.Port]int32
	if service != nil {
		ports = layout.RecordedPorts(in.Services, service)
	}
	for _, spec := range parent.Listeners {
		one := listener{Listener: spec, refused: note(&l.Config, spec.Refused)}
		opened := routing.Listener{Port: ports[spec.Port], PublicPort: spec.Port.Number, Protocol: spec.Protocol, Host: spec.Host, Scope: spec.Scope, Field: spec.Field}
		settings := &spec.Settings
		opened.PortSettings, opened.TLS, opened.NoHTTP2 = settings.Port, settings.TLS, settings.NoHTTP2
		if settings.HTTP3 {
			opened.QUICPort = ports[spec.QUICPort()]
		}
		if offline {
			opened.Port = offlinePort(parent.Gateway, spec.Port)
		}
		l.Findings.Add(settings.Ignored...)
		if spec.Terminates {
			in.secure(l, &one, &opened, gateway)
		}
		one.unresolved = cmp.Or(one.unresolved, note(&l.Config, spec.InvalidKinds))
		one.invalid = cmp.Or(one.refused, one.invalid, parent.Refused, note(&l.Config, settings.Invalid))
		switch {
		case spec.Refused != nil || parent.Refused != nil:
		case parent.Shared:
			// The ports are open already, and the routes bring their certificates.
		case opened.Port != 0:
			// One without usable certificates still holds its host, and fails every handshake.
			l.Config.Listeners = append(l.Config.Listeners, opened)
		default:
			one.pending = waiting(gatewayv1.ListenerReasonPending, spec.Field, "the listener waits for %s on the Gateway's Service", spec.Port).Fix("if this lasts, %s", runServices)
			if service != nil || parent.Key.Kind == layout.ListenerSetKind {
				note(&l.Config, one.pending)
			}
		}
		l.listeners, l.Observes = append(l.listeners, one), append(l.Observes, attachedTo(spec))
	}
	return l
}

// offlinePort gives each Gateway's listeners ports of their own when nothing is bound. It is above 65535.
func offlinePort(gateway types.NamespacedName, public routing.Port) int32 {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(gateway.String() + " " + public.String()))
	return int32(hash.Sum32()>>2) + math.MaxUint16 + 1
}

// secure gives a listener its certificates and its check of clients.
func (in ListenerInputs) secure(l *Listeners, one *listener, opened *routing.Listener, gateway *gatewayv1.Gateway) {
	const invalid = string(gatewayv1.ListenerReasonInvalidCertificateRef)
	field := one.Field + ".tls.certificateRefs"
	for i, ref := range one.CertificateRefs {
		pair, broken := in.References.keyPair(l.parent.Key, indexed(field, i), ref, invalid, "the listener cannot offer it")
		one.unresolved = cmp.Or(one.unresolved, note(&l.Config, broken))
		if pair != nil {
			opened.Certificates = append(opened.Certificates, pair)
		}
	}
	if len(one.CertificateRefs) == 0 && !one.DefaultCertificate {
		one.unresolved = note(&l.Config, layout.Faultf(invalid, field, "the listener ends TLS, and has no certificate").Fix("name a Secret"))
	}
	if len(opened.Certificates) == 0 {
		one.invalid = one.unresolved
	}
	if one.HasOptions {
		l.Findings.Add(report.Warnf(ReasonIgnored, one.Field+".tls.options", "these options have no effect here").Fix("remove them; a ListenerPolicy sets versions and cipher suites"))
	}

	validation, at := validationOf(gateway, one.Port.Number)
	if validation == nil || one.Protocol != routing.ListenHTTPS {
		return
	}
	auth, faults := in.References.clientAuth(gateway, validation, at)
	one.unresolved = cmp.Or(one.unresolved, note(&l.Config, faults...))
	if auth == nil {
		opened.Certificates = nil
		untrusting := layout.Faultf(gatewayv1.ListenerReasonNoValidCACertificate, one.Field, "no CA certificate for checking clients can be used, so all are refused").
			Fix("correct the Gateway's %s", at)
		if len(faults) > 0 {
			untrusting.Finding.Reason = faults[0].Finding.Reason
		}
		one.refused = cmp.Or(one.refused, note(&l.Config, untrusting))
		return
	}
	opened.ClientAuth = auth
}

// clientAuth is nil if no CA certificate can be used. field is the validation's.
func (in ReferenceInputs) clientAuth(gateway *gatewayv1.Gateway, validation *gatewayv1.FrontendTLSValidation, field string) (*routing.ClientAuth, []*fault) {
	var refs []reference
	for i, ref := range validation.CACertificateRefs {
		refs = append(refs, refer(gatewayKey(gateway), indexed(field+".caCertificateRefs", i), ref.Group, ref.Kind, ref.Namespace, ref.Name))
	}
	roots, faults := in.authorities(refs, string(gatewayv1.ListenerReasonInvalidCACertificateKind))
	if roots == nil {
		return nil, faults
	}
	auth := &routing.ClientAuth{ID: string(validation.Mode) + " " + roots.Digest, Roots: roots}
	if validation.Mode == gatewayv1.AllowInsecureFallback {
		auth.Mode = routing.AdmitAnyCertificate
	}
	return auth, faults
}

// validationOf returns the check of clients on a port, which may be nil, and its field.
func validationOf(gateway *gatewayv1.Gateway, port int32) (*gatewayv1.FrontendTLSValidation, string) {
	if gateway.Spec.TLS == nil || gateway.Spec.TLS.Frontend == nil {
		return nil, ""
	}
	frontend := gateway.Spec.TLS.Frontend
	for i, own := range frontend.PerPort {
		if own.Port == port {
			return own.TLS.Validation, indexed("spec.tls.frontend.perPort", i) + ".tls.validation"
		}
	}
	return frontend.Default.Validation, "spec.tls.frontend.default.validation"
}

func admitsAnyone(gateway *gatewayv1.Gateway) bool {
	if gateway.Spec.TLS == nil || gateway.Spec.TLS.Frontend == nil {
		return false
	}
	insecure := func(tls gatewayv1.TLSConfig) bool {
		return tls.Validation != nil && tls.Validation.Mode == gatewayv1.AllowInsecureFallback
	}
	frontend := gateway.Spec.TLS.Frontend
	return insecure(frontend.Default) || slices.ContainsFunc(frontend.PerPort, func(own gatewayv1.TLSPortConfig) bool { return insecure(own.TLS) })
}
