package kong

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/signalbox-dev/signalbox/internal/test/certs"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/pods"
	kongv1beta1 "github.com/signalbox-dev/signalbox/pkg/apis/kong/v1beta1"
)

// freePorts are below the range that the system hands out, so that no other test's socket takes one before the proxy does.
func freePorts(t *testing.T, from, count int) (ports []string) {
	for port := from; len(ports) < count; port++ {
		require.Less(t, port, from+100, "no port is free")
		address := net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
		if listener, err := net.Listen("tcp", address); err == nil {
			_ = listener.Close()
			ports = append(ports, strconv.Itoa(port))
		}
	}
	return ports
}

// ask sends a word to a port of the proxy, and returns the answer.
func ask(network, port string, security *tls.Config) (string, error) {
	conn, err := net.Dial(network, net.JoinHostPort("127.0.0.1", port))
	if err != nil {
		return "", err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(5 * time.Second))
	if security != nil {
		conn = tls.Client(conn, security)
	}
	if _, err := io.WriteString(conn, "hello"); err != nil {
		return "", err
	}
	answer := make([]byte, 100)
	n, err := io.ReadAtLeast(conn, answer, 1)
	return string(answer[:n]), err
}

func awaitAnswer(e *harness.Env, network, port string, security *tls.Config, want string) {
	e.T.Helper()
	e.Await(want, func() error {
		got, err := ask(network, port, security)
		return harness.Want(got == want, "got %q, %v", got, err)
	})
}

func greeter(name string, security *tls.Config) func(net.Conn) {
	return func(conn net.Conn) {
		if security != nil {
			conn = tls.Server(conn, security)
		}
		word := make([]byte, len("hello"))
		if _, err := io.ReadFull(conn, word); err == nil {
			_, _ = fmt.Fprintf(conn, "%s from %s", word, name)
		}
	}
}

func stream(kind, name, annotations, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: configuration.konghq.com/v1beta1, kind: %s, spec: {%s},"+
		" metadata: {name: %s, annotations: {kubernetes.io/ingress.class: kong, %s}}}\n", kind, spec, name, annotations)
}

func rule(port, host, service string) string {
	if host != "" {
		host = "host: " + host + ", "
	}
	return fmt.Sprintf("rules: [{%sport: %s, backend: {serviceName: %s, servicePort: 80}}]", host, port, service)
}

func udpService(e *harness.Env, name string) {
	object := pods.NewService(e.Namespace, name)
	object.Spec.Ports[0].Protocol = corev1.ProtocolUDP
	e.Expose(object, e.Network.NewPod(name).ServeUDP(pods.Port, func(word []byte) []byte { return fmt.Appendf(nil, "%s from %s", word, name) }))
}

func TestTCP(t *testing.T) {
	t.Parallel()
	e, ca, ports := harness.New(t), certs.NewCA("ca"), freePorts(t, 21400, 4)
	plain, shared, guarded, unlisted := ports[0], ports[1], ports[2], ports[3]
	for name, security := range map[string]*tls.Config{"one": nil, "two": nil, "sealed": {Certificates: []tls.Certificate{ca.Issue("sealed.test").TLS}}} {
		e.Expose(pods.NewService(e.Namespace, name), e.Network.NewPod(name).ServeTCP(pods.Port, greeter(name, security)))
	}
	e.Create(ca.Issue("two.test").Secret("two"))
	e.Apply(stream("TCPIngress", "plain", "", rule(plain, "", "one")) +
		stream("TCPIngress", "second", "", rule(plain, "", "two")) +
		stream("TCPIngress", "ended", "", rule(shared, "two.test", "two")+", tls: [{hosts: [two.test], secretName: two}]") +
		stream("TCPIngress", "sealed", "konghq.com/protocols: tls_passthrough", rule(shared, "sealed.test", "sealed")) +
		stream("TCPIngress", "guarded", "konghq.com/plugins: addresses", rule(guarded, "", "one")) +
		stream("TCPIngress", "unlisted", "", rule(unlisted, "", "one")) +
		plugin("addresses", "ip-restriction", "protocols: [tcp], config: {allow: [127.0.0.1]}"))
	start(e, "--kong-tcp-ports="+plain+","+guarded, "--kong-tls-ports="+shared)
	to := func(name string) *tls.Config { return &tls.Config{ServerName: name, RootCAs: ca.Pool()} }

	awaitAnswer(e, "tcp", plain, nil, "hello from one")
	awaitAnswer(e, "tcp", shared, to("two.test"), "hello from two")
	awaitAnswer(e, "tcp", shared, to("sealed.test"), "hello from sealed")
	awaitAnswer(e, "tcp", guarded, nil, "hello from one")
	_, err := ask("tcp", shared, to("unknown.test"))
	require.Error(t, err)
	e.Apply(plugin("addresses", "ip-restriction", "protocols: [tcp], config: {allow: [192.0.2.1]}"))
	awaitAnswer(e, "tcp", guarded, nil, "")

	served, outside, second := &kongv1beta1.TCPIngress{ObjectMeta: named("plain")}, &kongv1beta1.TCPIngress{ObjectMeta: named("unlisted")}, &kongv1beta1.TCPIngress{ObjectMeta: named("second")}
	e.AwaitObject(served, func() error { return hasAddress(served.Status, harness.PublishedAddress) })
	e.Get(outside)
	e.Get(second)
	e.AwaitWarning(outside, "--kong-tcp-ports")
	e.AwaitWarning(second, "RouteConflict")
	assert.Empty(t, outside.Status.LoadBalancer.Ingress)
	e.Delete(served)
	awaitAnswer(e, "tcp", plain, nil, "hello from two")
}

func hasAddress(status kongv1beta1.StreamStatus, want string) error {
	got := status.LoadBalancer.Ingress
	return harness.Want(len(got) == 1 && got[0].IP == want, "the addresses are %v", got)
}

func TestUDP(t *testing.T) {
	t.Parallel()
	e, port := harness.New(t), freePorts(t, 21500, 1)[0]
	udpService(e, "dns")
	published := pods.NewService(e.Namespace, "published")
	published.Spec.ExternalIPs = []string{"192.0.2.53"}
	e.Create(published)
	e.Apply(stream("UDPIngress", "dns", "", rule(port, "", "dns")))
	start(e, "--kong-udp-ports="+port, "--publish-service-udp="+e.Namespace+"/published")
	awaitAnswer(e, "udp", port, nil, "hello from dns")
	served := &kongv1beta1.UDPIngress{ObjectMeta: named("dns")}
	e.AwaitObject(served, func() error { return hasAddress(served.Status, "192.0.2.53") })
}
