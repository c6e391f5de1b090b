package example_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/servers"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

func testMounted(t *testing.T, dir string) {
	e, generated := cluster(t, dir, "dns.example.com", "aliases")
	kubeconfig, err := e.ControlPlane.WriteKubeconfig(e.Credentials(generated, controlplane.Role{Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{"dns.example.com"}, Resources: []string{"aliases"}, Verbs: []string{"list", "watch", "patch"}},
		{APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, Verbs: []string{"create", "get", "update"}},
	}}))
	require.NoError(t, err)
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "example"}, Spec: coordinationv1.LeaseSpec{
		HolderIdentity: new("another-replica"), LeaseDurationSeconds: new(int32(3600)),
	}}
	e.Create(lease)
	alias := e.Apply(read(t, filepath.Join(dir, "sample.yaml")))[0]

	probes, metrics := traffic.Client{HTTP: servers.FreeAddress(t)}, traffic.Client{HTTP: servers.FreeAddress(t)}
	operator := exec.CommandContext(t.Context(), filepath.Join(dir, "bin/mounted"), "--kubeconfig="+kubeconfig,
		"--lease-namespace="+e.Namespace, "--health-probe-bind-address="+probes.HTTP, "--metrics-bind-address="+metrics.HTTP)
	operator.Stderr = t.Output()
	require.NoError(t, operator.Start())
	awaitBody(e, probes, "/readyz?verbose", "[+]example ok")
	awaitBody(e, metrics, "/metrics", `signalbox_leader{operator="example"} 0`)

	db := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: "db"}}
	e.Consistently("no write while another replica leads", time.Second, func() error {
		return harness.Want(e.Client.Get(t.Context(), client.ObjectKeyFromObject(db), db) != nil && len(e.Warnings(alias)) == 0, "it wrote")
	})

	e.Delete(lease)
	e.AwaitObject(db, func() error { return nil })
	e.AwaitWarning(alias, "InvalidName")
	e.AwaitObject(alias, func() error {
		return harness.Want(alias.GetAnnotations()["dns.example.com/domain"] == "example.test", "the hand-written controller has not run")
	})
	awaitBody(e, metrics, "/metrics", `workqueue_adds_total{controller="aliases-alias-derive"`)

	served, err := e.ControlPlane.Kubectl(t.Context(), "get", "--raw", "/metrics")
	require.NoError(t, err)
	assert.Regexp(t, `(?m)^apiserver_longrunning_requests\{.*resource="aliases".*verb="WATCH".*\} 1$`, served, "both controllers are on one watch")

	require.NoError(t, operator.Process.Signal(syscall.SIGTERM))
	require.NoError(t, operator.Wait())
}

func awaitBody(e *harness.Env, server traffic.Client, path, text string) {
	e.T.Helper()
	e.Await(path+" to say "+text, func() error {
		response, err := server.Do(e.T.Context(), "http://operator"+path)
		if err != nil {
			return err
		}
		return harness.Want(strings.Contains(response.Body, text), "it says %.500s", response.Body)
	})
}
