package example_test

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/servers"
)

// kubectl runs in the test's namespace, and ends the test if it fails.
func kubectl(e *harness.Env, args ...string) string {
	e.T.Helper()
	output, err := e.ControlPlane.Kubectl(e.T.Context(), append(args, "--namespace="+e.Namespace)...)
	require.NoError(e.T, err, "%s", output)
	return output
}

func commandOn(e *harness.Env, dir, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(e.T.Context(), program, args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "KUBECONFIG="+e.ControlPlane.Kubeconfig, "KUBECTL="+filepath.Join(e.ControlPlane.Assets, "kubectl"))
	return cmd
}

// runOn is run for a command that uses the cluster.
func runOn(e *harness.Env, dir, program string, args ...string) string {
	e.T.Helper()
	output, err := commandOn(e, dir, program, args...).CombinedOutput()
	require.NoError(e.T, err, "%s", output)
	return string(output)
}

// onLoopback is an overlay by which the API server finds the webhooks on a port of this machine.
const onLoopback = `resources: [../default]
patches:
- target: {kind: Service}
  patch: '- {op: replace, path: /spec, value: {type: ExternalName, externalName: localhost}}'
- target: {kind: ValidatingWebhookConfiguration}
  patch: '- {op: add, path: /webhooks/0/clientConfig/service/port, value: %[1]s}'
- target: {kind: CustomResourceDefinition}
  patch: '- {op: add, path: /spec/conversion/webhook/clientConfig/service/port, value: %[1]s}'
`

// deploy runs `make deploy`, and plays the kubelet's part: it starts the module's
// program with the Deployment's account, arguments and certificate, and reports it ready.
func deploy(e *harness.Env, dir, name string) {
	e.T.Helper()
	address, args := servers.FreeAddress(e.T), []string{"deploy", "IMG=registry.test/" + name + ":v1"}
	_, err := os.Stat(filepath.Join(dir, "config/operator/service.yaml"))
	hasWebhooks := err == nil
	if hasWebhooks {
		_, port, _ := net.SplitHostPort(address)
		require.NoError(e.T, os.MkdirAll(filepath.Join(dir, "config/test"), 0o700))
		require.NoError(e.T, os.WriteFile(filepath.Join(dir, "config/test/kustomization.yaml"), fmt.Appendf(nil, onLoopback, port), 0o600))
		args = append(args, "OVERLAY=config/test")
	}
	deploying := commandOn(e, dir, "make", args...)
	deploying.Stderr = e.T.Output()
	printed, err := deploying.StdoutPipe()
	require.NoError(e.T, err)
	require.NoError(e.T, deploying.Start())
	for lines := bufio.NewScanner(printed); !strings.HasPrefix(lines.Text(), "Waiting for deployment"); {
		require.True(e.T, lines.Scan(), "make deploy ended before the operator was ready")
	}

	system := e.In(name + "-system")
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name + "-controllers"}}
	system.Get(deployment)
	pod := deployment.Spec.Template.Spec
	require.Equal(e.T, "registry.test/"+name+":v1", pod.Containers[0].Image)
	// The Deployment's own addresses are not on loopback.
	flags := slices.DeleteFunc(pod.Containers[0].Args, func(arg string) bool { return strings.Contains(arg, "-bind-address=") })
	flags = append(flags, "--lease-namespace="+system.Namespace)
	if hasWebhooks {
		secret, certDir := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: pod.Volumes[0].Secret.SecretName}}, e.T.TempDir()
		system.Get(secret)
		for file, content := range secret.Data {
			require.NoError(e.T, os.WriteFile(filepath.Join(certDir, file), content, 0o600))
		}
		flags = append(flags, "--webhook-cert-path="+certDir, "--webhook-bind-address="+address)
	}
	account, err := e.ControlPlane.ServiceAccountConfig(e.T.Context(), system.Namespace, pod.ServiceAccountName)
	require.NoError(e.T, err)
	startAs(e, account, filepath.Join(dir, "bin", name), flags...)

	system.UpdateStatus(deployment, func() {
		deployment.Status = appsv1.DeploymentStatus{ObservedGeneration: deployment.Generation, Replicas: 2, UpdatedReplicas: 2, ReadyReplicas: 2, AvailableReplicas: 2}
	})
	require.NoError(e.T, deploying.Wait())
}
