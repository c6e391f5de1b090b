//go:build conformance

// Package managerpod runs bin/signalbox on the stand-in node.
package managerpod

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/internal/test/conformance/node"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
)

// Namespace is the Pods'. The caller creates it.
const Namespace = "signalbox-system"

// Labels are those of a component's Pods.
func Labels(component string) map[string]string {
	return map[string]string{"app.kubernetes.io/name": "signalbox", "app.kubernetes.io/component": component}
}

// Start runs one suite in a Pod of its own, under that suite's generated role.
func Start(t *testing.T, plane *controlplane.ControlPlane, machine *node.Node, suiteName, component string, flags ...string) {
	// The owners of hosts are stored in Leases, with or without an election.
	config, err := plane.SuiteConfig(t.Context(), suiteName, "leader-election")
	require.NoError(t, err)
	kubeconfig, err := plane.WriteKubeconfig(config)
	require.NoError(t, err)
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: suiteName, Labels: Labels(component)},
		// The API server is on loopback.
		Spec: corev1.PodSpec{HostNetwork: true, Containers: []corev1.Container{{Name: "manager", Image: "signalbox", Args: slices.Concat(
			[]string{"manager", "--suites=" + suiteName, "--kubeconfig=" + kubeconfig, "--runtime-namespace=" + Namespace}, flags,
		)}}},
	}
	require.NoError(t, plane.Client.Create(t.Context(), pod))
	t.Cleanup(func() {
		log, _ := machine.Log(client.ObjectKeyFromObject(pod), time.Time{})
		assert.NoError(t, os.WriteFile(controlplane.RepoPath("bin/conformance", suiteName+".log"), log, 0o600))
		for _, sign := range []string{"is forbidden: User", "panic", "Cannot write a status"} {
			assert.NotContains(t, string(log), sign, "the log of %s", suiteName)
		}
	})
}
