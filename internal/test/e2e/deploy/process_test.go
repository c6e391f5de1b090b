package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
)

// checkProcess runs the real binary, from its kubeconfig to SIGTERM. It would dial
// pod addresses for real, so it is given no endpoint and sent no request.
func checkProcess(e *harness.Env, in *installation) {
	t, dir := e.T, e.T.TempDir()
	binary := filepath.Join(dir, "signalbox")
	out, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", binary, controlplane.RepoPath("internal/cmd/signalbox")).CombinedOutput()
	require.NoError(t, err, string(out))
	kubeconfig, err := e.ControlPlane.WriteKubeconfig(in.credentials)
	require.NoError(t, err)
	log, err := os.Create(filepath.Join(dir, "log"))
	require.NoError(t, err)
	defer log.Close()

	process := exec.CommandContext(t.Context(), binary, append([]string{"manager"}, in.localFlags()...)...)
	process.Env, process.Stderr = []string{"SIGNALBOX_KUBECONFIG=" + kubeconfig}, log
	require.NoError(t, process.Start())
	ingress := harness.Ingress("process", "process.test", "/", "absent")
	e.Create(ingress)
	e.AwaitAddresses(ingress, loadBalancerAddress)
	lease := &coordinationv1.Lease{ObjectMeta: signalbox}
	e.Get(lease)
	require.NotEmpty(t, *lease.Spec.HolderIdentity)

	require.NoError(t, process.Process.Signal(syscall.SIGTERM))
	require.NoError(t, process.Wait())

	e.Get(lease)
	assert.Empty(t, *lease.Spec.HolderIdentity)
	e.Get(ingress)
	assert.Equal(t, []string{loadBalancerAddress}, harness.Addresses(ingress))
	text, err := os.ReadFile(log.Name())
	require.NoError(t, err)
	assert.NotRegexp(t, "(?i)forbidden", string(text))
}
