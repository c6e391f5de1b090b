package ingress

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/pods"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

func TestStatusFromPublishAddress(t *testing.T) {
	e := parallel(t)
	e.Backend("web")
	m := e.StartManager("--publish-address=192.0.2.7,edge.example.test")
	ingress := harness.Ingress("web", "web.test", "/", "web")
	e.Create(ingress)

	e.AwaitAddresses(ingress, "192.0.2.7", "edge.example.test")
	// An address promises that the route is served already.
	m.Expect("http://web.test/", traffic.From("web"))

	e.UpdateStatus(ingress, func() { ingress.Status.LoadBalancer.Ingress = nil })
	e.AwaitAddresses(ingress, "192.0.2.7", "edge.example.test")
}

func TestStatusFollowsTheLoadBalancer(t *testing.T) {
	e := parallel(t)
	e.Backend("web")
	edge, ingress := pods.NewService(e.NewNamespace(), "edge"), harness.Ingress("web", "web.test", "/", "web")
	edge.Spec.Type = corev1.ServiceTypeLoadBalancer
	e.Create(edge, ingress)
	// The published Service is followed although its namespace is not among those watched.
	e.StartManager("--publish-service="+edge.Namespace+"/edge", "--watch-namespace="+e.Namespace)

	e.UpdateStatus(edge, func() { edge.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "192.0.2.20"}} })
	e.AwaitAddresses(ingress, "192.0.2.20")
	e.UpdateStatus(edge, func() { edge.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: "lb.example.test"}} })
	e.AwaitAddresses(ingress, "lb.example.test")
}

// Not parallel: nodes are cluster-wide.
func TestStatusFallsBackToNodeAddresses(t *testing.T) {
	e := harness.New(t)
	e.Backend("web")
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node-1"}, Status: corev1.NodeStatus{
		Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "192.0.2.31"}},
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
	}}
	service, ingress := pods.NewService(e.Namespace, "edge"), harness.Ingress("web", "web.test", "/", "web")
	service.Spec.Type = corev1.ServiceTypeNodePort
	edge := e.Expose(service, e.Network.NewPod("signalbox-1"))
	e.Update(edge.Slice, func() { edge.Slice.Endpoints[0].NodeName = &node.Name })
	e.Create(node, ingress)
	e.StartManager("--publish-service=" + e.Namespace + "/edge")
	e.AwaitAddresses(ingress, "192.0.2.31")

	e.UpdateStatus(node, func() {
		node.Status.Addresses = append(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: "203.0.113.31"})
	})
	e.AwaitAddresses(ingress, "203.0.113.31")
}
