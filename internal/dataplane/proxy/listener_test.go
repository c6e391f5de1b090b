package proxy_test

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/listen"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

var lastPort atomic.Int32

// freePort stays below the range that the system hands out, so that no other socket takes it meanwhile.
func freePort(t *testing.T) (int32, string) {
	t.Helper()
	for {
		port := int32(12000+os.Getpid()%180*100) + lastPort.Add(1)%2000
		address := "127.0.0.1:" + strconv.Itoa(int(port))
		if listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address); err == nil {
			require.NoError(t, listener.Close())
			return port, address
		}
	}
}

func scoped(scope routing.Scope, policy routing.Policy, backends ...routing.Backend) routing.Route {
	return routing.Route{Scope: scope, Policy: &policy, Backends: backends}
}

func TestHTTPListenersOpenAndClose(t *testing.T) {
	reconsidered := make(chan report.ID, 8)
	r := newRig(t, func(o *proxy.Options) { o.Reconsider = func(ids ...report.ID) { reconsidered <- ids[0] } })
	port, address := freePort(t)
	other, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
	require.NoError(t, err)
	findings := r.put("gateway", &routing.Config{
		Listeners: []routing.Listener{{Port: port, PublicPort: 8080, Scope: "any"}, {Port: port, PublicPort: 8080, Host: "*.narrow.test", Scope: "narrow"}},
		Routes:    []routing.Route{scoped("any", routing.Policy{Filters: []routing.Filter{&filterspec.Redirect{Host: "b.test"}}})},
	})
	require.Len(t, findings, 1)
	assert.Equal(t, listen.ReasonPortUnavailable, findings[0].Reason)
	require.NoError(t, other.Close())
	for served := false; !served; {
		served, findings = r.model.Outcome(receive(t, reconsidered))
	}
	assert.Empty(t, findings)

	assert.Equal(t, "302 http://b.test:8080/", r.connect(address).get("/").redirect())
	assert.Equal(t, 404, r.get("http://"+address, "Host: a.b.narrow.test").Status, "only the narrowest listener sees a request")
	assert.Equal(t, 404, r.get("/").Status)
	r.remove("gateway")
	r.awaitRefusal(address)
}

func TestConnectionDoesNotPassToAPortsNextOwner(t *testing.T) {
	r := newRig(t)
	port, address := freePort(t)
	open := func(name string) {
		scope := routing.Scope(name)
		require.Empty(t, r.put(name, &routing.Config{
			Listeners: []routing.Listener{{Port: port, Scope: scope}}, Routes: []routing.Route{scoped(scope, routing.Policy{}, r.echoService(name))},
		}))
	}
	open("first")
	old := r.connect(address)
	assert.Equal(t, "first", old.get("/").seen().Pod)
	r.remove("first")
	open("second")
	assert.Equal(t, 421, old.get("/").Status)
	old.requireClosed()
	assert.Equal(t, "second", r.connect(address).get("/").seen().Pod)
}

func TestHTTPSListeners(t *testing.T) {
	r := newRig(t)
	port, address := freePort(t)
	ca := issue(t, nil, "ca")
	listener := func(host string, auth *routing.ClientAuth) routing.Listener {
		return routing.Listener{Port: port, Protocol: routing.ListenHTTPS, Host: host, Scope: routing.Scope(host), ClientAuth: auth,
			Certificates: []*routing.KeyPair{issue(t, nil, "unrelated.example"), issue(t, nil, host)}}
	}
	require.Empty(t, r.put("gateway", &routing.Config{
		Listeners: []routing.Listener{listener(appHost, nil), listener("*.test", nil), listener("mutual.test", &routing.ClientAuth{ID: "m", Roots: authorities(ca)})},
		Routes:    []routing.Route{scoped(appHost, routing.Policy{}, r.echoService("app")), scoped("mutual.test", routing.Policy{}, r.echoService("mutual"))},
	}))
	for sni, want := range map[string][]any{appHost: {appHost, 200}, "b.test": {"*.test", 421}} {
		conn, name := r.secure(address, sni, nil)
		assert.Equal(t, want, []any{name, conn.get("/").Status})
	}
	require.Error(t, tls.Client(r.connect(address), clientTLS("none.example", nil)).HandshakeContext(t.Context()))

	for pair, admitted := range map[*routing.KeyPair]bool{issue(t, ca, "ada"): true, issue(t, nil, "eve"): false, nil: false} {
		response, err := r.newClient(&http.Transport{TLSClientConfig: clientTLS("mutual.test", pair)}).
			Do(r.request(http.MethodGet, "https://"+address, nil, "Host: mutual.test"))
		if assert.Equal(t, admitted, err == nil) && admitted {
			assert.Equal(t, "mutual", r.read(response).seen().Pod)
		}
	}
}

// greeter speaks first, echoes until the client's half closes, and then says goodbye.
func (r *rig) greeter(name string) []routing.Backend {
	return []routing.Backend{r.service(name, r.podAt(""), r.rawPod(func(conn net.Conn) {
		_, _ = io.WriteString(conn, name+"\n")
		_, _ = io.Copy(conn, conn)
		_, _ = io.WriteString(conn, "bye")
	}))}
}

func TestTCPStreams(t *testing.T) {
	r := newRig(t)
	port, address := freePort(t)
	backends := r.greeter("plain")
	put := func(stream routing.Stream) report.Findings {
		stream.Scope, stream.Backends = "tcp", backends
		return r.put("tcp", &routing.Config{Listeners: []routing.Listener{{Port: port, Protocol: routing.ListenTCP, Scope: "tcp"}}, Streams: []routing.Stream{stream}})
	}
	require.Empty(t, put(routing.Stream{}))
	conn := r.connect(address)
	assert.Equal(t, "plain\n", conn.line())

	put(routing.Stream{Closed: "broken"})
	assert.Empty(t, r.connect(address).requireClosed())
	assert.Equal(t, "hi\n", conn.send("hi\n").line(), "a connection outlives updates")
	require.NoError(t, exchange.CloseWrite(conn.Conn))
	assert.Equal(t, "bye", conn.requireClosed())

	for config, want := range map[string]string{`{"deny":["127.0.0.1"]}`: "", `{"allow":["127.0.0.1"]}`: "plain\n"} {
		restriction := named("ip-restriction", config)
		restriction.Protocols = []string{"tcp"}
		require.Empty(t, put(routing.Stream{Plugins: []routing.Plugin{restriction}, Timeouts: routing.Timeouts{Read: time.Second}}))
		assert.Equal(t, want, r.connect(address).requireClosed())
	}
	findings := put(routing.Stream{Plugins: []routing.Plugin{named("key-auth", "")}})
	assert.True(t, findings.Refused())
	assert.Empty(t, r.connect(address).requireClosed())
}

func TestStreamsBySNI(t *testing.T) {
	r := newRig(t)
	pair := issue(t, nil, "proxy's")
	inner := []routing.Backend{r.service("inner", r.tlsPod(&tls.Config{Certificates: []tls.Certificate{*issue(t, nil, "pod's").TLS}}, echo("inner")))}
	tcpPort, tcp := freePort(t)
	tlsPort, mixed := freePort(t)
	require.Empty(t, r.put("streams", &routing.Config{
		Certificates: []routing.Certificate{{Host: "ends.test", KeyPair: pair}},
		Listeners: []routing.Listener{
			{Port: tcpPort, Protocol: routing.ListenTCP, Scope: "s"},
			{Port: tlsPort, Protocol: routing.ListenTLS, Scope: "s", Host: "*.test", Certificates: []*routing.KeyPair{pair}},
			{Port: tlsPort, Protocol: routing.ListenHTTPS, Scope: "web", Host: appHost, Certificates: []*routing.KeyPair{pair}},
		},
		Streams: []routing.Stream{
			{Scope: "s", Host: "ends.test", Terminate: true, Backends: r.greeter("ended")},
			{Scope: "s", Host: "*.through.test", Backends: inner},
			{Scope: "s", Backends: r.greeter("rest")},
		},
		Routes: []routing.Route{scoped("web", routing.Policy{}, r.echoService("web"))},
	}))
	for _, address := range []string{tcp, mixed} {
		conn, name := r.secure(address, "ends.test", nil)
		assert.Equal(t, []string{"proxy's", "ended\n"}, []string{name, conn.line()})
		conn, name = r.secure(address, "a.b.through.test", nil)
		assert.Equal(t, []string{"pod's", "inner"}, []string{name, conn.get("/").seen().Pod})
	}
	conn, _ := r.secure(mixed, appHost, nil)
	assert.Equal(t, "web", conn.get("/").seen().Pod)
	assert.Empty(t, r.connect(mixed).send("plain\n").requireClosed())
	conn = r.connect(tcp).send("plain\n")
	assert.Equal(t, []string{"rest\n", "plain\n"}, []string{conn.line(), conn.line()})
	assert.Equal(t, "rest\n", r.connect(tcp).line(), "a silent client gets the unnamed stream")
}

func (r *rig) udpPod(name string) string {
	socket, err := new(net.ListenConfig).ListenPacket(r.t.Context(), "udp", "127.0.0.1:0")
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = socket.Close() })
	go func() {
		for buffer := make([]byte, 1024); ; {
			n, from, err := socket.ReadFrom(buffer)
			if err != nil {
				return
			}
			_, _ = socket.WriteTo(append([]byte(name), buffer[:n]...), from)
		}
	}()
	return r.podAt(socket.LocalAddr().String())
}

func TestUDPStreams(t *testing.T) {
	r := newRig(t)
	port, address := freePort(t)
	config := &routing.Config{
		Listeners: []routing.Listener{{Port: port, Protocol: routing.ListenUDP, Scope: "udp"}},
		Streams:   []routing.Stream{{Scope: "udp", Backends: []routing.Backend{r.service("dns", r.udpPod("a"), r.udpPod("b"))}}},
	}
	require.Empty(t, r.put("udp", config))
	client := func() *wire {
		conn, err := new(net.Dialer).DialContext(t.Context(), "udp", address)
		require.NoError(t, err)
		return r.wrap(conn)
	}
	first, second := client(), client()
	home := first.send("1\n").line()
	assert.ElementsMatch(t, []string{"a1\n", "b1\n"}, []string{home, second.send("1\n").line()})
	r.put("udp", config)
	assert.Equal(t, home, first.send("1\n").line())
	assert.Equal(t, int64(2), r.dials.Load(), "a session outlives updates")
	r.service("dns", r.udpPod("c"))
	assert.Equal(t, "c2\n", first.send("2\n").line(), "but follows its endpoint's removal")
}
