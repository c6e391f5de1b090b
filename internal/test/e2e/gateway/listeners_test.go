package gateway_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/test/certs"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

func (r *rig) putGateway(name, spec string) *gatewayv1.Gateway {
	r.put("Gateway", name, "gatewayClassName: "+r.class+", "+spec)
	gateway := &gatewayv1.Gateway{ObjectMeta: named(name)}
	r.Get(gateway)
	return gateway
}

func dial(t *testing.T, port int32) net.Conn {
	conn, err := net.Dial("tcp", at(port).HTTP)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(harness.Timeout)))
	return conn
}

func TestAListenerPolicyConcernsOnlyItsPort(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Backend("web")
	gateway := r.putGateway("edge", `listeners: [{name: tuned, port: 80, protocol: HTTP}, {name: plain, port: 81, protocol: HTTP}, {name: proxied, port: 82, protocol: HTTP}]`)
	r.routeTo("app", "{"+toWeb+"}")
	policy := r.put("ListenerPolicy", "tuned", on("Gateway/edge/tuned")+`trustedPeers: {addresses: [127.0.0.1], clientAddressHeader: X-Client},
  maxHeaderSize: 2Ki, timeouts: {idle: 100ms}, accessLog: {enabled: true, format: "logged $remote_addr $status"}`)
	r.put("ListenerPolicy", "proxied", on("Gateway/edge/proxied")+`proxyProtocol: {from: [127.0.0.0/8]}`)
	m := r.startProxy()
	r.startServices()
	tuned, plain, proxied := r.localPort(gateway, 80), r.localPort(gateway, 81), r.localPort(gateway, 82)
	r.awaitPolicy(policy, "edge", "Accepted=True/Accepted")

	claim, long := traffic.Header("X-Client", "192.0.2.1"), traffic.Header("X-Long", strings.Repeat("a", 3000))
	r.awaitAnswer(tuned, appURL, traffic.BackendHeader("X-Real-Ip", "192.0.2.1"), claim)
	r.awaitAnswer(plain, appURL, traffic.BackendHeader("X-Real-Ip", "127.0.0.1"), claim, long)
	r.awaitAnswer(tuned, appURL, traffic.Status(http.StatusRequestHeaderFieldsTooLarge), long)
	r.awaitAnswer(tuned, appURL, traffic.Status(http.StatusRequestHeaderFieldsTooLarge), long, traffic.HTTP2())
	r.awaitAnswer(tuned, appURL, fromWeb, traffic.HTTP2())
	r.Await("the log", func() error {
		return harness.Want(strings.Contains(m.Stdout(), "logged 192.0.2.1 200\n"), "%s", m.Stdout())
	})

	const request, http2Start = "GET / HTTP/1.1\r\nHost: app.test\r\n\r\n", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\x00\x00\x00\x04\x00\x00\x00\x00\x00"
	for _, start := range []string{request, http2Start} {
		idle := dial(t, tuned)
		_, _ = io.WriteString(idle, start)
		_, err := io.Copy(io.Discard, idle)
		require.NoError(t, err, "an idle connection is closed")
	}

	conn := dial(t, proxied)
	_, _ = io.WriteString(conn, "PROXY TCP4 192.0.2.9 192.0.2.2 1 80\r\n"+request)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	read, err := traffic.ReadResponse(response)
	require.NoError(t, err)
	assert.NoError(t, traffic.BackendHeader("X-Real-Ip", "192.0.2.9")(read))

	r.put("ListenerPolicy", "invalid", on("Gateway/edge/plain")+`accessLog: {enabled: true, format: $nonsense}`)
	r.awaitAnswer(plain, appURL, closed)
	r.awaitAnswer(tuned, appURL, fromWeb)
}

func TestTLSAndHTTP3OfAListener(t *testing.T) {
	t.Parallel()
	const url = "https://app.example.test/"
	r, ca := newRig(t), certs.NewCA("test")
	r.Backend("web")
	r.Create(ca.Issue("*.example.test").Secret("wide"), ca.Issue("app.example.test").Secret("exact"), newRoute("app", "edge", "/", "web"))
	gateway := r.putGateway("edge", `listeners: [{name: https, port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: wide}, {name: exact}]}}]`)
	policy := r.put("ListenerPolicy", "modern", on("Gateway/edge")+`http3: true, tls: {minVersion: "1.3", disableHTTP2: true}`)
	r.startProxy()
	r.startServices()
	r.localPort(gateway, 443)
	service, ports := r.serviceOf(gateway), map[corev1.Protocol]int32{}
	r.Get(service)
	for _, port := range service.Spec.Ports {
		assert.EqualValues(t, 443, port.Port)
		ports[port.Protocol] = port.TargetPort.IntVal
	}
	tcp, udp := ports[corev1.ProtocolTCP], ports[corev1.ProtocolUDP]
	r.awaitAnswer(tcp, url, traffic.ResponseHeader("Alt-Svc", `h3=":443"; ma=86400`))

	config := &tls.Config{RootCAs: ca.Pool(), ServerName: "app.example.test", NextProtos: []string{"h2", "http/1.1"}}
	conn := tls.Client(dial(t, tcp), config)
	require.NoError(t, conn.HandshakeContext(t.Context()))
	assert.Equal(t, "http/1.1", conn.ConnectionState().NegotiatedProtocol)
	assert.Equal(t, []string{"app.example.test"}, conn.ConnectionState().PeerCertificates[0].DNSNames)
	old := config.Clone()
	old.MaxVersion = tls.VersionTLS12
	require.ErrorContains(t, tls.Client(dial(t, tcp), old).HandshakeContext(t.Context()), "protocol version")

	transport := &http3.Transport{TLSClientConfig: config, Dial: func(ctx context.Context, _ string, secure *tls.Config, settings *quic.Config) (*quic.Conn, error) {
		return quic.DialAddr(ctx, at(udp).HTTPS, secure, settings)
	}}
	defer transport.Close()
	response, err := (&http.Client{Transport: transport}).Get(url)
	require.NoError(t, err)
	read, err := traffic.ReadResponse(response)
	require.NoError(t, err)
	require.NoError(t, fromWeb(read))

	r.Delete(policy)
	r.awaitAnswer(tcp, url, traffic.All(fromWeb, traffic.ResponseHeader("Alt-Svc", "")), traffic.HTTP2())
	r.AwaitObject(service, func() error {
		return harness.Want(len(service.Spec.Ports) == 1, "its ports are %v", service.Spec.Ports)
	})
}

func TestParametersAndAddressesShapeTheService(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.put("GatewayParameters", "defaults", `service: {type: LoadBalancer, externalTrafficPolicy: Local, annotations: {example.test/tier: gold}}`)
	class := &gatewayv1.GatewayClass{ObjectMeta: named(r.class)}
	r.Update(class, func() {
		class.Spec.ParametersRef = &gatewayv1.ParametersReference{Group: "signalbox.dev", Kind: "GatewayParameters", Name: "defaults", Namespace: new(gatewayv1.Namespace(r.Namespace))}
	})
	gateway := r.putGateway("edge", `addresses: [{value: 192.0.2.7}], listeners: [{name: http, port: 80, protocol: HTTP}],
  infrastructure: {parametersRef: {group: signalbox.dev, kind: GatewayParameters, name: own}}`)
	r.startProxy()
	r.startServices()
	r.awaitGateway(gateway, "Accepted=False/InvalidParameters")

	own := r.put("GatewayParameters", "own", `service: {loadBalancerClass: example.test/lb, loadBalancerSourceRanges: [10.0.0.0/8]}`)
	service := r.serviceOf(gateway)
	r.localPort(gateway, 80)
	r.Get(service)
	spec := &service.Spec
	assert.Equal(t, "LoadBalancer Local example.test/lb [10.0.0.0/8] 192.0.2.7 gold",
		fmt.Sprint(spec.Type, " ", spec.ExternalTrafficPolicy, " ", *spec.LoadBalancerClass, " ", spec.LoadBalancerSourceRanges, " ", spec.LoadBalancerIP, " ", service.Annotations["example.test/tier"]))
	for _, step := range [][2]string{{"192.0.2.8", "Programmed=False/AddressNotUsable"}, {"192.0.2.7", "Programmed=True/Programmed"}} {
		r.UpdateStatus(service, func() { service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: step[0]}} })
		r.awaitGateway(gateway, step[1])
	}

	// Parameters that go missing neither take the address away nor open it.
	r.Delete(own)
	r.awaitGateway(gateway, "Accepted=False/InvalidParameters")
	r.Consistently("the Service", 300*time.Millisecond, func() error {
		r.Get(service)
		return harness.Want(slices.Equal(spec.LoadBalancerSourceRanges, []string{"10.0.0.0/8"}), "it admits %v", spec.LoadBalancerSourceRanges)
	})
}

func TestAGatewaysGuardsCoverItsStreamsAndListenerSets(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	tenant := r.tenant()
	r.Backend("web")
	tenant.Backend("web")
	r.Create(annsSecret())
	gateway := r.putGateway("edge", `allowedListeners: {namespaces: {from: All}}, listeners: [{name: tcp, port: 90, protocol: TCP}]`)
	r.put("TCPRoute", "raw", "parentRefs: [{name: edge}], rules: [{"+toWeb+"}]")
	tenant.put("ListenerSet", "own", "parentRef: {name: edge, namespace: "+r.Namespace+"}, listeners: [{name: http, port: 80, protocol: HTTP}]")
	tenant.put("HTTPRoute", "app", "parentRefs: [{kind: ListenerSet, name: own}], rules: [{"+toWeb+"}]")
	tenant.put("RoutePolicy", "foreign", on("Gateway/edge")+`addresses: {deny: [0.0.0.0/0]}`)
	r.put("RoutePolicy", "all", on("Gateway/edge")+`addresses: {allow: [127.0.0.1]}`)
	r.startProxy()
	r.startServices()
	stream, ofTenant := r.localPort(gateway, 90), r.localPort(gateway, 80)
	r.awaitAnswer(stream, appURL, fromWeb)
	r.awaitAnswer(ofTenant, appURL, fromWeb)

	r.put("RoutePolicy", "all", on("Gateway/edge")+`addresses: {allow: [192.0.2.1]}`)
	r.awaitNoAnswer(stream, appURL)
	r.awaitAnswer(ofTenant, appURL, forbidden)
	r.put("RoutePolicy", "all", on("Gateway/edge")+`basicAuth: {secretRef: {name: users}}`)
	r.awaitAnswer(ofTenant, appURL, fromWeb, asAnn)
	r.awaitAnswer(ofTenant, appURL, unauthorized)
	r.AwaitWarning(&gatewayv1.TCPRoute{ObjectMeta: named("raw")}, "needs HTTP")
	r.awaitNoAnswer(stream, appURL)
}
