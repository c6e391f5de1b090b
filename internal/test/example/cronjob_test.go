package example_test

import (
	"crypto/tls"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/signalbox-dev/signalbox/internal/test/certs"
	"github.com/signalbox-dev/signalbox/internal/test/controlplane"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/servers"
)

func TestCronJob(t *testing.T) {
	dir := build(t, "cronjob")
	t.Run("passes its own tests", func(t *testing.T) {
		assert.Regexp(t, `(?m)^ok\s+example.com/cronjobs/internal/cronjob`, run(t, dir, "go", "test", "-vet=off", "./internal/cronjob"))
	})

	e, role := cluster(t, dir, "batch.example.com", "cronjobs")
	program, sample := filepath.Join(dir, "bin/cronjobs"), read(t, filepath.Join(dir, "sample.yaml"))
	ca, certDir, address := certs.NewCA("webhooks"), t.TempDir(), servers.FreeAddress(t)
	t.Run("needs a certificate", func(t *testing.T) {
		kubeconfig, err := e.ControlPlane.WriteKubeconfig(e.Credentials(role))
		require.NoError(t, err)
		output, err := exec.CommandContext(t.Context(), program, "--kubeconfig="+kubeconfig, "--webhook-cert-path="+certDir).CombinedOutput()
		require.Error(t, err)
		assert.Contains(t, string(output), "the webhooks have no certificate")
	})

	first := issue(t, ca, certDir)
	start(e, role, program, "--webhook-cert-path="+certDir, "--webhook-bind-address="+address)
	t.Run("serves its webhook once ready, and reloads the certificate", func(t *testing.T) {
		require.NoError(t, presents(address, ca, first))
		second := issue(t, ca, certDir)
		e.For(t).Await("the new certificate", func() error { return presents(address, ca, second) })
	})
	t.Run("denies a bad schedule", func(t *testing.T) {
		e := e.For(t)
		var configuration admissionv1.ValidatingWebhookConfiguration
		require.NoError(t, yaml.Unmarshal([]byte(read(t, filepath.Join(dir, "config/webhook/cronjobs/validating.yaml"))), &configuration))
		hook := &configuration.Webhooks[0].ClientConfig
		hook.URL, hook.Service, hook.CABundle = new("https://"+address+*hook.Service.Path), nil, ca.CertPEM
		require.NoError(t, e.Client.Create(t.Context(), &configuration))
		bad, err := controlplane.Decode([]byte(strings.Replace(sample, "*/1", "61", 1)))
		require.NoError(t, err)
		bad[0].SetNamespace(e.Namespace)
		e.Await("a denial", func() error {
			err := e.Client.Create(t.Context(), bad[0].DeepCopy(), client.DryRunAll)
			return harness.Want(err != nil && strings.Contains(err.Error(), "denied the request: spec.schedule"), "the answer is %v", err)
		})
	})
	t.Run("starts Jobs on time", func(t *testing.T) { testSchedule(e.For(t), sample) })
}

// testSchedule changes nothing between Jobs, so only the timed requeue can start the next.
func testSchedule(e *harness.Env, sample string) {
	cronJob := e.Apply(strings.NewReplacer("*/1 *", "*/2 * *", "Forbid", "Replace").Replace(sample))[0]
	seen := map[string]bool{}
	e.Await("a third Job to replace the second", func() error {
		var jobs batchv1.JobList
		if err := e.Client.List(e.T.Context(), &jobs, client.InNamespace(e.Namespace)); err != nil {
			return err
		}
		for _, job := range jobs.Items {
			seen[job.Name] = true
		}
		return harness.Want(len(seen) >= 3 && len(jobs.Items) == 1, "there are %d, of %v", len(jobs.Items), seen)
	})
	e.AwaitObject(cronJob, func() error {
		active, _, _ := unstructured.NestedStringSlice(cronJob.Object, "status", "active")
		last, _, _ := unstructured.NestedString(cronJob.Object, "status", "lastScheduleTime")
		return harness.Want(len(active) == 1 && last != "", "its status is %v", cronJob.Object["status"])
	})
	assert.Empty(e.T, e.Warnings(cronJob))
}

func issue(t *testing.T, ca *certs.Certificate, dir string) *certs.Certificate {
	t.Helper()
	issued := ca.Issue("127.0.0.1")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "tls.key"), issued.KeyPEM, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "tls.crt"), issued.CertPEM, 0o600))
	return issued
}

func presents(address string, ca, want *certs.Certificate) error {
	conn, err := tls.Dial("tcp", address, &tls.Config{RootCAs: ca.Pool()})
	if err != nil {
		return err
	}
	defer conn.Close()
	return harness.Want(conn.ConnectionState().PeerCertificates[0].Equal(want.X509), "it presents another certificate")
}
