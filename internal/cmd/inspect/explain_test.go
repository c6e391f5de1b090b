package inspect_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/signalbox-dev/signalbox/internal/cmd/inspect"
)

func explain(t *testing.T, manifests string, args ...string) (string, int) {
	t.Helper()
	return run(t, inspect.ExplainCommand(), manifests, append(args, "-f", "-", "--ingress-class=nginx")...)
}

func TestExplainShowsWinnerLosersFiltersAndBackend(t *testing.T) {
	output, status := explain(t, shop(t)+`---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: web-1, namespace: shop, labels: {kubernetes.io/service-name: web}}
addressType: IPv4
ports: [{port: 8080}]
endpoints: [{addresses: [192.0.2.5]}]
`, "shop.example.com/api/a%2Fb?page=2", "-X", "post")
	assert.Equal(t, 0, status)
	assert.Equal(t, `POST http://shop.example.com/api/a%2Fb?page=2 at the public address
  route    Ingress shop/api spec.rules[0].http.paths[0]  <stdin>:31
           host shop.example.com, Regex /api(/|$)(.*)
  phase    post-read: forwarded-headers
  phase    access: response-headers, then body-limit, then require-https, then rewrite, then buffer-request
  backend  Service shop/web:80 over http
           asked for /a%2Fb?page=2 with Host shop.example.com
           endpoints: 192.0.2.5:8080
  lost     Ingress shop/storefront spec.rules[0].http.paths[0]  <stdin>:13
           host shop.example.com, Prefix /: it matches, but the winner comes first: its path is longer
`, output)
}

func TestExplainSaysWhyARequestIsNotServed(t *testing.T) {
	for url, want := range map[string]string{
		"https://admin.example.com/":         "503: metadata.annotations[nginx.ingress.kubernetes.io/configuration-snippet]",
		"http://other.example.com/":          "404: no route matches",
		"http://shop.example.com/a/%2e%2e/b": "400: ",
	} {
		output, status := explain(t, shop(t), url)
		assert.Equal(t, 1, status, url)
		assert.Contains(t, output, want)
	}
	for _, args := range [][]string{{}, {"ftp://shop.example.com"}, {"shop.example.com", "-H", "no colon"}, {"shop.example.com", "-X", "A B"}} {
		_, status := explain(t, shop(t), args...)
		assert.Equal(t, 2, status, args)
	}
}

func TestExplainFollowsCanariesAndKeepsSecrets(t *testing.T) {
	manifests := ingress("a", "x", "x.test", "    nginx.ingress.kubernetes.io/auth-type: basic\n    nginx.ingress.kubernetes.io/auth-secret: users") +
		strings.Replace(ingress("a", "x", "x.test", "    nginx.ingress.kubernetes.io/canary: 'true'\n    nginx.ingress.kubernetes.io/canary-weight: '5'\n"+
			"    nginx.ingress.kubernetes.io/canary-by-header: Canary"), "name: x", "name: next", 1) +
		"apiVersion: v1\nkind: Secret\nmetadata: {name: users, namespace: a}\nstringData: {auth: 'ann:{PLAIN}hunter2'}"
	output, _ := explain(t, manifests, "x.test/x")
	assert.Contains(t, output, "gets 5% of such requests")
	assert.Contains(t, output, "basic-auth")
	output, _ = explain(t, manifests, "x.test/x", "-H", "canary: always", "-o", "json", "-X", http.MethodPut)
	assert.Contains(t, output, `"share": 1,`)
	assert.NotContains(t, output, "hunter2")
}

func TestExplainShowsAPluginsRewriteButNoSecret(t *testing.T) {
	const plugin = "apiVersion: configuration.konghq.com/v1\nkind: KongPlugin\nmetadata: {name: edit, namespace: a}\nplugin: request-transformer\n"
	route := ingress("a", "x", "x.test", "    konghq.com/plugins: edit")
	output, _ := explain(t, route+plugin+"config: {replace: {uri: /v2/$(query_params.id), headers: ['Host:inner.test']}, add: {querystring: ['via:edge']}}", "x.test/x?id=7")
	assert.Contains(t, output, "asked for /v2/7?id=7&via=edge with Host inner.test")

	output, _ = explain(t, route+plugin+"configFrom: {secretKeyRef: {name: edit, key: config}}\n---\n"+
		"apiVersion: v1\nkind: Secret\nmetadata: {name: edit, namespace: a}\nstringData: {config: '{add: {querystring: [\"token:hunter2\"]}}'}", "x.test/x")
	assert.Contains(t, output, "asked for (set from a Secret) with Host x.test")
	assert.NotContains(t, output, "hunter2")
}

func TestGatewayKindsAreCheckedAndExplained(t *testing.T) {
	const manifests = `apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: ours}
spec: {controllerName: signalbox.dev/gateway-controller}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge}
spec:
  gatewayClassName: ours
  listeners:
    - {name: any, protocol: HTTP, port: 80}
    - {name: shop, protocol: HTTP, port: 80, hostname: "*.shop.test"}
---
apiVersion: gateway.networking.k8s.io/v1beta1
kind: HTTPRoute
metadata: {name: cart}
spec:
  parentRefs: [{name: edge, sectionName: shop}]
  rules:
    - matches: [{path: {value: /cart}}]
      filters: [{type: URLRewrite, urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: /v2}}}]
      backendRefs: [{name: cart, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: foreign}
spec:
  parentRefs: [{name: edge, sectionName: any}]
  rules: [{backendRefs: [{name: cart, namespace: other, port: 80}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: elsewhere}
spec: {parentRefs: [{name: theirs}]}
`
	result, status := check(t, manifests)
	assert.Equal(t, 1, status)
	got := map[string]string{}
	for _, object := range result.Objects {
		got[object.Name] = object.Verdict
	}
	assert.Equal(t, map[string]string{"ours": "served", "edge": "served", "cart": "served", "foreign": "refused", "elsewhere": "ignored"}, got, verdicts(result))

	output, status := explain(t, manifests, "a.b.shop.test/cart/7")
	assert.Equal(t, 0, status)
	assert.Contains(t, output, "at listener gateway/default/edge/shop\n  route    HTTPRoute default/cart")
	assert.Contains(t, output, "asked for /v2/7 with")
	assert.NotContains(t, output, "foreign", "a wider listener never sees the request")
}
