package gateway_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/test/harness"
)

// writesOf lists the manager's writes to a namespace's objects of a resource.
func writesOf(m *harness.Manager, namespace, resource string) []string {
	return slices.DeleteFunc(m.Writes(), func(write string) bool { return !strings.Contains(write, "/"+namespace+"/"+resource+"/") })
}

func TestStatusIsSharedAndQuiet(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Backend("web")
	gateway, route := r.newGateway("edge"), newRoute("app", "edge", "/", "web")
	route.Spec.ParentRefs = append(route.Spec.ParentRefs, gatewayv1.ParentReference{Name: "theirs"})
	r.Create(gateway, route)
	condition := metav1.Condition{Type: "example.test/Checked", Status: metav1.ConditionTrue, Reason: "Checked", LastTransitionTime: metav1.Now()}
	r.UpdateStatus(route, func() {
		route.Status.Parents = []gatewayv1.RouteParentStatus{{ParentRef: route.Spec.ParentRefs[1], ControllerName: "example.test/other", Conditions: []metav1.Condition{condition}}}
	})
	r.UpdateStatus(gateway, func() { gateway.Status.Conditions = append(gateway.Status.Conditions, condition) })
	theirs := route.DeepCopy().Status.Parents

	proxy := r.startProxy()
	r.startServices()
	r.awaitRoute(route, "Accepted=True/Accepted")
	r.awaitGateway(gateway, "Programmed=True/Programmed")
	require.Len(t, route.Status.Parents, 2)
	assert.Equal(t, theirs[0], route.Status.Parents[0])
	assert.True(t, meta.IsStatusConditionTrue(gateway.Status.Conditions, condition.Type))
	assert.EqualValues(t, 1, gateway.Status.Listeners[0].AttachedRoutes)
	proxy.Stop()

	proxy = r.startProxy()
	r.Consistently("no writes after a restart", time.Second, func() error {
		writes := append(writesOf(proxy, r.Namespace, "gateways"), writesOf(proxy, r.Namespace, "httproutes")...)
		return harness.Want(len(writes) == 0, "it wrote %v", writes)
	})

	// Our entry goes even if the route left while no controller ran.
	proxy.Stop()
	r.Update(route, func() { route.Spec.ParentRefs = route.Spec.ParentRefs[1:] })
	r.startProxy()
	r.AwaitObject(route, func() error { return harness.Want(len(route.Status.Parents) == 1, "its status is %+v", route.Status) })
	assert.Equal(t, theirs, route.Status.Parents)

	class := &gatewayv1.GatewayClass{ObjectMeta: named(r.class)}
	r.AwaitObject(class, func() error { return harness.Want(len(class.Finalizers) > 0, "it has no finalizer") })
	r.Delete(class)
	r.Update(class, func() { class.Finalizers = nil })
	r.AwaitObject(gateway, func() error {
		return harness.Want(meta.IsStatusConditionPresentAndEqual(gateway.Status.Conditions, "Programmed", metav1.ConditionUnknown) &&
			len(gateway.Status.Addresses) == 0, "its status is %+v", gateway.Status)
	})
}

func TestAThousandRoutesCoalesce(t *testing.T) {
	// Not parallel: it would starve the others of the API server.
	const routes = 1000
	r := newRig(t)
	r.Backend("web")
	// TLSRoutes, since the API server takes many times as long to validate an HTTPRoute.
	gateway, template := r.newGateway("edge", gatewayv1.Listener{
		Name: "tls", Port: 443, Protocol: gatewayv1.TLSProtocolType, TLS: &gatewayv1.ListenerTLSConfig{Mode: new(gatewayv1.TLSModePassthrough)},
	}), newRoute("", "edge", "/", "web").Spec
	r.Create(gateway)
	proxy := r.startProxy()
	r.startServices()
	r.awaitGateway(gateway, "Programmed=True/Programmed")
	before, began := len(writesOf(proxy, r.Namespace, "gateways")), time.Now()

	var group errgroup.Group
	group.SetLimit(8)
	for n := range routes {
		route := &gatewayv1.TLSRoute{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: fmt.Sprint("app-", n)}, Spec: gatewayv1.TLSRouteSpec{
			CommonRouteSpec: template.CommonRouteSpec, Hostnames: []gatewayv1.Hostname{gatewayv1.Hostname(fmt.Sprintf("app-%d.test", n))},
			Rules: []gatewayv1.TLSRouteRule{{BackendRefs: []gatewayv1.BackendRef{template.Rules[0].BackendRefs[0].BackendRef}}},
		}}
		group.Go(func() error { return r.Client.Create(t.Context(), route) })
	}
	require.NoError(t, group.Wait())
	r.AwaitObject(gateway, func() error {
		return harness.Want(gateway.Status.Listeners[0].AttachedRoutes == routes, "it has %d routes", gateway.Status.Listeners[0].AttachedRoutes)
	})
	writes := len(writesOf(proxy, r.Namespace, "gateways")) - before
	t.Logf("%d writes to the Gateway in %s", writes, time.Since(began))
	assert.Less(t, writes, routes/5)
}

func TestAnOlderGRPCRouteKeepsItsHostname(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Backend("web")
	route := newRoute("pages", "edge", "/", "web")
	route.Spec.Hostnames = []gatewayv1.Hostname{"app.test"}
	calls := &gatewayv1.GRPCRoute{ObjectMeta: named("calls"), Spec: gatewayv1.GRPCRouteSpec{CommonRouteSpec: route.Spec.CommonRouteSpec, Hostnames: route.Spec.Hostnames}}
	r.Create(r.newGateway("edge"), calls, route)
	r.startProxy()
	r.startServices()
	r.awaitRoute(route, "Accepted=False/HostnameConflict")

	r.Delete(calls)
	r.awaitRoute(route, "Accepted=True/Accepted")
}
