package derive_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/testrows/toy"
	toys "github.com/signalbox-dev/signalbox/internal/test/testrows/zz_generated"
	"github.com/signalbox-dev/signalbox/pkg/operator"
	"github.com/signalbox-dev/signalbox/pkg/suite"
)

func TestRenderShowsWhatWouldBeRemovedAndNoSecret(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	const parent = `{apiVersion: networking.k8s.io/v1, kind: Ingress, spec: {rules: [{host: db.test}]},
  metadata: {name: db, annotations: {account: db, token: "yes", job: first, untyped: vault}}}`
	render := func(manifests string, flags ...string) string {
		var output strings.Builder
		o := operator.Operator{Suites: toys.Suites, AddToScheme: toys.AddToScheme, Provide: func(rt *suite.Runtime) error {
			suite.Provide(rt, &toy.Backend{})
			return nil
		}}
		flags = append(flags, "--suites=store", "-f", "-", "--namespace="+e.Namespace, "--watch-namespace="+e.Namespace, "--kubeconfig="+e.ControlPlane.Kubeconfig)
		_, err := o.Render(t.Context(), flags, strings.NewReader(manifests), &output, &output)
		require.NoError(t, err)
		return output.String()
	}
	offline := render(parent)
	for _, want := range []string{"kind: SecretProviderClass", "provider: vault", "password: (hidden)", "reason: PasswordMade\ntype: Normal"} {
		assert.Contains(t, offline, want)
	}
	assert.NotContains(t, render(parent, "--show-secrets"), "(hidden)")

	stored := e.Apply(parent)[0]
	runToy(e, "store")
	awaitOwner(e, &corev1.ServiceAccount{ObjectMeta: named("db")}, stored)
	e.Await("no difference", func() error {
		diff := render(parent, "--diff")
		return harness.Want(diff == "", "it is\n%s", diff)
	})

	diff := render(strings.NewReplacer(`"yes"`, `""`, "first", `""`, "vault", "azure").Replace(parent), "--diff")
	for _, want := range []string{"\n-automountServiceAccountToken: true\n", "\n-kind: Job\n", "\n+  provider: azure\n"} {
		assert.Contains(t, diff, want)
	}
	assert.NotContains(t, diff, "rendered: Secret ")
}
