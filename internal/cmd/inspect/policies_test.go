package inspect_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/signalbox-dev/signalbox/internal/cmd/inspect"
)

const gatewayWithTwoRoutes = `
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge}
spec:
  gatewayClassName: signalbox
  listeners: [{name: first, port: 80, protocol: HTTP}, {name: second, port: 81, protocol: HTTP}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: admin, labels: {tier: admin}}
spec:
  parentRefs: [{name: edge, sectionName: first}]
  rules: [{backendRefs: [{name: admin, port: 80}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: shop}
spec:
  parentRefs: [{name: edge, sectionName: second}]
  rules: [{backendRefs: [{name: shop, port: 80}]}]
`

// refusedRoutes names the HTTPRoutes that are not served, and wants the reason for each.
func refusedRoutes(t *testing.T, manifests, reason string) string {
	t.Helper()
	result, _ := check(t, manifests)
	var names []string
	for i, object := range result.Objects {
		if object.Kind == "HTTPRoute" && object.Verdict != "served" {
			names = append(names, object.Name)
			assert.Contains(t, verdicts(result)[i], "refusal:"+reason)
		}
	}
	return strings.Join(names, ",")
}

func TestARouteWithAnotherProductsPolicyIsNotServed(t *testing.T) {
	const policy = "---\napiVersion: gateway.example.test/v1\nkind: SecurityPolicy\nmetadata: {name: sign-in}\nspec: %s\n"
	for spec, want := range map[string]string{
		"{targetRefs: [{group: gateway.networking.k8s.io, kind: HTTPRoute, name: admin}]}":   "admin",
		"{targetRef: {kind: HTTPRoute, name: shop, sectionName: a-rule}}":                    "shop",
		"{targetRefs: [{kind: Gateway, name: edge}]}":                                        "admin,shop",
		"{targetRefs: [{kind: Gateway, name: edge, sectionName: second}]}":                   "shop",
		"{targetRefs: [{kind: GatewayClass, name: signalbox}]}":                              "admin,shop",
		"{targetSelectors: [{kind: HTTPRoute, matchLabels: {tier: admin}}]}":                 "admin",
		`{targetRef: {group: "", kind: Service, name: admin}}`:                               "admin",
		"{targetRefs: [{kind: HTTPRoute, name: admin, namespace: other}]}":                   "",
		"{targetRefs: [{group: policy.example.test, kind: HTTPRoute, name: admin}]}":         "",
		"{targetRef: {apiVersion: apps/v1, kind: Deployment, name: admin}, targetRefs: 3.5}": "",
	} {
		assert.Equal(t, want, refusedRoutes(t, gatewayWithTwoRoutes+fmt.Sprintf(policy, spec), "UnknownPolicy"), spec)
	}

	output, _ := run(t, inspect.ExplainCommand(), gatewayWithTwoRoutes+fmt.Sprintf(policy, "{targetRef: {kind: HTTPRoute, name: admin}}"), "any.test", "-f", "-")
	assert.Contains(t, output, "warning  SecurityPolicy default/sign-in")
}

func TestARouteOfARefusedListenerIsNotServed(t *testing.T) {
	const second = "{name: second, port: 81, protocol: HTTP}"
	const secure = "{name: second, port: 81, protocol: HTTPS, tls: {certificateRefs: [%s]}}"
	for _, test := range []struct{ name, old, changed, want string }{
		{name: "a Gateway with parameters", old: "  listeners:", changed: "  infrastructure: {parametersRef: {group: a.test, kind: B, name: c}}\n  listeners:", want: "admin,shop"},
		{name: "a certificate without a grant", old: second, changed: fmt.Sprintf(secure, "{name: tls, namespace: other}"), want: "shop"},
		{name: "a certificate that is only absent from the files", old: second, changed: fmt.Sprintf(secure, "{name: tls}")},
		{name: "two listeners in conflict", old: second, changed: "{name: second, port: 80, protocol: HTTP}", want: "admin,shop"},
	} {
		assert.Equal(t, test.want, refusedRoutes(t, strings.Replace(gatewayWithTwoRoutes, test.old, test.changed, 1), "ListenerNotServed"), test.name)
	}

	const class = `---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: signalbox}
spec: {controllerName: signalbox.dev/gateway-controller, parametersRef: {group: a.test, kind: B, name: c}}`
	assert.Equal(t, "admin,shop", refusedRoutes(t, gatewayWithTwoRoutes+class, "ListenerNotServed"))
}
