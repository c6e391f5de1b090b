package gateway_test

import (
	"net/http"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	gatewayv1beta1 "sigs.k8s.io/gateway-api/apis/v1beta1"

	"github.com/signalbox-dev/signalbox/internal/test/certs"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

func grant(from gatewayv1.Kind, namespace string, to gatewayv1.Kind) *gatewayv1beta1.ReferenceGrant {
	return &gatewayv1beta1.ReferenceGrant{ObjectMeta: named("grant"), Spec: gatewayv1.ReferenceGrantSpec{
		From: []gatewayv1.ReferenceGrantFrom{{Group: gatewayv1.GroupName, Kind: from, Namespace: gatewayv1.Namespace(namespace)}},
		To:   []gatewayv1.ReferenceGrantTo{{Kind: to}},
	}}
}

func TestReferencesEndWithTheirGrant(t *testing.T) {
	t.Parallel()
	const url = "https://app.test/"
	r := newRig(t)
	backends, secrets := r.tenant(), r.tenant()
	ca := certs.NewCA("test")
	toService, toSecret := grant("HTTPRoute", r.Namespace, "Service"), grant("Gateway", r.Namespace, "Secret")
	backends.Backend("far")
	backends.Create(toService)
	secrets.Create(toSecret, ca.Issue("app.test").Secret("tls"))

	r.Backend("near")
	r.Create(ca.Issue("app.test", "other.test").Secret("tls"))
	secure := func(name gatewayv1.SectionName, host *gatewayv1.Hostname, namespace string) gatewayv1.Listener {
		return gatewayv1.Listener{Name: name, Port: 443, Hostname: host, Protocol: gatewayv1.HTTPSProtocolType, TLS: &gatewayv1.ListenerTLSConfig{
			CertificateRefs: []gatewayv1.SecretObjectReference{{Name: "tls", Namespace: new(gatewayv1.Namespace(namespace))}},
		}}
	}
	gateway := r.newGateway("edge", secure("app", new(gatewayv1.Hostname("app.test")), secrets.Namespace), secure("rest", nil, r.Namespace))
	far := newRoute("far", "edge", "/far", "far")
	far.Spec.Rules[0].BackendRefs[0].Namespace = new(gatewayv1.Namespace(backends.Namespace))
	r.Create(gateway, far, newRoute("near", "edge", "/", "near"))
	r.startProxy()
	r.startServices()
	port := r.localPort(gateway, 443)
	r.awaitAnswer(port, url+"far", traffic.From("far"), traffic.Trust(ca.Pool()))

	backends.Delete(toService)
	r.awaitAnswer(port, url+"far", traffic.Status(http.StatusInternalServerError))
	r.awaitAnswer(port, url, traffic.From("near"))
	r.awaitRoute(far, "ResolvedRefs=False/RefNotPermitted")
	r.AwaitWarning(far, "RefNotPermitted", "spec.rules[0].backendRefs[0]", backends.Namespace)

	// The listener keeps its host, so the wider one does not take over.
	secrets.Delete(toSecret)
	r.awaitNoAnswer(port, url)
	r.awaitAnswer(port, "https://other.test/", traffic.From("near"))
	r.awaitAnswer(port, "https://other.test/", traffic.Status(http.StatusMisdirectedRequest), traffic.Header("Host", "app.test"))
	r.awaitGateway(gateway, "ResolvedRefs=False/ListenersNotResolved")
}

func TestKongPluginsOnRoutes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Backend("web")
	guarded := r.Backend("guarded")
	r.Update(guarded.Service, func() { guarded.Service.Annotations = map[string]string{"konghq.com/plugins": "key"} })
	gateway := r.newGateway("edge")
	annotated, filtered := newRoute("annotated", "edge", "/annotated", "web"), newRoute("filtered", "edge", "/filtered", "web")
	annotated.Annotations = map[string]string{"konghq.com/plugins": "key"}
	filtered.Spec.Rules[0].Filters = []gatewayv1.HTTPRouteFilter{{
		Type: gatewayv1.HTTPRouteFilterExtensionRef, ExtensionRef: &gatewayv1.LocalObjectReference{Group: "configuration.konghq.com", Kind: "KongPlugin", Name: "key"},
	}}
	r.Create(gateway, annotated, filtered, newRoute("service", "edge", "/service", "guarded"), newRoute("open", "edge", "/", "web"))
	r.startProxy("--suites=gateway,kong")
	r.startServices()
	port := r.localPort(gateway, 80)
	expect := func(check traffic.Check, options ...traffic.Option) {
		t.Helper()
		for _, path := range []string{"annotated", "filtered", "service"} {
			r.awaitAnswer(port, appURL+path, check, options...)
		}
		r.awaitAnswer(port, appURL, traffic.From("web"))
	}
	expect(traffic.Status(http.StatusServiceUnavailable))
	for _, route := range []*gatewayv1.HTTPRoute{annotated, filtered, {ObjectMeta: named("service")}} {
		r.awaitRoute(route, "ResolvedRefs=False/PluginNotFound")
		r.awaitRoute(route, "Accepted=True/Accepted")
	}

	r.Apply(`
apiVersion: configuration.konghq.com/v1
kind: KongPlugin
metadata: {name: key}
plugin: key-auth
---
apiVersion: v1
kind: Secret
metadata: {name: ada, labels: {konghq.com/credential: key-auth}}
stringData: {key: sesame}
---
apiVersion: configuration.konghq.com/v1
kind: KongConsumer
metadata: {name: ada, annotations: {kubernetes.io/ingress.class: signalbox}}
username: ada
credentials: [ada]
`)
	expect(traffic.Status(http.StatusUnauthorized))
	expect(traffic.BackendHeader("X-Consumer-Username", "ada"), traffic.Header("apikey", "sesame"))
	r.awaitRoute(annotated, "ResolvedRefs=True/ResolvedRefs")
}

func TestAGuardThatIsNotCarriedOutHereClosesItsRoutes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Backend("web")
	gateway := r.newGateway("edge", gatewayv1.Listener{Name: "http", Port: 80, Protocol: gatewayv1.HTTPProtocolType})
	r.Create(gateway, newRoute("open", "edge", "/", "web"))
	r.startProxy()
	r.startServices()
	port := r.localPort(gateway, 80)
	for name, value := range map[string]string{"auth-url": "http://auth.test", "whitelist-source-range": "10.0.0.0/8", "enable-modsecurity": "true"} {
		guarded := newRoute(name, "edge", "/"+name, "web")
		guarded.Annotations = map[string]string{"nginx.ingress.kubernetes.io/" + name: value}
		r.Create(guarded)
		r.AwaitWarning(guarded, "MisplacedGuard", name, "works only on an Ingress")
		r.awaitAnswer(port, "http://app.test/"+name, closed)
	}
	r.awaitAnswer(port, "http://app.test/", traffic.From("web"))

	r.Update(gateway, func() { metav1.SetMetaDataAnnotation(&gateway.ObjectMeta, "konghq.com/plugins", "sign-in") })
	r.awaitAnswer(port, "http://app.test/", closed)
}
