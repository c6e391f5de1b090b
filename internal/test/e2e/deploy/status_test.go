package deploy

import (
	"bytes"
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/internal/cmd/inspect"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
)

func status(e *harness.Env, args ...string) (output string, code int) {
	e.T.Helper()
	return runCommand(e, inspect.StatusCommand(), args...)
}

func runCommand(e *harness.Env, cmd *cobra.Command, args ...string) (output string, code int) {
	e.T.Helper()
	var out bytes.Buffer
	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	cmd.SetOut(&out)
	cmd.SetArgs(append(args, "--kubeconfig="+e.ControlPlane.Kubeconfig))
	err := cmd.ExecuteContext(e.T.Context())
	if err == nil {
		return out.String(), 0
	}
	var coder interface{ ExitCode() int }
	require.True(e.T, errors.As(err, &coder), "%v", err)
	return out.String() + err.Error(), coder.ExitCode()
}

// checkStatus takes an installation that runs, serves the class nginx, and has the Ingresses limited and broken.
func checkStatus(e *harness.Env, in *installation) {
	t := e.T
	output, _ := status(e)
	assert.Contains(t, output, "no replica is ready")

	e.UpdateStatus(in.deployment, func() { in.deployment.Status.Replicas, in.deployment.Status.ReadyReplicas = 1, 1 })
	e.Create(&corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: "remote"}, InvolvedObject: corev1.ObjectReference{Kind: "Group", Namespace: e.Namespace, Name: "team"},
		Type: corev1.EventTypeWarning, Reason: "ProvisioningFailed", Source: corev1.EventSource{Component: "signalbox"}, LastTimestamp: metav1.Now(),
	})
	output, code := status(e)
	assert.Equal(t, 1, code, output)
	assert.Regexp(t, `Deployment signalbox-system/signalbox  1/1 ready .*\n  suites  ingress\n  leader  \S+\n  address `+loadBalancerAddress+`\n[^ ]`, output)
	assert.Regexp(t, `served +Ingress `+e.Namespace+`/limited\n`, output)
	assert.Regexp(t, `Ingress `+e.Namespace+`/broken\n.*\n.*Service `+e.Namespace+`/absent`, output)
	assert.Equal(t, 1, strings.Count(output, "/broken"), "its Event says nothing new")
	assert.Contains(t, output, "Group "+e.Namespace+"/team ProvisioningFailed")
	assert.NotContains(t, output, "HTTPRoute", "that suite does not run")

	output, code = status(e, "-n", "default")
	assert.Equal(t, 2, code)
	assert.Contains(t, output, "no Deployment or DaemonSet")
}
