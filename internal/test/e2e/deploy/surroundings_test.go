package deploy

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

func (c *cluster) routes() ([]netv1.Ingress, []gatewayv1.HTTPRoute) {
	var ingresses netv1.IngressList
	require.NoError(c.T, c.Client.List(c.T.Context(), &ingresses))
	var routes gatewayv1.HTTPRouteList
	require.NoError(c.T, c.Client.List(c.T.Context(), &routes))
	return ingresses.Items, routes.Items
}

func (c *cluster) gateways() []gatewayv1.Gateway {
	var list gatewayv1.GatewayList
	require.NoError(c.T, c.Client.List(c.T.Context(), &list))
	return list.Items
}

// updateDNS points each host at the address in its object's status, as external-dns does.
func (c *cluster) updateDNS() {
	point := func(host, address string) {
		for _, port := range []string{":80", ":443"} {
			if target, known := c.reachable.Load(address + port); known {
				c.reachable.Store(host+port, target)
			}
		}
	}
	ingresses, routes := c.routes()
	for i := range ingresses {
		for _, address := range harness.Addresses(&ingresses[i]) {
			point(ingresses[i].Spec.Rules[0].Host, address)
		}
	}
	for _, gateway := range c.gateways() {
		for _, route := range routes {
			if len(gateway.Status.Addresses) > 0 && string(route.Spec.ParentRefs[0].Name) == gateway.Name {
				point(string(route.Spec.Hostnames[0]), gateway.Status.Addresses[0].Value)
			}
		}
	}
}

const issuerAnnotation = "cert-manager.io/issuer"

// issueCertificates stands in for cert-manager and its authority.
func (c *cluster) issueCertificates() {
	ingresses, _ := c.routes()
	for _, ingress := range ingresses {
		for _, entry := range ingress.Spec.TLS {
			c.issue(ingress.Annotations[issuerAnnotation], entry.Hosts[0], entry.SecretName)
		}
	}
	for _, gateway := range c.gateways() {
		for _, listener := range gateway.Spec.Listeners {
			if listener.TLS != nil && listener.Hostname != nil {
				c.issue(gateway.Annotations[issuerAnnotation], string(*listener.Hostname), string(listener.TLS.CertificateRefs[0].Name))
			}
		}
	}
}

const (
	challengePath = "/.well-known/acme-challenge/token"
	ingressSolver = `
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: %[1]s, labels: {acme.cert-manager.io/http01-solver: "true"}}
spec:
  ingressClassName: %[4]s
  rules: [{host: %[2]s, http: {paths: [{path: %[3]s, pathType: Exact, backend: {service: {name: %[1]s, port: {number: 80}}}}]}}]`
	gatewaySolver = `
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: %[1]s, labels: {acme.cert-manager.io/http01-solver: "true"}}
spec:
  parentRefs: %[4]s
  hostnames: [%[2]s]
  rules: [{matches: [{path: {type: Exact, value: %[3]s}}], backendRefs: [{name: %[1]s, port: 80}]}]`
)

// issue writes the Secret once the issuer's solver answers at the host's public address.
func (c *cluster) issue(issuerName, host, secretName string) {
	stored := c.Client.Get(c.T.Context(), client.ObjectKey{Namespace: c.Namespace, Name: secretName}, &corev1.Secret{}) == nil
	if issuerName == "" || stored {
		return
	}
	solver := "solver-" + secretName
	c.Backend(solver)
	issuer := &unstructured.Unstructured{}
	issuer.SetAPIVersion("cert-manager.io/v1")
	issuer.SetKind("Issuer")
	issuer.SetName(issuerName)
	c.Get(issuer)
	var spec struct {
		ACME struct {
			Solvers []struct {
				HTTP01 struct {
					Ingress          *struct{ IngressClassName string }
					GatewayHTTPRoute struct{ ParentRefs json.RawMessage }
				}
			}
		}
	}
	text, err := json.Marshal(issuer.Object["spec"])
	require.NoError(c.T, err)
	require.NoError(c.T, json.Unmarshal(text, &spec))
	how := spec.ACME.Solvers[0].HTTP01
	manifest := fmt.Sprintf(gatewaySolver, solver, host, challengePath, how.GatewayHTTPRoute.ParentRefs)
	if how.Ingress != nil {
		manifest = fmt.Sprintf(ingressSolver, solver, host, challengePath, how.Ingress.IngressClassName)
	}
	route := c.Apply(manifest)[0]

	address, known := c.reachable.Load(host + ":80")
	require.True(c.T, known, "%s has no address", host)
	c.Await("the challenge", func() error {
		response, err := traffic.Client{HTTP: fmt.Sprint(address)}.Do(c.T.Context(), "http://"+host+challengePath)
		if err != nil {
			return err
		}
		return traffic.From(solver)(response)
	})
	c.Delete(route)
	c.Create(c.authority.Issue(host).Secret(secretName))
}

// startIdentityProvider serves the discovery document of id.example.com.
func (c *cluster) startIdentityProvider() {
	const host = "id.example.com"
	const issuer = "https://" + host
	mux := http.NewServeMux()
	mux.HandleFunc("GET /.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]string{
			"issuer":                 issuer,
			"authorization_endpoint": issuer + "/auth",
			"token_endpoint":         issuer + "/token",
			"jwks_uri":               issuer + "/keys",
		})
	})
	pod := c.Network.NewPod("id").ServeTLS(443, mux, &tls.Config{Certificates: []tls.Certificate{c.authority.Issue(host).TLS}})
	c.Network.SetName(host, pod.IP)
}

// installIngressNginx leaves the objects of a cluster that runs ingress-nginx. The controller itself does not run.
func (c *cluster) installIngressNginx() {
	_, err := c.ControlPlane.Kubectl(c.T.Context(), "apply", "-f", "testdata/ingress-nginx.yaml")
	require.NoError(c.T, err)
}
