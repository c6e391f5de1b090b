package deploy

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
)

// renderDaemonSet returns the proxy's pod and its Service, once the API server has admitted both.
func renderDaemonSet(t *testing.T, e *harness.Env, values string) (*corev1.PodSpec, *corev1.Service) {
	e.T.Helper()
	var objects rendered
	for document := range strings.SplitSeq(mustHelm(e, values, "template", "signalbox", chart, "--set=kind=DaemonSet"), "\n---\n") {
		objects = append(objects, []byte(document))
	}
	set, service := ofKind[appsv1.DaemonSet](t, objects, "DaemonSet")[0], ofKind[corev1.Service](t, objects, "Service")[0]
	set.Namespace, service.Namespace = e.Namespace, e.Namespace
	require.NoError(e.T, e.Client.Create(e.T.Context(), set.DeepCopy(), client.DryRunAll))
	require.NoError(e.T, e.Client.Create(e.T.Context(), service.DeepCopy(), client.DryRunAll))
	return &set.Spec.Template.Spec, service
}

func TestHelmHostPorts(t *testing.T) {
	e := harness.New(t)
	pod, _ := renderDaemonSet(t, e, `{hostPorts: {http: 80}, udpServices: {"53": "a/b:53"}}`)
	dns := corev1.ContainerPort{ContainerPort: 53, HostPort: 53, Protocol: corev1.ProtocolUDP}
	assert.Subset(t, pod.Containers[0].Ports, []corev1.ContainerPort{{Name: "http", ContainerPort: 8000, HostPort: 80}, {Name: "https", ContainerPort: 8443}, dns})

	pod, _ = renderDaemonSet(t, e, `{hostPorts: {http: 80}, extraHostPorts: false, udpServices: {"53": "a/b:53"}}`)
	assert.NotContains(t, pod.Containers[0].Ports, dns)
}

func TestHelmHostNetwork(t *testing.T) {
	e := harness.New(t)
	pod, _ := renderDaemonSet(t, e, "hostNetwork: true")
	manager := pod.Containers[0]
	assert.Subset(t, manager.Args, []string{
		"--http-address=:80", "--https-address=:443",
		"--metrics-bind-address=127.0.0.1:8080", "--cluster-local-address=127.0.0.1:8001", "--health-probe-bind-address=127.0.0.1:8081",
	})
	assert.Equal(t, []string{"/lowports", "/signalbox"}, manager.Command)
	assert.Equal(t, []corev1.Capability{"NET_BIND_SERVICE"}, manager.SecurityContext.Capabilities.Add)
	assert.True(t, *pod.SecurityContext.RunAsNonRoot)

	pod, _ = renderDaemonSet(t, e, "{hostNetwork: true, privateNodeIPs: true, hostPorts: {http: 8080, https: 4443}}")
	manager = pod.Containers[0]
	assert.Subset(t, manager.Args, []string{"--http-address=:8080", "--metrics-bind-address=[$(POD_IP)]:9080", "--cluster-local-address=[$(POD_IP)]:8001"})
	assert.Empty(t, manager.Command)
	assert.Empty(t, manager.SecurityContext.Capabilities.Add)
}

func TestNoStreamLeadsToAPortOfTheManager(t *testing.T) {
	e := harness.New(t)
	for _, port := range []int32{8000, 8001, 8080, 8081, 8443, 9443} {
		for _, values := range []string{`tcpServices: {"%d": "a/b:1"}`, "service: {extraPorts: [{name: stream, port: %d}]}"} {
			values = fmt.Sprintf(values+"\nwebhooks: {optional: true}", port)
			pod, service := renderDaemonSet(t, e, values)
			manager, stream := pod.Containers[0], service.Spec.Ports[2]
			assert.Equal(t, port, stream.Port, values)
			assert.Contains(t, manager.Ports, corev1.ContainerPort{Name: stream.TargetPort.StrVal, ContainerPort: port}, values)
			assert.NotContains(t, strings.Join(manager.Args, " "), fmt.Sprint(":", port), values)
			assert.Regexp(t, `-address=:\d{1,2}`+fmt.Sprint(port)[1:], strings.Join(manager.Args, " "), "the manager's port has moved")
		}
	}
}

// Helm 3 patches a list of ports by number alone.
func TestHelm3KeepsBothProtocolsOfAPort(t *testing.T) {
	t.Parallel()
	e := harness.NewIsolated(t, controlplane.Options{})
	const base = "{suites: [ingress], hostPorts: {http: 80, https: 443}}"
	upgrade := func(args ...string) (stderr string, err error) {
		_, stderr, err = runHelm(e, helm3, base, append([]string{"upgrade", "--install", "--create-namespace", "signalbox", chart}, args...)...)
		return stderr, err
	}
	expect := func(want ...corev1.Protocol) {
		t.Helper()
		service, deployment := &corev1.Service{ObjectMeta: signalbox}, &appsv1.Deployment{ObjectMeta: signalbox}
		e.Get(service)
		e.Get(deployment)
		var inService, inPod []corev1.Protocol
		for _, port := range service.Spec.Ports {
			if port.Port == 443 {
				inService = append(inService, port.Protocol)
			}
		}
		require.Len(t, deployment.Spec.Template.Spec.Containers, 1)
		for _, port := range deployment.Spec.Template.Spec.Containers[0].Ports {
			if port.HostPort == 443 {
				inPod = append(inPod, port.Protocol)
			}
		}
		assert.ElementsMatch(t, want, inService, "the Service")
		assert.ElementsMatch(t, want, inPod, "the pod")
	}
	mustUpgrade := func(args ...string) {
		t.Helper()
		stderr, err := upgrade(args...)
		require.NoError(t, err, stderr)
	}
	mustUpgrade()

	stderr, err := upgrade("--set=http3=true")
	require.Error(t, err)
	expect(corev1.ProtocolTCP)
	advised := exec.CommandContext(t.Context(), "sh", "-c", regexp.MustCompile(`kubectl .*'`).FindString(stderr))
	advised.Env = []string{"KUBECONFIG=" + e.ControlPlane.Kubeconfig, "HOME=" + t.TempDir(), "PATH=" + e.ControlPlane.Assets + ":" + os.Getenv("PATH")}
	output, err := advised.CombinedOutput()
	require.NoError(t, err, "%s\n%s", stderr, output)
	mustUpgrade("--set=http3=true")
	expect(corev1.ProtocolTCP, corev1.ProtocolUDP)

	mustUpgrade("--set=http3=true,replicas=3,service.extraPorts[0].name=db,service.extraPorts[0].port=5432")
	expect(corev1.ProtocolTCP, corev1.ProtocolUDP)
	mustUpgrade()
	expect(corev1.ProtocolTCP)
}
