package manager

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const appConfig = `apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: appconfigmgr.cft.dev/v1alpha1
kind: AppEnvConfigTemplateV2
metadata: {name: app, namespace: shop}
spec:
  services:
  - {name: db, deploymentApp: db, allowedClients: [{name: web}]}
`

func TestRenderPrintsWhatASuiteWouldMake(t *testing.T) {
	run := func(args ...string) (string, error) {
		var output strings.Builder
		cmd := RenderCommand()
		cmd.SetArgs(args)
		cmd.SetIn(strings.NewReader(appConfig))
		cmd.SetOut(&output)
		cmd.SetErr(&output)
		err := cmd.ExecuteContext(t.Context())
		return output.String(), err
	}
	output, err := run("--suites=network-policy", "-f", "-")
	require.NoError(t, err)
	assert.Contains(t, output, "kind: NetworkPolicy")
	assert.Contains(t, output, "name: app-service--db")

	_, err = run("--suites=kong", "-f", "-")
	require.ErrorContains(t, err, "--suites")

	output, err = run("--help")
	require.NoError(t, err)
	assert.Contains(t, output, "--show-secrets")
}
