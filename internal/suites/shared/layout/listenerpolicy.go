package layout

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"time"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/variables"
	"github.com/signalbox-dev/signalbox/pkg/apis/signalbox/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// ReasonIgnored is the reason of a finding about a setting that has no effect.
const ReasonIgnored = "SettingIgnored"

// ListenerSettings is what ListenerPolicies say of one listener.
type ListenerSettings struct {
	// Policies name them, the nearest first.
	Policies []string
	// Port and HTTP3 are the same for all listeners of a port. Port and TLS may be nil.
	Port    *routing.PortSettings
	HTTP3   bool
	TLS     *routing.ServerTLS
	NoHTTP2 bool
	// AccessLog is nil to follow the process.
	AccessLog *routing.AccessLog
	// Invalid is set if a policy cannot be carried out. The listener then keeps its port, and takes no traffic.
	Invalid *Fault
	// Ignored tells of the settings that have no effect on this listener.
	Ignored report.Findings
}

// ListenerPoliciesByTarget is for [PoliciesOn].
var ListenerPoliciesByTarget = ByTarget(func(policy *v1alpha1.ListenerPolicy) []TargetRef { return policy.Spec.TargetRefs })

// Targets lists what a policy may name to reach the listener, the widest first.
func (p *Parent) Targets(listener *Listener) []Target {
	own := []Target{{Key: p.Key}, {Key: p.Key, Section: string(listener.Name)}}
	if p.Key.Kind == GatewayKind {
		return own
	}
	return slices.Insert(own, 0, Target{Key: Key{GatewayKind, p.Gateway.Namespace, p.Gateway.Name}})
}

func (in Inputs) applyPolicies(l *Layout) {
	first := map[routing.Port]*Listener{}
	for _, parent := range l.Parents {
		for _, listener := range parent.Listeners {
			listener.Settings = in.settingsOf(parent, listener)
			// An invalid policy may have asked for a port.
			l.Unsure = l.Unsure || listener.Settings.Invalid != nil && parent.Key.Kind == GatewayKind
			if listener.Refused == nil {
				first[listener.Port] = cmp.Or(first[listener.Port], listener)
			}
		}
	}
	for listener := range l.Usable {
		listener.followPort(first[listener.Port], first[listener.QUICPort()])
		if l.Parents[0].Shared {
			listener.followSharedAddress()
		}
	}
}

// followPort takes the first listener of the same port, and any that has its number for UDP.
func (l *Listener) followPort(first, udp *Listener) {
	own, theirs := &l.Settings, &first.Settings
	if own.Port != nil && !reflect.DeepEqual(own.Port, theirs.Port) {
		l.ignore("the first listener on "+l.Port.String()+" decides on peers, header sizes and time-outs", "name the whole Gateway in the policy, or use another port")
	}
	own.Port, own.Invalid = theirs.Port, cmp.Or(own.Invalid, theirs.Invalid)
	own.HTTP3 = theirs.HTTP3 && l.readsServerName()
	if own.HTTP3 && udp != nil {
		l.ignore("another listener has "+udp.Port.String()+", which HTTP/3 needs", "move one of the two")
		own.HTTP3 = false
	}
}

func (l *Listener) followSharedAddress() {
	s := &l.Settings
	if s.Port != nil || s.HTTP3 || s.NoHTTP2 {
		l.ignore("on the address of the Ingresses, the proxy's flags decide all but TLS versions, cipher suites and the access log", "give the Gateway an address of its own, or set those flags")
	}
	s.Port, s.HTTP3, s.NoHTTP2 = nil, false, false
}

func (l *Listener) ignore(cause, remedy string) {
	l.Settings.Ignored.Add(report.Warnf(ReasonIgnored, l.Field, "part of its ListenerPolicy has no effect, since %s", cause).Fix("%s", remedy))
}

func (in Inputs) settingsOf(parent *Parent, listener *Listener) ListenerSettings {
	var (
		merged  v1alpha1.ListenerPolicySpec
		names   []string
		invalid *Fault
	)
	for _, target := range slices.Backward(parent.Targets(listener)) {
		policies, err := PoliciesOn(in.Policies, ListenerPoliciesByTarget, target)
		if err != nil {
			invalid = Faultf(gatewayv1.ListenerReasonInvalid, listener.Field, "its ListenerPolicies %v, so it takes no traffic", err).Fix("check the controller's role and log")
		}
		for _, policy := range policies {
			name := Key{v1alpha1.ListenerPolicyKind, policy.Namespace, policy.Name}.String()
			names = append(names, name)
			if _, fault := ReadListenerPolicy(&policy.Spec); fault != nil {
				invalid = cmp.Or(invalid, Faultf(gatewayv1.ListenerReasonInvalid, listener.Field, "%s is not valid, so the listener takes no traffic", name).Fix("see its status"))
			}
			fillIn(&merged, &policy.Spec)
		}
	}
	settings, _ := ReadListenerPolicy(&merged) // Each part has been checked.
	settings.Policies, settings.Invalid = names, invalid
	return settings
}

// fillIn gives spec the settings of other that it lacks.
func fillIn(spec, other *v1alpha1.ListenerPolicySpec) {
	spec.TrustedPeers = cmp.Or(spec.TrustedPeers, other.TrustedPeers)
	spec.ProxyProtocol = cmp.Or(spec.ProxyProtocol, other.ProxyProtocol)
	spec.HTTP3 = cmp.Or(spec.HTTP3, other.HTTP3)
	spec.MaxHeaderSize = cmp.Or(spec.MaxHeaderSize, other.MaxHeaderSize)
	spec.Timeouts = cmp.Or(spec.Timeouts, other.Timeouts)
	spec.TLS = cmp.Or(spec.TLS, other.TLS)
	spec.AccessLog = cmp.Or(spec.AccessLog, other.AccessLog)
}

// listenerReading keeps the first fault.
type listenerReading struct{ fault *Fault }

func (r *listenerReading) check(field string, err error) {
	if err != nil && r.fault == nil {
		r.fault = Faultf(gatewayv1.PolicyReasonInvalid, field, "%v, so its listeners take no traffic", err).Fix("correct it")
	}
}

func (r *listenerReading) duration(field string, text *gatewayv1.Duration) time.Duration {
	duration, err := Duration(text)
	r.check(field, err)
	return duration
}

// ReadListenerPolicy returns a policy's settings, and its first fault.
func ReadListenerPolicy(spec *v1alpha1.ListenerPolicySpec) (settings ListenerSettings, _ *Fault) {
	var r listenerReading
	settings.Port = r.port(spec)
	settings.HTTP3 = spec.HTTP3 != nil && *spec.HTTP3
	if spec.TLS != nil {
		settings.TLS, settings.NoHTTP2 = r.tls(spec.TLS), spec.TLS.DisableHTTP2
	}
	if log := spec.AccessLog; log != nil {
		format, err := variables.Parse(log.Format)
		r.check("spec.accessLog.format", err)
		settings.AccessLog = &routing.AccessLog{Off: !log.Enabled, Format: format}
	}
	return settings, r.fault
}

func (r *listenerReading) port(spec *v1alpha1.ListenerPolicySpec) *routing.PortSettings {
	if spec.TrustedPeers == nil && spec.ProxyProtocol == nil && spec.MaxHeaderSize == nil && spec.Timeouts == nil {
		return nil
	}
	var (
		port routing.PortSettings
		err  error
	)
	if peers := spec.TrustedPeers; peers != nil {
		port.TrustedPeers, err = AddressRanges(peers.Addresses)
		r.check("spec.trustedPeers.addresses", err)
		port.ClientAddressHeader = http.CanonicalHeaderKey(string(peers.ClientAddressHeader))
	}
	if spec.ProxyProtocol != nil {
		port.ProxyProtocolFrom, err = AddressRanges(spec.ProxyProtocol.From)
		r.check("spec.proxyProtocol.from", err)
	}
	if spec.MaxHeaderSize != nil {
		port.MaxHeaderBytes = int(spec.MaxHeaderSize.Value())
		if port.MaxHeaderBytes < 1<<10 {
			r.check("spec.maxHeaderSize", errors.New("it is below 1Ki"))
		}
	}
	if timeouts := spec.Timeouts; timeouts != nil {
		port.HeaderTimeout = r.duration("spec.timeouts.requestHeaders", timeouts.RequestHeaders)
		port.BodyTimeout = r.duration("spec.timeouts.requestBody", timeouts.RequestBody)
		port.IdleTimeout = r.duration("spec.timeouts.idle", timeouts.Idle)
	}
	return &port
}

var tlsVersions = map[v1alpha1.TLSVersion]uint16{"1.0": tls.VersionTLS10, "1.1": tls.VersionTLS11, "1.2": tls.VersionTLS12, "1.3": tls.VersionTLS13}

func (r *listenerReading) tlsVersion(field string, text v1alpha1.TLSVersion) uint16 {
	if text != "" && tlsVersions[text] == 0 {
		r.check(field, fmt.Errorf("%.20q is not a version of TLS", text))
	}
	return tlsVersions[text]
}

func (r *listenerReading) tls(spec *v1alpha1.ListenerTLS) *routing.ServerTLS {
	settings := &routing.ServerTLS{
		MinVersion: r.tlsVersion("spec.tls.minVersion", spec.MinVersion),
		MaxVersion: r.tlsVersion("spec.tls.maxVersion", spec.MaxVersion),
	}
	safe := tls.CipherSuites()
	for _, name := range spec.CipherSuites {
		at := slices.IndexFunc(safe, func(suite *tls.CipherSuite) bool { return suite.Name == name })
		if at < 0 {
			r.check("spec.tls.cipherSuites", fmt.Errorf("%.70q is not one of the ECDHE suites with AES or ChaCha20", name))
			continue
		}
		settings.CipherSuites = append(settings.CipherSuites, safe[at].ID)
	}
	return settings
}
