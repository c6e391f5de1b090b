package gateway_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/test/certs"
)

func TestDefaultsApplyToFiles(t *testing.T) {
	c := newGateway(t, plainListener)
	c.put("HTTPRoute", "app", rules(to("a")))
	route := c.route("//any.test/some/path")
	require.NotNil(t, route)
	assert.Equal(t, routing.Scope("gateway/apps/edge/http"), route.Scope)
	assert.Equal(t, []routing.Backend{{Service: routing.ServicePort{Namespace: "apps", Name: "a", Port: 80}, Weight: 1}}, route.Backends)
	assert.Empty(t, append(c.faults("Gateway", "edge"), c.faults("HTTPRoute", "app")...))

	c.put("HTTPRoute", "app", `spec: {parentRefs: [{name: edge}]}`)
	assert.Equal(t, "500", c.answer("//any.test/"), "the default rule has no backend")

	c.put("GatewayClass", "/signalbox", `spec: {controllerName: example.test/other}`)
	assert.Nil(t, c.listener(80, "any.test"))
}

func TestMatches(t *testing.T) {
	c := newGateway(t, plainListener)
	c.put("HTTPRoute", "app", rules(
		`matches: [{path: {value: "/caf%C3%A9"}}, {path: {type: RegularExpression, value: "/v[0-9]+"}}], `+to("a"),
		`matches: [{headers: [{name: x-tier, type: RegularExpression, value: "gold|silver"}, {name: X-TIER, value: ignored}]}], `+to("b"),
		`matches: [{queryParams: [{name: page, type: RegularExpression, value: "[0-9]+"}]}], `+to("c")))
	for target, want := range map[string]string{"/caf%C3%A9/menu": "a", "/v12": "a", "/v12/more": "404", "/?page=3": "c", "/?page=3x": "404"} {
		assert.Equal(t, want, c.answer("//app.test"+target), target)
	}
	assert.Equal(t, "b", c.answer("//app.test/", "X-Tier", "gold"))
	assert.Equal(t, "404", c.answer("//app.test/", "X-Tier", "golden"))
}

func TestGRPCMatches(t *testing.T) {
	c := newGateway(t, plainListener)
	c.put("GRPCRoute", "app", rules(
		`matches: [{method: {method: AVeryLongMethodName}}], `+to("a"),
		`matches: [{method: {service: s.S}}], `+to("b"),
		`matches: [{method: {type: RegularExpression, service: "^shop\\..*$", method: "Get|List"}}], `+to("c"),
		`matches: [{method: {service: gone.S}}], `+to("absent"),
		`matches: [{method: {service: none.S}}]`))
	for path, want := range map[string]string{
		"/x.Y/AVeryLongMethodName": "a", "/s.S/AVeryLongMethodName": "b", "/s.SS/Get": "404",
		"/shop.Stock/List": "c", "/shop.Stock/ListAll": "404", "/gone.S/Get": "503", "/none.S/Get": "404",
	} {
		assert.Equal(t, want, c.answer("//app.test"+path), path)
	}
	assert.Equal(t, routing.HTTP2, c.route("//app.test/s.S/Get").Backends[0].Protocol)
}

func TestAHostnameBelongsToOneKindOfRoute(t *testing.T) {
	c := newGateway(t, plainListener+`, {name: other, port: 81, protocol: HTTP}`)
	put := func(kind, name, section, hosts, rule string) {
		c.put(kind, name, `spec: {parentRefs: [{name: edge, sectionName: `+section+`}], hostnames: [`+hosts+`], rules: [{`+rule+`}]}`)
	}
	const call = `matches: [{method: {service: s.S}}], `
	put("GRPCRoute", "elsewhere", "other", "app.test", call+to("b"))
	put("HTTPRoute", "old", "http", "app.test", to("a"))
	put("GRPCRoute", "calls", "http", "calls.test, app.test", call+to("b"))
	put("HTTPRoute", "young", "http", "app.test", `matches: [{path: {value: /young}}], `+to("c"))
	put("HTTPRoute", "late", "http", "calls.test", to("c"))
	put("HTTPRoute", "wide", "http", `"*.test"`, `matches: [{path: {value: /wide}}], `+to("c"))

	for target, want := range map[string]string{
		"app.test/s.S/Get": "a", "app.test/young": "c", "calls.test/s.S/Get": "b", "calls.test/": "404", "calls.test/wide": "c",
	} {
		assert.Equal(t, want, c.answer("//"+target), target)
	}
	assert.Equal(t, []string{"HostnameConflict spec.hostnames[1]"}, c.faults("GRPCRoute", "calls"))
	assert.Equal(t, []string{"HostnameConflict spec.hostnames[0]"}, c.faults("HTTPRoute", "late"))
	assert.Empty(t, slices.Concat(c.faults("GRPCRoute", "elsewhere"), c.faults("HTTPRoute", "old"), c.faults("HTTPRoute", "young"), c.faults("HTTPRoute", "wide")))

	put("HTTPRoute", "old", "http", "moved.test", to("a"))
	assert.Equal(t, []string{"b", "404"}, []string{c.answer("//app.test/s.S/Get"), c.answer("//app.test/young")})
	assert.Empty(t, c.faults("GRPCRoute", "calls"))
}

func TestBrokenRuleKeepsItsClaimAndHurtsNoOther(t *testing.T) {
	const rule = "spec.rules[1]"
	for name, test := range map[string]struct{ body, answer, fault string }{
		"absent Service":  {to("absent"), "500", "ServiceNotFound " + rule + ".backendRefs[0]"},
		"no port":         {`backendRefs: [{name: b}]`, "500", "BackendNotFound " + rule + ".backendRefs[0]"},
		"other kind":      {`backendRefs: [{name: b, kind: Pod, port: 80}]`, "500", "InvalidKind " + rule + ".backendRefs[0]"},
		"no grant":        {`backendRefs: [{name: absent, namespace: far, port: 80}]`, "500", "RefNotPermitted " + rule + ".backendRefs[0]"},
		"unknown filter":  {`filters: [{type: Teleport}], ` + to("b"), "500", "UnsupportedValue " + rule + ".filters[0]"},
		"empty filter":    {`filters: [{type: CORS}], ` + to("b"), "500", "UnsupportedValue " + rule + ".filters[0]"},
		"other extension": {`filters: [{type: ExtensionRef, extensionRef: {group: x.test, kind: Auth, name: a}}], ` + to("b"), "500", "InvalidKind " + rule + ".filters[0].extensionRef"},
		"external auth":   {`filters: [{type: ExternalAuth, externalAuth: {protocol: HTTP, backendRef: {name: absent, port: 80}}}], ` + to("b"), "503", "ServiceNotFound " + rule + ".filters[0].externalAuth.backendRef"},
		"both filters":    {`filters: [{type: RequestRedirect, requestRedirect: {}}, {type: URLRewrite, urlRewrite: {}}]`, "500", "IncompatibleFilters " + rule + ".filters"},
		"bad duration":    {`timeouts: {request: 1.5s}, ` + to("b"), "500", "UnsupportedValue " + rule + ".timeouts.request"},
		"absent mirror": {`filters: [{type: RequestMirror, requestMirror: {backendRef: {name: absent, port: 80}}}], ` + to("b"), "b",
			"ServiceNotFound " + rule + ".filters[0].requestMirror.backendRef"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newGateway(t, plainListener)
			c.put("HTTPRoute", "app", rules(to("a"), `matches: [{path: {value: /admin}}], `+test.body))
			assert.Equal(t, []string{test.answer, "a"}, []string{c.answer("//app.test/admin"), c.answer("//app.test/")})
			assert.Equal(t, []string{test.fault}, c.faults("HTTPRoute", "app"))
		})
	}
}

func TestInvalidExpressionDropsOnlyItsMatch(t *testing.T) {
	c := newGateway(t, plainListener)
	c.put("HTTPRoute", "app", rules(`matches: [{path: {type: RegularExpression, value: "/docs(v1"}}, {path: {value: /ok}}], `+to("a")))
	assert.Equal(t, "a", c.answer("//app.test/ok"))
	assert.Equal(t, []string{"UnsupportedValue spec.rules[0].matches[0].path"}, c.faults("HTTPRoute", "app"))
}

func TestLongTimeoutLiftsTheLimitOnSilence(t *testing.T) {
	c := newGateway(t, plainListener)
	c.put("HTTPRoute", "app", rules(`timeouts: {request: 10m}, `+to("a")))
	assert.Equal(t, routing.Timeouts{Request: 10 * time.Minute, Read: routing.NoTimeout}, c.route("//app.test/").Policy.Timeouts)
}

func TestCORSOrigins(t *testing.T) {
	c := newGateway(t, plainListener)
	c.put("HTTPRoute", "app", rules(`filters: [{type: CORS, cors: {allowOrigins: ["https://*.shop.test:443"]}}], `+to("a")))
	pattern := c.route("//app.test/").Policy.Filters[0].(*filterspec.CORS).Origins[0]
	for origin, want := range map[string]bool{
		"https://a.b.shop.test": true, "https://a.shop.test:443": true,
		"https://shop.test": false, "https://a.shop.test:8443": false, "http://a.shop.test": false, "https://a.shop.test.other.test": false, "https://a.shopxtest": false,
	} {
		assert.Equal(t, want, pattern.MatchString(origin), origin)
	}
}

func TestBackendTLSFailsClosed(t *testing.T) {
	c := newGateway(t, plainListener)
	c.put("HTTPRoute", "app", rules(to("a")))
	policy := func(name, section, host string) {
		c.put("BackendTLSPolicy", name, `spec: {targetRefs: [{group: "", kind: Service, name: a`+section+`}],
  validation: {hostname: `+host+`, caCertificateRefs: [{group: "", kind: ConfigMap, name: ca}]}}`)
	}
	policy("whole", "", "whole.test")
	assert.Equal(t, "503", c.answer("//app.test/"))
	assert.Equal(t, []string{"ConfigMapNotFound spec.validation.caCertificateRefs[0]"}, c.faults("BackendTLSPolicy", "whole"))

	c.put("ConfigMap", "ca", fmt.Sprintf("data: {ca.crt: %q}", certs.NewCA("test").CertPEM))
	policy("port", ", sectionName: web", "port.test")
	policy("late", ", sectionName: web", "late.test")
	tls := c.route("//app.test/").Backends[0].TLS
	assert.Equal(t, []any{"port.test", true}, []any{tls.ServerName, tls.Verify})
	assert.Equal(t, []string{"Conflicted spec.targetRefs[0]"}, c.faults("BackendTLSPolicy", "late"))

	c.put("Gateway", "edge", `spec: {gatewayClassName: signalbox, tls: {backend: {clientCertificateRef: {name: absent}}}, listeners: [`+plainListener+`]}`)
	assert.Equal(t, "503", c.answer("//app.test/"))
}

func TestStreams(t *testing.T) {
	c := newGateway(t, `{name: tls, port: 443, protocol: TLS, hostname: "*.test", tls: {mode: Passthrough}}, {name: tcp, port: 53, protocol: TCP}, {name: udp, port: 53, protocol: UDP}`)
	c.put("BackendTLSPolicy", "a", `spec: {targetRefs: [{group: "", kind: Service, name: a}], validation: {hostname: a.test, wellKnownCACertificates: System}}`)
	c.put("TLSRoute", "app", `spec: {parentRefs: [{name: edge}], hostnames: [app.test, app.example], rules: [{`+to("a")+`}]}`)
	c.put("TCPRoute", "app", rules(to("b")))
	c.put("UDPRoute", "app", rules(`backendRefs: [{name: c, port: 53}]`))
	_, table := c.Proxy()
	var streams []string
	for entry := range table.AllStreams() {
		b := entry.Spec.Backends[0]
		streams = append(streams, fmt.Sprintf("%s %q %s udp=%t tls=%t", entry.Spec.Scope, entry.Spec.Host, b.Service, b.Service.UDP, b.TLS != nil))
	}
	assert.ElementsMatch(t, []string{
		`gateway/apps/edge/tls "app.test" apps/a:80 udp=false tls=false`,
		`gateway/apps/edge/tcp "" apps/b:80 udp=false tls=false`,
		`gateway/apps/edge/udp "" apps/c:53 udp=true tls=false`,
	}, streams)
}

func TestPluginsRunWhereTheFirstIsWritten(t *testing.T) {
	const (
		cors   = `{type: CORS, cors: {allowOrigins: ["*"]}}`
		plugin = `{type: ExtensionRef, extensionRef: {group: configuration.konghq.com, kind: KongPlugin, name: key}}`
	)
	for rule, want := range map[string][2]int{
		`filters: [` + cors + `], ` + to("a"):                                                    {0, 0},
		`filters: [` + plugin + `, ` + cors + `], ` + to("a"):                                    {0, 0},
		`filters: [` + cors + `, ` + plugin + `], ` + to("a"):                                    {1, 0},
		`filters: [` + cors + `], backendRefs: [{name: a, port: 80, filters: [` + plugin + `]}]`: {1, 0},
		`backendRefs: [{name: a, port: 80, filters: [` + cors + `, ` + plugin + `]}]`:            {0, 1},
	} {
		c := newGateway(t, plainListener)
		c.put("HTTPRoute", "app", rules(rule))
		route := c.route("//app.test/")
		assert.Equal(t, want, [2]int{route.Policy.FiltersBeforePlugins, route.Backends[0].FiltersBeforePlugins}, rule)
	}
}
