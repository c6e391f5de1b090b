package absence_test

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/test/harness"
	secretsstore "github.com/signalbox-dev/signalbox/pkg/apis/secretsstore/v1"
)

func TestAppRouting(t *testing.T) {
	i := newInstallation(t, "--suites=app-routing", "--azure-tenant-id=example", "--azure-workload-identity")
	const vault = "kubernetes.azure.com/tls-cert-keyvault-uri: https://example-vault.vault.azure.net/certificates/"
	own := i.apply(i.Env, `
apiVersion: v1
kind: Service
metadata:
  name: shop
  annotations:
    kubernetes.azure.com/ingress-host: shop.test
    `+vault+`shop
spec: {ports: [{name: http, port: 80, targetPort: web}]}
---
{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: shop, labels: {kubernetes.io/service-name: shop}}, addressType: IPv4, ports: [{name: http, port: 8080}], endpoints: []}
`)
	ingress := func(name, certificate, annotation string) string {
		return `
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: ` + name + `
  annotations:
    ` + vault + certificate + `
    ` + annotation + `
spec: {ingressClassName: webapprouting.kubernetes.azure.com, defaultBackend: {service: {name: blog, port: {number: 80}}}}
---`
	}
	other := i.apply(i.other, ingress("blog", "blog", "kubernetes.azure.com/tls-cert-service-account: reader")+`
{apiVersion: v1, kind: ServiceAccount, metadata: {name: reader, annotations: {azure.workload.identity/client-id: reader}}}
`)
	i.facts = func() []string {
		return i.objectFacts("networking.k8s.io/v1 Ingress", "apps/v1 Deployment", "secrets-store.csi.x-k8s.io/v1 SecretProviderClass", "policy.openservicemesh.io/v1alpha1 IngressBackend")
	}
	i.settled = []string{"Ingress .*/shop ", "Deployment .*/keyvault-shop ", "Deployment .*/keyvault-blog ", "IngressBackend .*8080"}
	i.absences = []absence{
		i.removal("", "", own["EndpointSlice/shop"]),
		i.removal("", "", other["ServiceAccount/reader"]),
	}
	i.run()

	// Another namespace waits for the owner's certificate, whose class is then missing for a moment.
	i.stop()
	i.start(absence{})
	waiting := i.apply(i.other, ingress("waiting", "shop", ""))["Ingress/waiting"]
	i.other.AwaitWarning(waiting, "CertificateTaken")
	i.Delete(own["Service/shop"])
	i.AwaitGone(&secretsstore.SecretProviderClass{ObjectMeta: metav1.ObjectMeta{Name: "keyvault-shop"}})
	i.Consistently("no private key for the other namespace", quiet, func() error {
		return harness.Want(len(unexpected(i.facts(), nil, "blog|shop ")) == 0, "the facts are %q", i.facts())
	})
}

func TestNetworkPolicies(t *testing.T) {
	i := newInstallation(t, "--suites=network-policy")
	const config = `
apiVersion: appconfigmgr.cft.dev/v1alpha1
kind: AppEnvConfigTemplateV2
metadata: {name: shop}
spec: {services: [{name: orders, deploymentApp: orders, deploymentPort: 8080, allowedClients: [{name: $OTHER/reports}]}]}
`
	i.apply(i.Env, config)
	other := i.apply(i.other, config)
	i.facts = func() []string { return i.objectFacts("networking.k8s.io/v1 NetworkPolicy") }
	i.settled = []string{"^NetworkPolicy " + i.Namespace, "^NetworkPolicy " + i.other.Namespace}
	i.absences = []absence{i.removal("^NetworkPolicy "+i.other.Namespace, "", other["AppEnvConfigTemplateV2/shop"])}
	i.run()
}

func TestGatewayServices(t *testing.T) {
	i := newInstallation(t, "--suites=gateway-services")
	own := i.apply(i.Env, `
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: signalbox}
spec: {controllerName: signalbox.dev/gateway-controller}
`)
	other := i.apply(i.other, `
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge}
spec:
  gatewayClassName: signalbox
  listeners: [{name: http, port: 80, protocol: HTTP}]
  allowedListeners: {namespaces: {from: Selector, selector: {}}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: ListenerSet
metadata: {name: more}
spec: {parentRef: {name: edge}, listeners: [{name: more, port: 81, protocol: HTTP}]}
`)
	i.start(absence{})
	var services corev1.ServiceList
	i.Await("the Gateway's Service", func() error {
		err := i.Client.List(t.Context(), &services, client.InNamespace(i.Namespace))
		return errors.Join(err, harness.Want(len(services.Items) == 1, "there is none"))
	})
	service := &services.Items[0]
	i.Update(service, func() { service.Spec.LoadBalancerSourceRanges = []string{"10.1.0.0/16"} })
	i.stop()

	i.facts = func() []string { return i.objectFacts("v1 Service") }
	i.settled = []string{`"loadBalancerSourceRanges":\["10.1.0.0/16"\].*"port":80.*"port":81`, "ExternalName"}
	// The Service's description changes as a whole, but keeps its identity and its ranges.
	same := string(service.UID) + `.*"loadBalancerSourceRanges":\["10.1.0.0/16"\]`
	i.absences = []absence{
		i.removal("", "", own["GatewayClass/signalbox"]),
		i.removal(same, same, other["ListenerSet/more"]),
	}
	i.run()
}
