package gateway_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/test/certs"
)

func listenerSet(listeners string) string {
	return `spec: {parentRef: {name: edge, namespace: apps}, listeners: [` + listeners + `]}`
}

func TestConflicts(t *testing.T) {
	c := newGateway(t, plainListener+`, {name: a, port: 90, protocol: HTTP}, {name: b, port: 90, protocol: TCP}`)
	assert.Equal(t, []string{"ProtocolConflict spec.listeners[1]", "ProtocolConflict spec.listeners[2]"}, c.faults("Gateway", "edge"))

	c.put("ListenerSet", "z/old", listenerSet(`{name: own, port: 80, protocol: HTTP, hostname: own.test}, {name: grab, port: 90, protocol: TCP}`))
	c.put("ListenerSet", "a/new", listenerSet(`{name: own, port: 80, protocol: HTTP, hostname: own.test}`))
	assert.Equal(t, routing.Scope("listenerset/z/old/own"), c.listener(80, "own.test").Scope)
	assert.Equal(t, routing.Scope("gateway/apps/edge/http"), c.listener(80, "other.test").Scope)
	assert.Nil(t, c.listener(90, ""), "a Gateway's mistake gives its port to nobody")
	assert.Equal(t, []string{"HostnameConflict spec.listeners[0]", "ListenersNotValid spec.listeners"}, c.faults("ListenerSet", "a/new"))
}

func TestGatewaysFromFilesStayApart(t *testing.T) {
	c := newGateway(t, plainListener)
	c.put("Gateway", "other", `spec: {gatewayClassName: signalbox, listeners: [`+plainListener+`]}`)
	_, table := c.Proxy()
	ports := map[int32]int32{}
	for listener := range table.AllListeners() {
		ports[listener.Port] = listener.PublicPort
	}
	assert.Len(t, ports, 2)
}

func TestRoutesFollowNamespaceLabels(t *testing.T) {
	c := newGateway(t, `{name: http, port: 80, protocol: HTTP, allowedRoutes: {namespaces: {from: Selector, selector: {matchLabels: {edge: "yes"}}}}}`)
	c.put("HTTPRoute", "app", rules(to("a")))
	for _, step := range [][2]string{{"no", "404"}, {"yes", "a"}, {"no", "404"}} {
		c.put("Namespace", "/apps", `metadata: {labels: {edge: "`+step[0]+`"}}`)
		assert.Equal(t, step[1], c.answer("//app.test/"))
	}
	assert.Equal(t, []string{"NotAllowedByListeners spec.parentRefs[0]"}, c.faults("HTTPRoute", "app"))
}

func TestClientValidationFailsClosed(t *testing.T) {
	c, ca := newCluster(t, "gateway"), certs.NewCA("test")
	secret := ca.Issue("app.test").Secret("tls")
	secret.Namespace = "apps"
	c.store(secret)
	c.put("Gateway", "edge", `spec:
  gatewayClassName: signalbox
  allowedListeners: {namespaces: {from: Same}}
  tls: {frontend: {default: {validation: {caCertificateRefs: [{group: "", kind: ConfigMap, name: ca}]}}}}
  listeners: [`+plainListener+`]`)
	c.put("ListenerSet", "team", listenerSet(`{name: https, port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: tls}]}}`))
	assert.Empty(t, c.listener(443, "app.test").Certificates, "no handshake succeeds")

	c.put("ConfigMap", "ca", fmt.Sprintf("data: {ca.crt: %q}", ca.CertPEM))
	listener := c.listener(443, "app.test")
	require.Len(t, listener.Certificates, 1)
	assert.Equal(t, routing.RequireValidCertificate, listener.ClientAuth.Mode, "the Gateway's check covers its ListenerSets")
	assert.Empty(t, c.faults("ListenerSet", "team"))
}
