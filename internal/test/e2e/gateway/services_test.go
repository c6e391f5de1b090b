package gateway_test

import (
	"net/http"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

const appURL = "http://app.test/"

func TestGatewaysNeverMerge(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	a, b := r.tenant(), r.tenant()
	ofA, ofB := r.newGateway("edge"), r.newGateway("edge")
	a.Backend("a")
	b.Backend("b")
	intruder := newRoute("intruder", "edge", "/private", "b")
	intruder.Spec.ParentRefs[0].Namespace = new(gatewayv1.Namespace(a.Namespace))
	a.Create(ofA, newRoute("app", "edge", "/", "a"))
	b.Create(ofB, newRoute("app", "edge", "/only-b", "b"), intruder)
	proxy, services := r.startProxy(), r.startServices()

	portA, portB := r.localPort(ofA, 80), r.localPort(ofB, 80)
	r.awaitAnswer(portB, appURL+"only-b", traffic.From("b"))
	r.awaitAnswer(portB, appURL, traffic.Status(http.StatusNotFound))
	r.awaitRoute(intruder, "Accepted=False/NotAllowedByListeners")
	r.awaitAnswer(portA, appURL+"only-b", traffic.From("a"))
	r.awaitAnswer(portA, appURL+"private", traffic.From("a"))
	proxy.Expect(appURL, traffic.Status(http.StatusNotFound))
	r.awaitGateway(ofA, "Programmed=True/Programmed")
	r.awaitGateway(ofB, "Programmed=True/Programmed")
	assert.NotEqual(t, ofA.Status.Addresses, ofB.Status.Addresses)

	// An edit that points one Service at the other's port gives neither Gateway the other's requests.
	services.Stop()
	first, second := r.serviceOf(ofA), r.serviceOf(ofB)
	r.Get(first)
	r.Get(second)
	kept, keptFrom, edited, editedGateway := portA, "a", second, ofB
	if second.CreationTimestamp.Before(&first.CreationTimestamp) || second.CreationTimestamp.Equal(&first.CreationTimestamp) && second.Name < first.Name {
		kept, keptFrom, edited, editedGateway = portB, "b", first, ofA
	}
	r.Update(edited, func() { edited.Spec.Ports[0].TargetPort.IntVal = kept })
	r.awaitGateway(editedGateway, "Programmed=False/Pending")
	r.awaitAnswer(kept, appURL+"only-b", traffic.From(keptFrom))
	r.startServices()
	r.awaitGateway(editedGateway, "Programmed=True/Programmed")
	assert.NotEqual(t, kept, r.localPort(editedGateway, 80))

	portA = r.localPort(ofA, 80)
	a.Delete(ofA)
	r.AwaitGone(r.serviceOf(ofA))
	r.awaitNoAnswer(portA, appURL)
}

func TestPortsSurviveRestartsAndEdits(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	gateway := r.newGateway("edge", listener(80), listener(81))
	r.Backend("web")
	r.Create(gateway, newRoute("app", "edge", "/", "web"))
	proxy, services := r.startProxy(), r.startServices()
	port := r.localPort(gateway, 81)
	r.awaitAnswer(port, appURL, traffic.From("web"))
	proxy.Stop()
	services.Stop()

	// A replica needs only the record, and serves as soon as it is ready.
	r.startProxy()
	response, err := at(port).Do(t.Context(), appURL)
	require.NoError(t, err)
	require.NoError(t, traffic.From("web")(response))

	r.Update(gateway, func() { gateway.Spec.Listeners = []gatewayv1.Listener{listener(79), listener(81)} })
	r.startServices()
	r.awaitAnswer(r.localPort(gateway, 79), appURL, traffic.From("web"))
	assert.Equal(t, port, r.localPort(gateway, 81))

	// A mistake stops the traffic, but does not cost the address.
	r.awaitGateway(gateway, "Programmed=True/Programmed")
	addresses := gateway.Status.Addresses
	r.Update(gateway, func() {
		gateway.Spec.Addresses = []gatewayv1.GatewaySpecAddress{{Type: new(gatewayv1.NamedAddressType), Value: "edge"}}
	})
	r.awaitGateway(gateway, "Accepted=False/UnsupportedAddress")
	r.awaitNoAnswer(port, appURL)
	r.Update(gateway, func() { gateway.Spec.Addresses = nil })
	r.awaitGateway(gateway, "Programmed=True/Programmed")
	assert.Equal(t, addresses, gateway.Status.Addresses)
}

func TestGatewaySaysWhatItWaitsFor(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	team := r.tenant()
	gateway := r.newGateway("edge")
	gateway.Spec.Infrastructure = &gatewayv1.GatewayInfrastructure{
		Annotations: map[gatewayv1.AnnotationKey]gatewayv1.AnnotationValue{"example.test/tier": "gold", "external-dns.alpha.kubernetes.io/hostname": "edge.test", "netbird.io/expose": "true"},
	}
	team.Create(gateway)
	r.startProxy()
	r.awaitGateway(gateway, "Programmed=False/Pending")
	assert.Contains(t, meta.FindStatusCondition(gateway.Status.Conditions, "Programmed").Message, "gateway-services")

	r.startServices("--gateway-service-type=LoadBalancer")
	r.awaitGateway(gateway, "Programmed=False/AddressNotAssigned")
	service := r.serviceOf(gateway)
	r.UpdateStatus(service, func() { service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: "lb.test"}} })
	r.awaitGateway(gateway, "Programmed=True/Programmed")
	assert.Equal(t, []gatewayv1.GatewayStatusAddress{{Type: new(gatewayv1.HostnameAddressType), Value: "lb.test"}}, gateway.Status.Addresses)

	assert.Equal(t, "gold", service.Annotations["example.test/tier"])
	assert.NotContains(t, service.Annotations, "netbird.io/expose")
	r.AwaitWarning(gateway, "ReservedKey", "netbird.io/expose")
	alias := &corev1.Service{ObjectMeta: named("edge-" + r.class)}
	team.AwaitObject(alias, func() error { return nil })
	assert.Equal(t, service.Name+"."+r.system+".svc.cluster.local", alias.Spec.ExternalName)
	assert.Equal(t, "edge.test", service.Annotations["external-dns.alpha.kubernetes.io/hostname"])
	assert.Equal(t, "gold", alias.Annotations["example.test/tier"])
	assert.NotContains(t, alias.Annotations, "external-dns.alpha.kubernetes.io/hostname")

	r.Update(gateway, func() { gateway.Spec.Addresses = []gatewayv1.GatewaySpecAddress{{Value: "192.0.2.7"}} })
	r.awaitGateway(gateway, "Programmed=False/AddressNotUsable")
	r.AwaitObject(service, func() error {
		return harness.Want(service.Spec.LoadBalancerIP == "192.0.2.7", "its spec is %v", service.Spec)
	})
	assert.Empty(t, service.Spec.ExternalIPs)
}

func TestPortsRunOutAndComeFree(t *testing.T) {
	t.Parallel()
	r := rigOn(harness.New(t), 4)
	r.createClass()
	gateways := []*gatewayv1.Gateway{r.newGateway("a", listener(80), listener(81)), r.newGateway("b"), r.newGateway("c")}
	r.Create(gateways[0], gateways[1], gateways[2])
	r.startServices()
	distinct := map[int32]bool{r.localPort(gateways[0], 81): true}
	for _, gateway := range gateways {
		distinct[r.localPort(gateway, 80)] = true
	}
	require.Len(t, distinct, 4)

	late := r.newGateway("late")
	r.Create(late)
	r.AwaitWarning(late, "NoFreePort", "--gateway-ports")
	freed := r.localPort(gateways[1], 80)
	// No garbage collector runs here, so the Gateway leaves by changing class.
	r.Create(&gatewayv1.GatewayClass{ObjectMeta: named(r.class + "-other"), Spec: gatewayv1.GatewayClassSpec{ControllerName: "example.test/other"}})
	r.Update(gateways[1], func() { gateways[1].Spec.GatewayClassName += "-other" })
	assert.Equal(t, freed, r.localPort(late, 80))
}

func TestCRDsMayComeLater(t *testing.T) {
	t.Parallel()
	r := rigOn(harness.NewIsolated(t, controlplane.Options{}), 2)
	r.startProxy()
	r.startServices()

	// Only some, as with an older release of the API.
	crd := func(plural string) string { return filepath.Join(standardCRDs, gatewayv1.GroupName+"_"+plural+".yaml") }
	require.NoError(t, r.ControlPlane.InstallCRDs(t.Context(), crd("gatewayclasses"), crd("gateways"), crd("grpcroutes")))
	r.createClass()
	gateway, template := r.newGateway("edge"), newRoute("app", "edge", "/", "web")
	r.Backend("web")
	r.Create(gateway, &gatewayv1.GRPCRoute{ObjectMeta: template.ObjectMeta, Spec: gatewayv1.GRPCRouteSpec{
		CommonRouteSpec: template.Spec.CommonRouteSpec,
		Rules:           []gatewayv1.GRPCRouteRule{{BackendRefs: []gatewayv1.GRPCBackendRef{{BackendRef: template.Spec.Rules[0].BackendRefs[0].BackendRef}}}},
	}})
	r.awaitAnswer(r.localPort(gateway, 80), appURL, traffic.From("web"))
}

func TestAClassInUseOutlastsItsDeletion(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Backend("web")
	gateway, class := r.newGateway("edge"), &gatewayv1.GatewayClass{ObjectMeta: named(r.class)}
	r.Create(gateway, newRoute("app", "edge", "/", "web"))
	r.startServices()
	r.AwaitObject(class, func() error {
		return harness.Want(slices.Contains(class.Finalizers, gatewayv1.GatewayClassFinalizerGatewaysExist), "it has no finalizer")
	})

	r.Delete(class)
	r.AwaitWarning(class, "InUse", r.Namespace+"/edge")
	r.startProxy()
	r.awaitAnswer(r.localPort(gateway, 80), appURL, traffic.From("web"))
	r.awaitGateway(gateway, "Programmed=True/Programmed")
	r.Delete(gateway)
	r.AwaitGone(class)
}
