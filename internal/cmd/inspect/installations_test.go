package inspect_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/cmd/inspect"
)

// nginxRelease is a release of ingress-nginx's chart, with one Ingress.
func nginxRelease(class, config string, withWorkload bool) string {
	text := fmt.Sprintf(`---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: %[1]s, labels: {app.kubernetes.io/instance: %[1]s}}
spec: {controller: example.test/%[1]s}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: %[1]s-ingress-nginx-controller, namespace: edge, labels: {app.kubernetes.io/instance: %[1]s}}
data: %[2]s
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: %[1]s-shop, namespace: %[1]s}
spec:
  ingressClassName: %[1]s
  rules: [{host: shop.test, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: %[1]s}
spec: {ports: [{port: 80}]}
`, class, config)
	if withWorkload {
		text += fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s, namespace: edge}
spec:
  template:
    spec:
      containers:
        - args: [/nginx-ingress-controller, --controller-class=example.test/%[1]s, "--configmap=$(POD_NAMESPACE)/%[1]s-ingress-nginx-controller"]
`, class)
	}
	return text
}

func checkWith(t *testing.T, manifests string, args ...string) (result inspect.Report, status int) {
	t.Helper()
	output, status := run(t, inspect.CheckCommand(), manifests, append(args, "-f", "-", "-o", "json")...)
	require.NoError(t, json.Unmarshal([]byte(output), &result), output)
	return result, status
}

func TestTwoControllersAreCheckedEachWithItsConfigMap(t *testing.T) {
	for _, withWorkloads := range []bool{true, false} {
		input := nginxRelease("outer", "{block-user-agents: crawler}", withWorkloads) + nginxRelease("inner", "{whitelist-source-range: 10.0.0.0/8}", withWorkloads)

		result, status := checkWith(t, input, "--ingress-class=outer,inner")
		assert.Zero(t, status)
		assert.ElementsMatch(t, []string{
			"outer-ingress-nginx-controller served", "outer-shop served", "inner-ingress-nginx-controller served", "inner-shop served",
		}, verdicts(result))
		require.Len(t, result.Installations, 2)
		assert.Contains(t, result.Installations[1].Flags, "--configmap=edge/inner-ingress-nginx-controller")

		result, status = checkWith(t, input, "--ingress-class=inner", "--controller-class=example.test/inner", "--configmap=edge/inner-ingress-nginx-controller")
		assert.Zero(t, status)
		assert.Equal(t, []string{"outer-shop ignored note:OtherClass", "inner-ingress-nginx-controller served", "inner-shop served"}, verdicts(result))

		// One installation for both classes would lose a controller's guards.
		result, status = checkWith(t, input, "--ingress-class=outer,inner", "--configmap=edge/outer-ingress-nginx-controller")
		assert.Equal(t, 1, status)
		assert.Contains(t, verdicts(result), "inner-ingress-nginx-controller refused refusal:ConfigMapNotRead")

		output, status := run(t, inspect.ExplainCommand(), input, "shop.test", "-f", "-", "--ingress-class=outer,inner")
		assert.Zero(t, status)
		assert.Regexp(t, `(?s)in place of edge/outer.*Ingress outer/outer-shop.*in place of edge/inner.*Ingress inner/inner-shop`, output)
	}
}

func TestAConfigMapOfHeadersIsFoundWithoutTheFlag(t *testing.T) {
	result, _ := check(t, `
apiVersion: v1
kind: ConfigMap
metadata: {name: edge-ingress-nginx-controller, namespace: edge}
data: {add-headers: edge/headers}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: headers, namespace: edge}
data: {X-Frame-Options: DENY}`)
	assert.Equal(t, []string{"edge-ingress-nginx-controller different warning:ConfigMapNotRead"}, verdicts(result))
}

func TestACopiedConfigMapLosesNothing(t *testing.T) {
	const input = `
apiVersion: v1
kind: ConfigMap
metadata: {name: ingress-nginx-controller, namespace: ingress-nginx}
data: {whitelist-source-range: 10.0.0.0/8}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: signalbox-config, namespace: signalbox-system}
data: {whitelist-source-range: %s}`
	_, status := check(t, fmt.Sprintf(input, "10.0.0.0/8"), "--configmap=signalbox-system/signalbox-config")
	assert.Zero(t, status)
	result, _ := check(t, fmt.Sprintf(input, "0.0.0.0/0"), "--configmap=signalbox-system/signalbox-config")
	assert.Contains(t, verdicts(result), "ingress-nginx-controller refused refusal:ConfigMapNotRead")
}
