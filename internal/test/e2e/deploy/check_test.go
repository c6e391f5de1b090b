package deploy

import (
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/signalbox-dev/signalbox/internal/cmd/inspect"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
)

var securityPolicies = schema.GroupKind{Group: "gateway.example.test", Kind: "SecurityPolicy"}

const securityPolicyKind = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: securitypolicies.gateway.example.test}
spec:
  group: gateway.example.test
  scope: Namespaced
  names: {kind: SecurityPolicy, plural: securitypolicies}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, properties: {targetRef: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`

// checkBothInstallations takes the cluster of TestTwoReleasesMindTheirOwn.
func checkBothInstallations(e *harness.Env) {
	t := e.T
	output, code := runCommand(e, inspect.CheckCommand())
	assert.Zero(t, code, output)
	assert.Regexp(t, `served +Ingress \S+/public +Deployment signalbox-system/signalbox\n`, output)
	assert.Regexp(t, `served +Ingress \S+/private +Deployment inside/signalbox\n`, output)
	assert.Regexp(t, `served +Gateway \S+/private `, output)

	context, err := e.ControlPlane.Kubectl(t.Context(), "config", "current-context")
	require.NoError(t, err)
	output, _ = runCommand(e, inspect.CheckCommand(), "-o", "html")
	assert.Contains(t, output, "For the cluster "+strings.TrimSpace(context)+", on ")

	output, _ = runCommand(e, inspect.CheckCommand(), "-n", "inside")
	assert.Regexp(t, `ignored +Ingress \S+/public`, output)

	output, code = runCommand(e, inspect.ExplainCommand(), "http://private.test:8/")
	assert.Zero(t, code, output)
	assert.Regexp(t, `flags +Deployment inside/signalbox\n +route +Ingress \S+/private`, output)
	assert.NotContains(t, output, "signalbox-system")

	output, _ = status(e, "-n", "inside")
	assert.Regexp(t, `Deployment inside/signalbox .*\n.*\n  leader `, output)

	e.Apply(securityPolicyKind)
	e.Await("the kind", func() error {
		_, err := e.Client.RESTMapper().RESTMapping(securityPolicies)
		return err
	})
	e.Apply(`
apiVersion: gateway.example.test/v1
kind: SecurityPolicy
metadata: {name: sign-in}
spec: {targetRef: {kind: HTTPRoute, name: web}}`)
	output, code = runCommand(e, inspect.CheckCommand())
	assert.Equal(t, 1, code, output)
	assert.Regexp(t, `refused +HTTPRoute \S+/web .*\n.*SecurityPolicy`, output)
}
