package alb_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	netv1 "k8s.io/api/networking/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/suites/alb/cloud"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/config"
	"github.com/signalbox-dev/signalbox/internal/suites/alb/targets"
	"github.com/signalbox-dev/signalbox/internal/test/certs"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	elbv2api "github.com/signalbox-dev/signalbox/pkg/apis/elbv2/v1beta1"
)

func (e *env) endpoints(address string) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Name: "web", Labels: map[string]string{discoveryv1.LabelServiceName: "web"}},
		AddressType: discoveryv1.AddressTypeIPv4, Ports: []discoveryv1.EndpointPort{{Name: new("http"), Port: new(int32(8080))}},
		Endpoints: []discoveryv1.Endpoint{{Addresses: []string{address}}},
	}
	e.Create(slice)
	return slice
}

func (e *env) awaitTargets(want ...string) {
	e.T.Helper()
	e.Await("targets", func() error { return harness.Want(slices.Equal(e.aws.Targets(), want), "have %v", e.aws.Targets()) })
}

func TestAServiceGetsANetworkLoadBalancer(t *testing.T) {
	e := newEnv(t)
	e.endpoints("10.0.9.1")
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: corev1.ServiceSpec{
		Type: corev1.ServiceTypeLoadBalancer, LoadBalancerClass: new(config.DefaultServiceClass), Ports: []corev1.ServicePort{{Name: "http", Port: 80}},
	}}
	e.Create(service)
	e.start("--default-target-type=ip")
	e.AwaitObject(service, func() error { return harness.Want(len(service.Status.LoadBalancer.Ingress) == 1, "it has no address") })
	e.awaitTargets("10.0.9.1:8080")
	assert.EqualValues(t, "network", e.aws.View().Balancers[0].Type)

	e.Update(service, func() { service.Spec.Type = corev1.ServiceTypeClusterIP })
	e.AwaitObject(service, func() error { return harness.Want(len(service.Finalizers) == 0, "it has %v", service.Finalizers) })
	e.awaitStacks()
}

func TestTheOldestBindingHasItsTargetGroup(t *testing.T) {
	e := newEnv(t)
	e.service("web")
	e.endpoints("10.0.9.1")
	arn := e.aws.TargetGroup("theirs", "ip")
	bind := func(name, service string, spec elbv2api.TargetGroupBindingSpec) *elbv2api.TargetGroupBinding {
		spec.ServiceRef = elbv2api.ServiceReference{Name: service, Port: intstr.FromString("http")}
		object := &elbv2api.TargetGroupBinding{ObjectMeta: metav1.ObjectMeta{Name: name, Finalizers: []string{"elbv2.k8s.aws/resources"}}, Spec: spec}
		e.Create(object)
		return object
	}
	first, second := bind("a", "web", elbv2api.TargetGroupBindingSpec{TargetGroupARN: arn}), bind("b", "other", elbv2api.TargetGroupBindingSpec{TargetGroupName: "theirs"})
	e.start()
	e.AwaitWarning(second, "TargetGroupTaken", e.Namespace+"/a")
	e.Delete(second)
	e.AwaitGone(second)
	e.awaitTargets("10.0.9.1:8080")
	e.Get(first)
	assert.True(t, apimeta.IsStatusConditionTrue(first.Status.Conditions, "Ready"))

	e.Delete(first)
	e.AwaitGone(first)
	assert.Equal(t, []string{"theirs ip"}, e.aws.View().TargetGroups)
}

func TestTargetsFollowDuringALongPassAndAWSsFinalizersGo(t *testing.T) {
	e := newEnv(t)
	stuck, release := make(chan struct{}, 1), make(chan struct{})
	e.AWS = func(ctx context.Context, vpc string) (cloud.Clients, error) {
		clients, err := e.aws.Connect(ctx, vpc)
		clients.Firewall = stuckFirewall{clients.Firewall, stuck, release}
		return clients, err
	}
	e.service("web")
	slice, ingress := e.endpoints("10.0.9.1"), e.ingress("a", "group.name", "team")
	e.start()
	e.awaitAddress(ingress, true)
	e.awaitTargets("10.0.9.1:8080")
	e.Update(ingress, func() {
		ingress.Annotations[prefix+"wafv2-acl-arn"], ingress.Finalizers = "none", append(ingress.Finalizers, "group.ingress.k8s.aws/team", "ingress.k8s.aws/resources")
	})
	e.Await("the pass", func() error { return harness.Want(len(stuck) > 0, "it has not begun") })
	e.Update(slice, func() { slice.Endpoints[0].Addresses = []string{"10.0.9.2"} })
	e.awaitTargets("10.0.9.2:8080")

	close(release)
	e.Delete(ingress)
	e.AwaitGone(ingress)
}

// stuckFirewall holds up the pass that calls it.
type stuckFirewall struct {
	cloud.Firewall
	stuck, release chan struct{}
}

func (f stuckFirewall) ACLOf(ctx context.Context, _ string) (string, error) {
	select {
	case f.stuck <- struct{}{}:
	default:
	}
	select {
	case <-f.release:
	case <-ctx.Done():
	}
	return "", ctx.Err()
}

func TestPodsOfALabelledNamespaceGetTheGate(t *testing.T) {
	e := newEnv(t)
	certificate, dir := certs.SelfSigned("127.0.0.1"), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "tls.crt"), certificate.CertPEM, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "tls.key"), certificate.KeyPEM, 0o600))
	m := e.start("--webhook-cert-path="+dir, "--webhook-bind-address=127.0.0.1:0")
	files, err := controlplane.Read(controlplane.RepoPath("config/webhook/alb"))
	require.NoError(t, err)
	var webhooks admissionv1.MutatingWebhookConfiguration
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(files[0].Object, &webhooks))
	hook := &webhooks.Webhooks[0]
	hook.ClientConfig = admissionv1.WebhookClientConfig{URL: new("https://" + m.Process.Addresses().Webhooks + *hook.ClientConfig.Service.Path), CABundle: certificate.CertPEM}
	hook.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: e.Namespace}}
	require.NoError(t, e.Client.Create(t.Context(), &webhooks))

	// The class gives the target type.
	params := &elbv2api.IngressClassParams{ObjectMeta: metav1.ObjectMeta{Name: e.Namespace}, Spec: elbv2api.IngressClassParamsSpec{TargetType: "ip"}}
	require.NoError(t, e.Client.Create(t.Context(), params))
	require.NoError(t, e.Client.Create(t.Context(), &netv1.IngressClass{ObjectMeta: metav1.ObjectMeta{Name: e.Namespace}, Spec: netv1.IngressClassSpec{
		Controller: "ingress.k8s.aws/alb", Parameters: &netv1.IngressClassParametersReference{APIGroup: new("elbv2.k8s.aws"), Kind: "IngressClassParams", Name: params.Name},
	}}))
	for _, name := range []string{"web", "inner"} {
		e.Create(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.ServiceSpec{Selector: map[string]string{"app": name}, Ports: []corev1.ServicePort{{Port: 80}}}})
	}
	ingress := harness.Ingress("a", "", "/", "web")
	ingress.Spec.IngressClassName = &params.Name
	e.Create(ingress)
	e.awaitAddress(ingress, true)

	gatesOf := func(app string) []corev1.PodReadinessGate {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: app, Labels: map[string]string{"app": app}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}},
		}
		require.NoError(t, e.Client.Create(t.Context(), pod, client.DryRunAll))
		return pod.Spec.ReadinessGates
	}
	assert.Empty(t, gatesOf("web"))
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: e.Namespace}}
	e.Update(namespace, func() { namespace.Labels["elbv2.k8s.aws/pod-readiness-gate-inject"] = "enabled" })
	e.Await("the gate", func() error {
		return harness.Want(slices.Equal(gatesOf("web"), []corev1.PodReadinessGate{{ConditionType: targets.Gate}}), "the pod has none")
	})
	assert.Empty(t, gatesOf("inner"))
}
