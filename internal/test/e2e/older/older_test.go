// Package older_test runs the manager on Kubernetes 1.18, which has only the beta Ingress APIs.
package older_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	extensionsv1beta1 "k8s.io/api/extensions/v1beta1"
	netv1beta1 "k8s.io/api/networking/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/signalbox-dev/signalbox/internal/suites/shared/class"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/older"
	"github.com/signalbox-dev/signalbox/internal/test/certs"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/pods"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

func oldCluster(t *testing.T, flags map[string]string) *harness.Env {
	t.Helper()
	t.Parallel()
	assets, err := controlplane.Assets("1.18")
	require.NoError(t, err)
	return harness.NewIsolated(t, controlplane.Options{Assets: assets, APIServerFlags: flags})
}

func subset(ready, starting *pods.Pod) corev1.EndpointSubset {
	return corev1.EndpointSubset{
		Addresses:         []corev1.EndpointAddress{{IP: ready.IP.String()}},
		NotReadyAddresses: []corev1.EndpointAddress{{IP: starting.IP.String()}},
		Ports:             []corev1.EndpointPort{{Name: "http", Port: pods.Port}},
	}
}

func TestBetaIngressWithItsClassAndEndpoints(t *testing.T) {
	e := oldCluster(t, nil)
	first, second, certificate := e.EchoPod("web", 1), e.EchoPod("web", 2), certs.SelfSigned("web.test")
	endpoints := &older.Endpoints{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Subsets: []corev1.EndpointSubset{subset(first, second)}}
	ingress := &netv1beta1.Ingress{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: netv1beta1.IngressSpec{
		IngressClassName: new("edge"),
		TLS:              []netv1beta1.IngressTLS{{Hosts: []string{"web.test"}, SecretName: "tls"}},
		Backend:          &netv1beta1.IngressBackend{ServiceName: "absent", ServicePort: intstr.FromInt32(80)},
		Rules: []netv1beta1.IngressRule{{Host: "web.test", IngressRuleValue: netv1beta1.IngressRuleValue{HTTP: &netv1beta1.HTTPIngressRuleValue{
			Paths: []netv1beta1.HTTPIngressPath{{Path: "/app", Backend: netv1beta1.IngressBackend{ServiceName: "web", ServicePort: intstr.FromString("http")}}},
		}}}},
	}}
	e.Create(pods.NewService(e.Namespace, "web"), endpoints, ingress, certificate.Secret("tls"),
		&netv1beta1.IngressClass{ObjectMeta: metav1.ObjectMeta{Name: "edge"}, Spec: netv1beta1.IngressClassSpec{Controller: class.Controller}})
	m := e.StartManager("--suites=ingress,kong,knative", "--leader-elect")

	for range 4 {
		m.Expect("https://web.test/apple", traffic.FromPod("web-1"), traffic.Trust(certificate.Pool()))
	}
	m.Expect("http://web.test/other", traffic.Status(http.StatusServiceUnavailable))
	e.AwaitWarning(ingress, "ServiceNotFound")
	e.AwaitObject(ingress, func() error {
		return harness.Want(assert.ObjectsAreEqual([]netv1beta1.IngressLoadBalancerIngress{{IP: harness.PublishedAddress}}, ingress.Status.LoadBalancer.Ingress), "got %v", ingress.Status)
	})
	assert.Contains(t, m.Log(), `"apiVersion":"networking.k8s.io/v1beta1"`)
	assert.NotContains(t, m.Log(), "extensions/v1beta1", "one view of the objects is enough")

	e.Update(endpoints, func() { endpoints.Subsets = []corev1.EndpointSubset{subset(second, first)} })
	m.Await("http://web.test/app", traffic.FromPod("web-2"))
	e.Update(endpoints, func() { endpoints.Subsets = nil })
	m.Await("http://web.test/app", traffic.Status(http.StatusServiceUnavailable))
	e.Delete(ingress)
	m.Await("http://web.test/app", traffic.Status(http.StatusNotFound))
}

func TestExtensionsIngress(t *testing.T) {
	e := oldCluster(t, map[string]string{"runtime-config": "networking.k8s.io/v1beta1=false"})
	ingress := &extensionsv1beta1.Ingress{
		ObjectMeta: metav1.ObjectMeta{Name: "web", Annotations: map[string]string{class.Annotation: "signalbox"}},
		Spec:       extensionsv1beta1.IngressSpec{Backend: &extensionsv1beta1.IngressBackend{ServiceName: "web", ServicePort: intstr.FromInt32(80)}},
	}
	e.Create(pods.NewService(e.Namespace, "web"), ingress,
		&older.Endpoints{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Subsets: []corev1.EndpointSubset{subset(e.EchoPod("web", 1), e.EchoPod("web", 2))}})
	m := e.StartManager("--suites=ingress")

	m.Expect("http://any.test/", traffic.FromPod("web-1"))
	e.AwaitObject(ingress, func() error {
		return harness.Want(len(ingress.Status.LoadBalancer.Ingress) == 1, "got %v", ingress.Status)
	})
	assert.Contains(t, m.Log(), `"apiVersion":"extensions/v1beta1"`)
}
