// Package gateway_test covers what the Gateway API's own suite does not:
// tenants, restarts, other controllers, Kong's plugins and load.
package gateway_test

import (
	"fmt"
	"log"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/gatewayapi"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

var (
	standardCRDs string
	ownCRDs      = controlplane.RepoPath("config/crd/signalbox.dev")
)

func TestMain(m *testing.M) {
	var err error
	if standardCRDs, err = gatewayapi.CRDs("standard"); err != nil {
		log.Fatal(err)
	}
	harness.Main(m, controlplane.Options{CRDs: []string{standardCRDs, controlplane.RepoPath("config/crd/configuration.konghq.com"), ownCRDs}})
}

// rig is an Env whose own namespace is the runtime namespace, with a GatewayClass and a range of ports.
type rig struct {
	*harness.Env
	class, system, ports string
}

func newRig(t *testing.T) *rig {
	r := rigOn(harness.New(t), 20)
	r.createClass()
	return r
}

func rigOn(e *harness.Env, ports int) *rig {
	reserved, release, err := gatewayapi.ReservePorts(ports)
	require.NoError(e.T, err)
	e.T.Cleanup(release)
	return &rig{Env: e, class: e.Namespace, system: e.Namespace, ports: reserved}
}

func (r *rig) createClass() {
	r.Create(&gatewayv1.GatewayClass{ObjectMeta: named(r.class), Spec: gatewayv1.GatewayClassSpec{ControllerName: layout.Controller}})
}

// tenant returns the rig with a new default namespace.
func (r *rig) tenant() *rig {
	other := *r
	other.Env = r.In(r.NewNamespace())
	return &other
}

func (r *rig) startProxy(flags ...string) *harness.Manager {
	return r.StartManager(append([]string{"--suites=gateway", "--listener-host=127.0.0.1"}, flags...)...)
}

func (r *rig) startServices(flags ...string) *harness.Manager {
	return r.StartManager(append([]string{"--suites=gateway-services", "--gateway-service-type=ClusterIP", "--gateway-ports=" + r.ports}, flags...)...)
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func listener(port int32) gatewayv1.Listener {
	return gatewayv1.Listener{Name: gatewayv1.SectionName(fmt.Sprint("port-", port)), Port: port, Protocol: gatewayv1.HTTPProtocolType}
}

func (r *rig) newGateway(name string, listeners ...gatewayv1.Listener) *gatewayv1.Gateway {
	if len(listeners) == 0 {
		listeners = append(listeners, listener(80))
	}
	return &gatewayv1.Gateway{ObjectMeta: named(name), Spec: gatewayv1.GatewaySpec{GatewayClassName: gatewayv1.ObjectName(r.class), Listeners: listeners}}
}

func newRoute(name, gateway, path, service string) *gatewayv1.HTTPRoute {
	return &gatewayv1.HTTPRoute{ObjectMeta: named(name), Spec: gatewayv1.HTTPRouteSpec{
		CommonRouteSpec: gatewayv1.CommonRouteSpec{ParentRefs: []gatewayv1.ParentReference{{Name: gatewayv1.ObjectName(gateway)}}},
		Rules: []gatewayv1.HTTPRouteRule{{
			Matches: []gatewayv1.HTTPRouteMatch{{Path: &gatewayv1.HTTPPathMatch{Value: &path}}},
			BackendRefs: []gatewayv1.HTTPBackendRef{{BackendRef: gatewayv1.BackendRef{
				BackendObjectReference: gatewayv1.BackendObjectReference{Name: gatewayv1.ObjectName(service), Port: new(int32(80))},
			}}},
		}},
	}}
}

func (r *rig) serviceOf(gateway *gatewayv1.Gateway) *corev1.Service {
	return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: r.system, Name: layout.ServiceName(gateway)}}
}

// localPort waits for the proxy's port that the Gateway's Service leads a port to.
func (r *rig) localPort(gateway *gatewayv1.Gateway, port int32) int32 {
	r.T.Helper()
	service, at := r.serviceOf(gateway), -1
	r.AwaitObject(service, func() error {
		at = slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == port })
		return harness.Want(at >= 0, "its ports are %v", service.Spec.Ports)
	})
	return service.Spec.Ports[at].TargetPort.IntVal
}

func at(port int32) traffic.Client {
	address := fmt.Sprint("127.0.0.1:", port)
	return traffic.Client{HTTP: address, HTTPS: address}
}

func (r *rig) awaitAnswer(port int32, url string, check traffic.Check, options ...traffic.Option) {
	r.T.Helper()
	r.Await(url, func() error {
		response, err := at(port).Do(r.T.Context(), url, options...)
		if err != nil {
			return err
		}
		return check(response)
	})
}

func (r *rig) awaitNoAnswer(port int32, url string) {
	r.T.Helper()
	r.Await(url+" to fail", func() error {
		response, err := at(port).Do(r.T.Context(), url)
		return harness.Want(err != nil, "the answer is %v", response)
	})
}

// has checks a condition of the object's present generation, written as Type=Status/Reason.
func has(object client.Object, conditions []metav1.Condition, want string) error {
	kind, _, _ := strings.Cut(want, "=")
	c := meta.FindStatusCondition(conditions, kind)
	return harness.Want(c != nil && c.ObservedGeneration == object.GetGeneration() && fmt.Sprintf("%s=%s/%s", kind, c.Status, c.Reason) == want,
		"want %s; got %+v", want, c)
}

func (r *rig) awaitGateway(gateway *gatewayv1.Gateway, want string) {
	r.T.Helper()
	r.AwaitObject(gateway, func() error { return has(gateway, gateway.Status.Conditions, want) })
}

func (r *rig) awaitRoute(route *gatewayv1.HTTPRoute, want string) {
	r.T.Helper()
	r.AwaitObject(route, func() error {
		for _, parent := range route.Status.Parents {
			if parent.ControllerName == layout.Controller {
				return has(route, parent.Conditions, want)
			}
		}
		return fmt.Errorf("its status is %+v", route.Status)
	})
}
