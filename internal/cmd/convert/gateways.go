package convert

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
	"github.com/signalbox-dev/signalbox/pkg/apis/signalbox/v1alpha1"
)

// The listeners for every host.
const (
	httpListener  = "http"
	httpsListener = "https"
)

// gateway serves one namespace's routes of one dialect. All share the address of the Ingresses, so one for each
// namespace costs nothing, needs no ReferenceGrant, and lets each team move when it likes.
type gateway struct {
	namespace, name string
	dialect         routing.Dialect
	compatible      bool
	// issuer has the annotations for cert-manager. It is nil until a listener has a certificate.
	issuer    map[string]string
	listeners []gatewayv1.Listener
	// listenerOf names the listener of each host that has one of its own.
	listenerOf map[string]string
}

var (
	gatewayNames    = map[routing.Dialect]string{routing.Standard: "ingress", routing.Nginx: "nginx", routing.Kong: "kong"}
	compatibilities = map[routing.Dialect]v1alpha1.Compatibility{
		routing.Standard: v1alpha1.CompatibleWithIngress, routing.Nginx: v1alpha1.CompatibleWithIngressNginx, routing.Kong: v1alpha1.CompatibleWithKong,
	}
)

func (g *gateway) ref(listener string) gatewayv1.ParentReference {
	ref := gatewayv1.ParentReference{Name: gatewayv1.ObjectName(g.name)}
	if listener != "" {
		ref.SectionName = new(gatewayv1.SectionName(listener))
	}
	return ref
}

// hostTLS is what the Ingresses' tls sections say of a host.
type hostTLS struct {
	// named is true if any lists it, even without a Secret.
	named   bool
	secrets []string
	issuer  map[string]string
}

func (c *conversion) tlsOf(ingress *Ingress, name string) (tls hostTLS) {
	_, parent, _ := strings.Cut(name, ".")
	for _, listed := range []string{name, "*." + parent} {
		for _, other := range c.Ingresses {
			for _, certificate := range other.Config.Certificates {
				if certificate.Host != listed || name == "" || !c.Table.MayCover(other.Namespace, routing.Public, name) {
					continue
				}
				tls.named = true
				secrets := secretsAt(other, certificate.Field)
				if other.Namespace == ingress.Namespace {
					tls.add(secrets, other)
				} else if len(secrets) > 0 && len(tls.secrets) == 0 {
					ingress.differs("the certificate of %s is that of %s, in another namespace; copy its Secret here, and name it in the listener", name, other)
				}
			}
		}
	}
	return tls
}

func (t *hostTLS) add(secrets []string, from *Ingress) {
	for _, secret := range secrets {
		if !slices.Contains(t.secrets, secret) {
			t.secrets = append(t.secrets, secret)
		}
		if len(t.issuer) == 0 {
			t.issuer = issuerAnnotations(from)
		}
	}
}

// secretsAt takes the Field of a certificate. For a host that no entry lists, any of the Secrets may turn out to cover it.
func secretsAt(ingress *Ingress, field string) (secrets []string) {
	for i, entry := range ingress.Spec.TLS {
		if entry.SecretName != "" && (field == "spec.tls" || field == fmt.Sprintf("spec.tls[%d]", i)) {
			secrets = append(secrets, entry.SecretName)
		}
	}
	return secrets
}

// gatewayFor returns the Gateway that has the host's listener, or takes it. cert-manager reads its annotations from a whole Gateway.
func (c *conversion) gatewayFor(ingress *Ingress, name string, dialect routing.Dialect) *gateway {
	const maxOwnListeners = 62
	tls, passes := c.tlsOf(ingress, name), c.passthrough(name) != nil
	needsListener := tls.named || passes
	var found *gateway
	for _, g := range c.gateways {
		if g.namespace != ingress.Namespace || g.dialect != dialect {
			continue
		}
		if g.listenerOf[name] != "" || !needsListener {
			return g
		}
		sameIssuer := g.issuer == nil || len(tls.secrets) == 0 || maps.Equal(g.issuer, tls.issuer)
		if found == nil && sameIssuer && len(g.listeners) < maxOwnListeners {
			found = g
		}
	}
	if found == nil {
		found = &gateway{namespace: ingress.Namespace, dialect: dialect, listenerOf: map[string]string{}}
		found.name = c.uniqueName(layout.GatewayKind, ingress.Namespace, gatewayNames[dialect]+c.Suffix)
		c.gateways = append(c.gateways, found)
	}
	if passes {
		found.addListener(name, gatewayv1.TLSProtocolType, &gatewayv1.ListenerTLSConfig{Mode: new(gatewayv1.TLSModePassthrough)})
	} else if tls.named {
		found.addListener(name, gatewayv1.HTTPSProtocolType, terminating(tls.secrets))
	}
	if len(tls.secrets) > 0 {
		found.issuer = tls.issuer
	}
	return found
}

func (g *gateway) addListener(host string, protocol gatewayv1.ProtocolType, tls *gatewayv1.ListenerTLSConfig) {
	name := strings.Replace(host, "*", "wildcard", 1)
	isTaken := func(listener gatewayv1.Listener) bool { return string(listener.Name) == name }
	for name == httpListener || name == httpsListener || slices.ContainsFunc(g.listeners, isTaken) {
		name += "-tls"
	}
	g.listenerOf[host] = name
	g.listeners = append(g.listeners, gatewayv1.Listener{
		Name: gatewayv1.SectionName(name), Hostname: new(gatewayv1.Hostname(host)), Port: layout.HTTPSPort, Protocol: protocol, TLS: tls,
	})
}

func terminating(secrets []string) *gatewayv1.ListenerTLSConfig {
	tls := &gatewayv1.ListenerTLSConfig{}
	for _, secret := range secrets {
		tls.CertificateRefs = append(tls.CertificateRefs, gatewayv1.SecretObjectReference{Name: gatewayv1.ObjectName(secret)})
	}
	if len(secrets) == 0 {
		tls.Options = map[gatewayv1.AnnotationKey]gatewayv1.AnnotationValue{v1alpha1.DefaultCertificateOption: "true"}
	}
	return tls
}

// parentsOf names listeners for a wildcard or for every host, since such a route would also join those of the narrower hosts.
func (c *conversion) parentsOf(ingress *Ingress, name string, dialect routing.Dialect, compatible bool) []gatewayv1.ParentReference {
	g := c.gatewayFor(ingress, name, dialect)
	g.compatible = g.compatible || compatible
	if name != "" && name[0] != '*' {
		return []gatewayv1.ParentReference{g.ref("")}
	}
	secure := g.listenerOf[name]
	if secure == "" {
		secure = httpsListener
	}
	parents := []gatewayv1.ParentReference{g.ref(httpListener), g.ref(secure)}
	// A route claims the certificates of its hosts, so it also joins the listeners of those that only it serves.
	const maxParents = 32
	for _, certificate := range ingress.Config.Certificates {
		other := certificate.Host
		if len(c.host(other).ingresses) > 0 || !strings.HasSuffix(other, strings.TrimPrefix(name, "*")) || len(parents) == maxParents {
			continue
		}
		own := c.gatewayFor(ingress, other, dialect)
		own.compatible = own.compatible || compatible
		parents = append(parents, own.ref(own.listenerOf[other]))
	}
	return parents
}

// checkCertificates notes those for hosts that have no route. They get 404 either way, but now under the default certificate.
func (c *conversion) checkCertificates(ingress *Ingress) {
	for _, certificate := range ingress.Config.Certificates {
		name := certificate.Host
		hasListener := slices.ContainsFunc(c.gateways, func(g *gateway) bool { return g.listenerOf[name] != "" })
		isAlias := c.Table.Host(name).Host != name
		if hasListener || isAlias || strings.HasPrefix(name, "*") || len(c.host(name).ingresses) > 0 || len(secretsAt(ingress, certificate.Field)) == 0 {
			continue
		}
		ingress.differs("no rule serves the host %s of %s, so it gets the default certificate", name, certificate.Field)
	}
}

func (c *conversion) gatewayObjects(g *gateway) (objects []Object) {
	object := &gatewayv1.Gateway{
		TypeMeta:   gatewayType(layout.GatewayKind),
		ObjectMeta: metav1.ObjectMeta{Namespace: g.namespace, Name: g.name, Annotations: g.issuer},
		Spec: gatewayv1.GatewaySpec{
			GatewayClassName: gatewayv1.ObjectName(c.GatewayClass),
			Addresses:        []gatewayv1.GatewaySpecAddress{{Type: new(gatewayv1.AddressType(v1alpha1.IngressAddress))}},
			Listeners: append([]gatewayv1.Listener{
				{Name: httpListener, Port: layout.HTTPPort, Protocol: gatewayv1.HTTPProtocolType},
				{Name: httpsListener, Port: layout.HTTPSPort, Protocol: gatewayv1.HTTPSProtocolType, TLS: terminating(nil)},
			}, g.listeners...),
		},
	}
	if len(g.issuer) > 0 {
		c.note("cert-manager needs its Gateway API support switched on. It makes a Certificate anew for the Gateway once the Ingress's is gone.")
	}
	if !g.compatible {
		return []Object{{Value: object}}
	}
	parameters := &v1alpha1.GatewayParameters{
		TypeMeta:   ownType(v1alpha1.GatewayParametersKind),
		ObjectMeta: metav1.ObjectMeta{Namespace: g.namespace, Name: g.name},
		Spec:       v1alpha1.GatewayParametersSpec{Compatibility: compatibilities[g.dialect]},
	}
	if g.dialect == routing.Nginx && len(c.settings.rest) > 0 {
		own := maps.Clone(c.settings.rest)
		for _, key := range []string{"add-headers", "proxy-set-headers"} {
			if copied := c.localize(own, key, c.Settings.Namespace, g.namespace); copied != nil {
				objects = append(objects, Object{Value: copied})
			}
		}
		parameters.Spec.NginxSettings = own
	}
	object.Spec.Infrastructure = &gatewayv1.GatewayInfrastructure{
		ParametersRef: &gatewayv1.LocalParametersReference{Group: v1alpha1.GroupName, Kind: v1alpha1.GatewayParametersKind, Name: g.name},
	}
	return append(objects, Object{Value: parameters}, Object{Value: object})
}
