package deploy

import (
	"fmt"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/gatewayapi"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

const twoGateways = `
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: public}
spec:
  gatewayClassName: signalbox
  listeners: [{name: http, port: 80, protocol: HTTP}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: private}
spec:
  gatewayClassName: signalbox-internal
  listeners: [{name: http, port: 80, protocol: HTTP}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: web}
spec:
  parentRefs: [{name: public}, {name: private}]
  rules: [{backendRefs: [{name: web, port: 80}]}]`

func withGatewayAPI(t *testing.T) *harness.Env {
	crds, err := gatewayapi.CRDs("standard")
	require.NoError(t, err)
	return harness.NewIsolated(t, controlplane.Options{CRDs: []string{crds}})
}

// startRelease runs both managers of the release in a namespace, and gives its Service an address.
func startRelease(e *harness.Env, namespace, address string) (proxy, controllers *harness.Manager) {
	ports, release, err := gatewayapi.ReservePorts(2)
	require.NoError(e.T, err)
	e.T.Cleanup(release)
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "signalbox"}}
	e.UpdateStatus(service, func() { service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: address}} })
	first, second := deployedIn(e, namespace, "signalbox"), deployedIn(e, namespace, "signalbox-controllers")
	first.flags = append(first.flags, "--listener-host=127.0.0.1")
	second.flags = append(second.flags, "--gateway-ports="+ports)
	return first.start(e), second.start(e)
}

// gatewayBalancers returns the UIDs of the Gateways' load balancers, as namespace/gateway.
func gatewayBalancers(e *harness.Env) map[string]types.UID {
	var services corev1.ServiceList
	require.NoError(e.T, e.Client.List(e.T.Context(), &services, client.HasLabels{gatewayv1.GatewayNameLabelKey}))
	found := map[string]types.UID{}
	for _, service := range services.Items {
		if service.Spec.Type == corev1.ServiceTypeLoadBalancer && service.DeletionTimestamp == nil {
			found[service.Namespace+"/"+service.Labels[gatewayv1.GatewayNameLabelKey]] = service.UID
		}
	}
	return found
}

func TestTwoReleasesMindTheirOwn(t *testing.T) {
	t.Parallel()
	e := withGatewayAPI(t)
	mustHelm(e, "", "install", "external", chart, "--create-namespace")
	mustHelm(e, "", "install", "internal", chart, "--create-namespace", "--namespace=inside")
	e.Backend("web")
	e.Apply(twoGateways)
	public, private := harness.Ingress("public", "public.test", "/", "web"), harness.Ingress("private", "private.test", "/", "web")
	private.Spec.IngressClassName = new("signalbox-internal")
	e.Create(public, private)
	external, externalControllers := startRelease(e, systemNamespace, "192.0.2.80")
	internal, internalControllers := startRelease(e, "inside", "192.0.2.81")

	external.Await("http://public.test/", traffic.From("web"))
	internal.Await("http://private.test/", traffic.From("web"))
	external.Expect("http://private.test/", traffic.Status(http.StatusNotFound))
	internal.Expect("http://public.test/", traffic.Status(http.StatusNotFound))
	e.AwaitAddresses(public, "192.0.2.80")
	e.AwaitAddresses(private, "192.0.2.81")

	route := &gatewayv1.HTTPRoute{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
	awaitParents := func(want map[string]string) {
		e.AwaitObject(route, func() error {
			got := map[string]string{}
			for _, parent := range route.Status.Parents {
				got[string(parent.ParentRef.Name)] += string(parent.ControllerName)
			}
			return harness.Want(assert.ObjectsAreEqual(want, got), "its parents are %v", got)
		})
	}
	awaitBalancers := func(names ...string) (found map[string]types.UID) {
		e.Await("the Gateways' Services", func() error {
			found = gatewayBalancers(e)
			for _, name := range names {
				if found[name] == "" {
					return fmt.Errorf("there are %v", found)
				}
			}
			return harness.Want(len(found) == len(names), "there are %v", found)
		})
		return found
	}
	awaitParents(map[string]string{"public": "signalbox.dev/gateway-controller", "private": "signalbox.dev/gateway-controller/internal"})
	balancers := awaitBalancers(systemNamespace+"/public", "inside/private")

	writes := func() int {
		return len(external.Writes()) + len(internal.Writes()) + len(externalControllers.Writes()) + len(internalControllers.Writes())
	}
	count, since := writes(), time.Now()
	e.Await("three seconds without a write", func() error {
		if now := writes(); now != count {
			count, since = now, time.Now()
		}
		return harness.Want(time.Since(since) > 3*time.Second, "there have been %d", count)
	})
	assert.Equal(t, balancers, gatewayBalancers(e))

	t.Run("are checked in one run", func(t *testing.T) { checkBothInstallations(e.For(t)) })

	t.Run("one takes back only its own status", func(t *testing.T) {
		e.Update(route, func() { route.Spec.ParentRefs = route.Spec.ParentRefs[:1] })
		awaitParents(map[string]string{"public": "signalbox.dev/gateway-controller"})
	})
	t.Run("a Gateway moves to the other", func(t *testing.T) {
		moved := &gatewayv1.Gateway{ObjectMeta: metav1.ObjectMeta{Name: "public"}}
		e.Update(moved, func() { moved.Spec.GatewayClassName = "signalbox-internal" })
		assert.Equal(t, balancers["inside/private"], awaitBalancers("inside/public", "inside/private")["inside/private"])
		awaitParents(map[string]string{"public": "signalbox.dev/gateway-controller/internal"})
	})
	for _, m := range []*harness.Manager{external, externalControllers, internal, internalControllers} {
		m.Stop()
	}
	t.Run("only one runs a suite that has no class", func(t *testing.T) {
		e := e.For(t)
		const values = "suites: [ingress, network-policy]"
		mustHelm(e, values, "upgrade", "external", chart)
		_, stderr, err := helm(e, values, "upgrade", "internal", chart, "--namespace=inside")
		require.Error(t, err)
		assert.Contains(t, stderr, "another installation runs network-policy")
	})
	t.Run("a name outlasts the other release", func(t *testing.T) {
		e := e.For(t)
		mustHelm(e, "", "uninstall", "external")
		mustHelm(e, "", "upgrade", "internal", chart, "--namespace=inside")
		assert.Equal(t, []string{"internal"}, deployedIn(e, "inside", "signalbox").values("--installation"))
	})
}

func TestTheLastReleaseUpgradesWithItsNames(t *testing.T) {
	t.Parallel()
	source, err := released()
	require.NoError(t, err)
	for name, program := range map[string]func() (string, error){"Helm 3": helm3, "Helm 4": helm4} {
		t.Run(name, func(t *testing.T) {
			e := withGatewayAPI(t)
			run := func(args ...string) {
				t.Helper()
				_, stderr, err := runHelm(e, program, "", args...)
				require.NoError(t, err, stderr)
			}
			run("install", "edge", filepath.Join(source, chart), "--create-namespace", "--set=http3=true,tcpServices.5432=db/postgres:5432")
			run("install", "internal", chart, "--create-namespace", "--namespace=inside")
			read := func() []any {
				service := &corev1.Service{ObjectMeta: signalbox}
				ingressClass := &networkingv1.IngressClass{ObjectMeta: metav1.ObjectMeta{Name: "signalbox"}}
				gatewayClass := &gatewayv1.GatewayClass{ObjectMeta: metav1.ObjectMeta{Name: "signalbox"}}
				for _, object := range []client.Object{service, ingressClass, gatewayClass} {
					e.Get(object)
				}
				proxy := deployed(e, "signalbox")
				require.Len(t, proxy.deployment.Spec.Template.Spec.Containers, 1)
				return []any{
					service.UID, service.Spec, ingressClass.UID, ingressClass.Spec, gatewayClass.UID, gatewayClass.Spec,
					proxy.deployment.UID, proxy.deployment.Spec.Template.Spec.Containers[0].Ports, proxy.roles, proxy.values("--installation"),
				}
			}
			before := read()
			run("upgrade", "edge", chart, "--reuse-values")
			assert.Equal(t, before, read())
			run("upgrade", "edge", chart, "--reset-then-reuse-values")
			assert.Equal(t, before, read())
		})
	}
}
