package derive_test

import (
	"crypto/tls"
	"net/http"
	"testing"

	"github.com/signalbox-dev/signalbox/internal/test/certs"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/pods"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

func TestTheProxyServesTheDerivedIngressOverTLSWithMTLSBehind(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	public, mesh := certs.NewCA("public"), certs.NewCA("mesh")
	client := mesh.Issue("ingress-nginx.ingress.cluster.local").Secret("osm-ingress-client-cert")
	client.Namespace, client.Data["ca.crt"] = "kube-system", mesh.CertPEM
	e.Create(client, public.Issue("shop.test").Secret("keyvault-shop"))

	shop := annotated("shop", pairs{accountKey: "runner"})
	shop.Namespace = e.Namespace
	e.Expose(shop, e.Network.NewPod("shop-1").ServeTLS(8080, pods.EchoHandler("shop", "shop-1"), &tls.Config{
		Certificates: []tls.Certificate{mesh.Issue("runner." + e.Namespace + ".cluster.local").TLS},
		ClientAuth:   tls.RequireAndVerifyClientCert, ClientCAs: mesh.Pool(),
	}))
	e.StartManager(routingSuite, tenant)
	proxy := e.StartManager("--suites=ingress", "--ingress-class="+routingClass, "--shared-secrets=kube-system/osm-ingress-client-cert")
	trust := traffic.Trust(public.Pool())
	proxy.Await("https://shop.test/", traffic.From("shop"), trust)
	proxy.Await("http://shop.test/", traffic.Status(http.StatusPermanentRedirect))

	e.Update(shop, func() { shop.Annotations[accountKey] = "somebody-else" })
	proxy.Await("https://shop.test/", traffic.Status(http.StatusBadGateway), trust)
}
