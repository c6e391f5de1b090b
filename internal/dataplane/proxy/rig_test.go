package proxy_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/routetable"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	patience = 20 * time.Second
	tick     = 5 * time.Millisecond
	appHost  = "app.test"
)

// rig is a proxy with its model, and a network in which pod addresses lead to loopback servers.
type rig struct {
	t      testing.TB
	proxy  *proxy.Proxy
	table  *proxy.Table
	model  *routetable.Model[*proxy.Program]
	client *http.Client
	// dials counts connections to backends.
	dials atomic.Int64

	mu   sync.Mutex
	pods map[string]string
}

func newRig(t testing.TB, adjust ...func(*proxy.Options)) *rig {
	t.Helper()
	return newRigWith(t, routetable.Options{}, adjust...)
}

func newRigWith(t testing.TB, model routetable.Options, adjust ...func(*proxy.Options)) *rig {
	t.Helper()
	r := &rig{t: t, table: &proxy.Table{}, pods: map[string]string{}}
	options := proxy.Options{
		HTTPAddress: "127.0.0.1:0", HTTPSAddress: "127.0.0.1:0", ClusterLocalAddress: "127.0.0.1:0", ListenerHost: "127.0.0.1", Dial: r.dial,
		Resolve: func(_ context.Context, host string) ([]netip.Addr, error) {
			return nil, fmt.Errorf("no such host %s", host)
		},
	}
	for _, change := range adjust {
		change(&options)
	}
	var err error
	r.proxy, err = proxy.New(r.table, options)
	require.NoError(t, err)
	r.model = routetable.NewModel(r.table, r.proxy, model)
	require.NoError(t, r.proxy.Listen())
	served := make(chan error, 1)
	go func() { served <- r.proxy.Serve() }()
	r.client = r.newClient(&http.Transport{})
	t.Cleanup(func() {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		_ = r.proxy.Shutdown(ctx)
		require.NoError(t, <-served)
	})
	return r
}

func (r *rig) dial(ctx context.Context, network, address string) (net.Conn, error) {
	r.dials.Add(1)
	r.mu.Lock()
	target := r.pods[address]
	r.mu.Unlock()
	if target == "" {
		return nil, fmt.Errorf("no pod at %s", address)
	}
	return new(net.Dialer).DialContext(ctx, network, target)
}

// podAt gives a loopback address a pod's. With "", the pod refuses connections.
func (r *rig) podAt(target string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	address := fmt.Sprintf("10.0.0.%d:8080", len(r.pods)+1)
	r.pods[address] = target
	return address
}

// pod serves HTTP/1.1 and h2c.
func (r *rig) pod(handler http.HandlerFunc) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	r.t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return r.podAt(server.Listener.Addr().String())
}

// rawPod runs serve for each connection.
func (r *rig) rawPod(serve func(net.Conn)) string {
	listener, err := new(net.ListenConfig).Listen(r.t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(r.t, err)
	context.AfterFunc(r.t.Context(), func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(r.t.Context(), func() { _ = conn.Close() })
			go func() {
				serve(conn)
				_ = conn.Close()
			}()
		}
	}()
	return r.podAt(listener.Addr().String())
}

// seen is what an echo pod was asked.
type seen struct {
	Pod, Method, URI, Host, Proto, Body string
	Length                              int64
	Header, Trailer                     http.Header
}

func echo(name string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Pod", name)
		_ = json.NewEncoder(w).Encode(seen{name, r.Method, r.RequestURI, r.Host, r.Proto, string(body), r.ContentLength, r.Header, r.Trailer})
	}
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

func owner(name string) *report.Object {
	return &report.Object{ID: report.ID{Kind: "Test", Namespace: "ns", Name: name}}
}

func (r *rig) put(name string, config *routing.Config) report.Findings {
	r.model.Put(owner(name), config)
	r.model.Commit()
	_, findings := r.model.Outcome(owner(name).ID)
	return findings
}

func (r *rig) remove(name string) {
	r.model.Remove(owner(name).ID)
	r.model.Commit()
}

// service publishes endpoints, and returns a backend that names them.
func (r *rig) service(name string, addresses ...string) routing.Backend {
	port := routing.ServicePort{Namespace: "ns", Name: name, Port: 80}
	r.put("service-"+name, &routing.Config{Endpoints: []routing.Endpoints{{Service: port, Addresses: addresses}}})
	return routing.Backend{Service: port, Weight: 1}
}

func (r *rig) echoService(name string) routing.Backend { return r.service(name, r.pod(echo(name))) }

func route(policy routing.Policy, backends ...routing.Backend) routing.Route {
	return routing.Route{Host: appHost, Field: "spec", Policy: &policy, Backends: backends}
}

func (r *rig) serve(routes ...routing.Route) {
	r.t.Helper()
	require.Empty(r.t, r.put("app", &routing.Config{Routes: routes}))
}

// filtered serves an echo pod behind the filters.
func (r *rig) filtered(filters ...routing.Filter) {
	r.t.Helper()
	r.serve(route(routing.Policy{Filters: filters}, r.echoService("app")))
}

// newClient sends every request to the proxy: to a URL's port on loopback, or else to the fixed address of its scheme.
func (r *rig) newClient(transport *http.Transport) *http.Client {
	transport.DisableCompression = true
	if transport.TLSClientConfig == nil {
		transport.TLSClientConfig = &tls.Config{InsecureSkipVerify: true}
	}
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		switch _, port, _ := net.SplitHostPort(address); port {
		case "80":
			address = r.proxy.Addresses().HTTP
		case "443":
			address = r.proxy.Addresses().HTTPS
		default:
			address = "127.0.0.1:" + port
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	r.t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: patience, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

func (r *rig) http2Client() *http.Client {
	protocols := new(http.Protocols)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	return r.newClient(&http.Transport{Protocols: protocols})
}

// reply is a response, read to its end.
type reply struct {
	Status          int
	Header, Trailer http.Header
	Body            string
	TLS             *tls.ConnectionState
	t               testing.TB
}

func (r reply) seen() (s seen) {
	r.t.Helper()
	require.Equal(r.t, http.StatusOK, r.Status, r.Body)
	require.NoError(r.t, json.Unmarshal([]byte(r.Body), &s), r.Body)
	return s
}

// request takes a URL or a path on appHost, and headers as "Name: value".
func (r *rig) request(method, url string, body io.Reader, headers ...string) *http.Request {
	r.t.Helper()
	if strings.HasPrefix(url, "/") {
		url = "http://" + appHost + url
	}
	request, err := http.NewRequestWithContext(r.t.Context(), method, url, body)
	require.NoError(r.t, err)
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			request.Host = value
		} else {
			request.Header.Add(name, value)
		}
	}
	return request
}

func (r *rig) do(method, url string, body io.Reader, headers ...string) reply {
	r.t.Helper()
	response, err := r.client.Do(r.request(method, url, body, headers...))
	require.NoError(r.t, err)
	return r.read(response)
}

func (r *rig) read(response *http.Response) reply {
	r.t.Helper()
	body, err := io.ReadAll(response.Body)
	require.NoError(r.t, err)
	require.NoError(r.t, response.Body.Close())
	return reply{response.StatusCode, response.Header, response.Trailer, string(body), response.TLS, r.t}
}

func (r *rig) get(url string, headers ...string) reply {
	r.t.Helper()
	return r.do(http.MethodGet, url, nil, headers...)
}

func (r *rig) post(url, body string, headers ...string) reply {
	r.t.Helper()
	return r.do(http.MethodPost, url, strings.NewReader(body), headers...)
}

// chunked hides a body's length.
func chunked(body string) io.Reader { return io.MultiReader(strings.NewReader(body)) }

// wire is a raw connection, which retries nothing.
type wire struct {
	net.Conn
	reader *bufio.Reader
	rig    *rig
}

func (r *rig) connect(address string) *wire {
	r.t.Helper()
	conn, err := new(net.Dialer).DialContext(r.t.Context(), "tcp", address)
	require.NoError(r.t, err)
	return r.wrap(conn)
}

func (r *rig) wrap(conn net.Conn) *wire {
	require.NoError(r.t, conn.SetDeadline(time.Now().Add(patience)))
	r.t.Cleanup(func() { _ = conn.Close() })
	return &wire{conn, bufio.NewReader(conn), r}
}

func (r *rig) wire() *wire { return r.connect(r.proxy.Addresses().HTTP) }

func (w *wire) send(text string) *wire {
	w.rig.t.Helper()
	_, err := io.WriteString(w, text)
	require.NoError(w.rig.t, err)
	return w
}

func (w *wire) reply() reply {
	w.rig.t.Helper()
	response, err := http.ReadResponse(w.reader, nil)
	require.NoError(w.rig.t, err)
	return w.rig.read(response)
}

func (w *wire) get(target string, headers ...string) reply {
	w.rig.t.Helper()
	return w.send(strings.Join(append([]string{"GET " + target + " HTTP/1.1", "Host: " + appHost}, headers...), "\r\n") + "\r\n\r\n").reply()
}

func (w *wire) line() string {
	w.rig.t.Helper()
	line, err := w.reader.ReadString('\n')
	require.NoError(w.rig.t, err)
	return line
}

// requireClosed waits for the proxy to hang up, and returns what came first.
func (w *wire) requireClosed() string {
	w.rig.t.Helper()
	rest, err := io.ReadAll(w.reader)
	if err != nil {
		require.NotContains(w.rig.t, err.Error(), "timeout")
	}
	return string(rest)
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		require.FailNow(t, "nothing arrived")
	}
	return value
}

func prefixes(texts ...string) (list []netip.Prefix) {
	for _, text := range texts {
		list = append(list, netip.MustParsePrefix(text))
	}
	return list
}

func trustLoopback(o *proxy.Options) { o.TrustedPeers = prefixes("127.0.0.0/8") }
