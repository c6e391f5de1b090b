package kong

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/suites/shared/misplaced"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/backend"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/certs"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/class"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/publish"
	kongv1beta1 "github.com/signalbox-dev/signalbox/pkg/apis/kong/v1beta1"
	"github.com/signalbox-dev/signalbox/pkg/mirror"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Reasons of the findings about streams.
const (
	ReasonPortNotAllowed = "PortNotAllowed"
	ReasonInvalidRule    = "InvalidRule"
)

const passthrough = "tls_passthrough"

// Settings are what an administrator allows streams, as Kong's stream_listen does.
type Settings struct {
	TCPPorts []int32
	// TLSPorts end TLS even for a rule that has no host.
	TLSPorts []int32
	UDPPorts []int32
	// UDPService gives UDPIngresses their addresses. Without it they get everyone's.
	UDPService types.NamespacedName
}

// StreamInputs is what translating a TCPIngress or UDPIngress reads.
type StreamInputs struct {
	Settings Settings
	Kong     AnnotationInputs
}

// TCPServed reports whether the object is of a class that this controller serves.
func TCPServed(ingress *kongv1beta1.TCPIngress, in class.Inputs) bool {
	return classOf(ingress, in).Served
}

// UDPServed reports whether the object is of a class that this controller serves.
func UDPServed(ingress *kongv1beta1.UDPIngress, in class.Inputs) bool {
	return classOf(ingress, in).Served
}

// TCP gives a TCPIngress's listeners, streams and certificates.
func TCP(ingress *kongv1beta1.TCPIngress, in StreamInputs) *routing.Config {
	t := newStreams(ingress, "TCPIngress", in)
	t.readProtocols("tcp", "tls", passthrough)
	if slices.Contains(t.protocols, passthrough) && len(t.protocols) > 1 {
		t.own.refuse("protocols", t.own.get("protocols"), passthrough+" alone, or tcp and tls")
	}
	snis := readSNIs(t.own)
	for i, rule := range ingress.Spec.Rules {
		hosts := snis
		host := strings.ToLower(rule.Host)
		if host != "" && !isHost(strings.TrimPrefix(host, "*.")) {
			t.Findings.Add(report.Refusef(ReasonInvalidRule, indexed("spec.rules", i)+".host", "%q is not a host name, so the rule is not served", rule.Host).Fix("give no scheme or port"))
			continue
		}
		if len(hosts) == 0 {
			hosts = []string{host}
		}
		for _, host := range hosts {
			t.addTCP(i, rule.Rule, host)
		}
	}
	for i, entry := range ingress.Spec.TLS {
		t.addCertificates(entry, indexed("spec.tls", i))
	}
	return t.Config
}

// UDP gives a UDPIngress's listeners and streams.
func UDP(ingress *kongv1beta1.UDPIngress, in StreamInputs) *routing.Config {
	t := newStreams(ingress, "UDPIngress", in)
	t.readProtocols("udp")
	for i, rule := range ingress.Spec.Rules {
		if t.allows(i, rule, in.Settings.UDPPorts, "--kong-udp-ports") {
			t.add(i, rule, true, routing.Stream{})
		}
	}
	return t.Config
}

// streams is one TCPIngress or UDPIngress being translated.
type streams struct {
	*routing.Config
	in        StreamInputs
	own       *annotations
	plugins   []routing.Plugin
	protocols []string
}

func newStreams(object metav1.Object, kind string, in StreamInputs) *streams {
	t := &streams{Config: &routing.Config{}, in: in}
	t.own = &annotations{owner: describe(kongv1beta1.GroupName, "v1beta1", kind, object).ID, values: object.GetAnnotations(), findings: &t.Findings}
	t.own.checkNames(streamAnnotations)
	if finding := misplaced.OnRoute(kind, object.GetAnnotations()); finding != nil {
		t.own.close(*finding)
	}
	t.plugins = in.Kong.Plugins.working(t.own)
	return t
}

func (t *streams) readProtocols(allowed ...string) {
	for _, protocol := range split(strings.ToLower(t.own.get("protocols")), ",") {
		if slices.Contains(allowed, protocol) {
			t.protocols = append(t.protocols, protocol)
		} else {
			t.own.refuse("protocols", protocol, strings.Join(allowed, " or "))
		}
	}
}

func (t *streams) allows(i int, rule kongv1beta1.Rule, ports []int32, flags string) bool {
	allowed := slices.Contains(ports, int32(rule.Port))
	if !allowed {
		t.Findings.Add(report.Refusef(ReasonPortNotAllowed, indexed("spec.rules", i)+".port", "port %d is not set aside for a %s, so the rule is not served", rule.Port, t.own.owner.Kind).
			Fix("have an administrator list it in %s", flags))
	}
	return allowed
}

func (t *streams) addTCP(i int, rule kongv1beta1.Rule, host string) {
	settings := t.in.Settings
	if !t.allows(i, rule, slices.Concat(settings.TCPPorts, settings.TLSPorts), "--kong-tcp-ports or --kong-tls-ports") {
		return
	}
	stream := routing.Stream{Host: host}
	if !slices.Contains(t.protocols, passthrough) {
		stream.Terminate = host != "" || slices.Contains(settings.TLSPorts, int32(rule.Port)) || slices.Equal(t.protocols, []string{"tls"})
	} else if host == "" {
		finding := report.Refusef(ReasonInvalidRule, indexed("spec.rules", i)+".host", "%s needs a host, so connections are refused", passthrough).Fix("set one")
		t.Findings.Add(finding)
		stream.Closed = finding.String()
	}
	t.add(i, rule, false, stream)
}

func (t *streams) add(i int, rule kongv1beta1.Rule, udp bool, stream routing.Stream) {
	owner := t.own.owner
	port := routing.Port{Number: int32(rule.Port), UDP: udp}
	stream.Scope = routing.Scope("kong/" + port.String())
	stream.Field = indexed("spec.rules", i)
	stream.Plugins = t.plugins
	stream.Kong = &routing.KongRoute{Name: owner.Namespace + "." + owner.Name + "." + strconv.Itoa(i), Tags: t.own.tags(), Protocols: t.protocols, Port: port}
	listener := routing.Listener{Port: port.Number, PublicPort: port.Number, Protocol: routing.ListenTCP, Scope: stream.Scope, Field: stream.Field + ".port"}
	if udp {
		listener.Protocol = routing.ListenUDP
		stream.Kong.Name += ".udp"
	}

	ref := backend.Ref{
		Namespace: owner.Namespace, Name: rule.Backend.ServiceName, Port: intstr.FromInt32(int32(rule.Backend.ServicePort)),
		UDP: udp, Field: stream.Field + ".backend",
	}
	resolved := backend.Resolve(t.in.Kong.Services, ref, &t.Findings)
	settings := t.in.Kong.readService(resolved.Service, true, true, &t.Findings)
	if udp || slices.Contains(t.protocols, passthrough) {
		settings.tls = nil // The client's own bytes go through.
	}
	if resolved.Service != nil {
		resolved.Backend = settings.backend(resolved.Backend, ref, stream.Host)
	}
	stream.Backends = []routing.Backend{resolved.Backend}
	stream.Timeouts = settings.timeouts
	stream.Closed = cmp.Or(stream.Closed, t.own.closed, settings.closed)
	t.Streams, t.Listeners = append(t.Streams, stream), append(t.Listeners, listener)
}

func (t *streams) addCertificates(entry kongv1beta1.TLS, field string) {
	if entry.SecretName == "" || len(entry.Hosts) == 0 {
		return
	}
	namespace := t.own.owner.Namespace
	pair, err := t.in.Kong.Certs.KeyPair(namespace, entry.SecretName)
	if err != nil {
		t.Findings.Add(certs.Explain(err, namespace, entry.SecretName, field+".secretName", "its hosts get the default certificate"))
	}
	for _, host := range entry.Hosts {
		// An empty host would claim the default certificate.
		host = strings.ToLower(host)
		if isHost(strings.TrimPrefix(host, "*.")) {
			t.Certificates = append(t.Certificates, routing.Certificate{Host: host, Field: field, KeyPair: pair})
		} else {
			t.Findings.Add(report.Warnf(ReasonInvalidRule, field+".hosts", "%q is not a host name, and is ignored", host).Fix("give no scheme or port"))
		}
	}
}

// StreamStatusInputs is what a stream's status reads.
type StreamStatusInputs struct {
	Settings Settings
	Class    class.Inputs
	Publish  publish.Inputs
}

// TCPStatus gives the proxy's addresses, once the object is served.
func TCPStatus(ingress *kongv1beta1.TCPIngress, outcome mirror.Outcome[*routing.Config], in StreamStatusInputs) (kongv1beta1.StreamStatus, bool) {
	return in.status(ingress, outcome, in.Publish.Addresses())
}

// UDPStatus gives the addresses of the proxy's UDP Service, once the object is served.
func UDPStatus(ingress *kongv1beta1.UDPIngress, outcome mirror.Outcome[*routing.Config], in StreamStatusInputs) (kongv1beta1.StreamStatus, bool) {
	if service := in.Settings.UDPService; service.Name != "" {
		return in.status(ingress, outcome, in.Publish.AddressesOf(service))
	}
	return in.status(ingress, outcome, in.Publish.Addresses())
}

func (in StreamStatusInputs) status(object metav1.Object, outcome mirror.Outcome[*routing.Config], addresses []publish.Address) (status kongv1beta1.StreamStatus, write bool) {
	for _, address := range addresses {
		status.LoadBalancer.Ingress = append(status.LoadBalancer.Ingress, corev1.LoadBalancerIngress{IP: address.IP, Hostname: address.Hostname})
	}
	return status, len(addresses) > 0 && outcome.Served && len(outcome.Result.Streams) > 0 && !classOf(object, in.Class).SideBySide
}
