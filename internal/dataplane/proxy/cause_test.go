package proxy_test

import (
	"bufio"
	"crypto/tls"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr/funcr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/test/servers"
)

// loggedRig has an access log, whose entries come back decoded.
func loggedRig(t *testing.T, adjust ...func(*proxy.Options)) (r *rig, next func() map[string]any) {
	log := make(lines, 100)
	r = newRig(t, append(adjust, func(o *proxy.Options) { o.AccessLog = log })...)
	return r, func() (entry map[string]any) {
		t.Helper()
		require.NoError(t, json.Unmarshal([]byte(receive(t, log)), &entry))
		return entry
	}
}

// saying is a pod that reads a request, sends the text and hangs up.
func (r *rig) saying(text string) string {
	return r.rawPod(func(conn net.Conn) {
		_, _ = conn.Read(make([]byte, 4096))
		_, _ = io.WriteString(conn, text)
	})
}

func TestEachFailureOfABackendHasItsCause(t *testing.T) {
	var (
		mu     sync.Mutex
		logged []string
	)
	registry := prometheus.NewPedanticRegistry()
	r, next := loggedRig(t, func(o *proxy.Options) {
		o.Metrics = registry
		o.Log = funcr.New(func(_, line string) {
			mu.Lock()
			defer mu.Unlock()
			logged = append(logged, line)
		}, funcr.Options{})
	})
	silent := r.rawPod(func(net.Conn) { <-t.Context().Done() })
	cases := map[string]struct {
		pod      string
		tls      *routing.BackendTLS
		timeouts routing.Timeouts
	}{
		"connection_refused": {pod: r.podAt(servers.FreeAddress(t))},
		"connect_failed":     {pod: r.podAt("")},
		"connect_timeout":    {pod: silent, tls: &routing.BackendTLS{}, timeouts: routing.Timeouts{Connect: brief}},
		"name_not_resolved":  {pod: "absent.test:80"},
		"address_forbidden":  {pod: "127.0.0.1:1"},
		"tls_mismatch":       {pod: r.pod(echo("app")), tls: &routing.BackendTLS{}},
		"tls_certificate":    {pod: r.tlsPod(&tls.Config{}, echo("app")), tls: &routing.BackendTLS{Verify: true}},
		"tls_handshake":      {pod: r.tlsPod(&tls.Config{ClientAuth: tls.RequireAnyClientCert, MaxVersion: tls.VersionTLS12}, echo("app")), tls: &routing.BackendTLS{}},
		"backend_timeout":    {pod: silent, timeouts: routing.Timeouts{Read: brief}},
		"route_timeout":      {pod: silent, timeouts: routing.Timeouts{Request: brief}},
		"backend_closed":     {pod: r.saying("")},
		"backend_malformed":  {pod: r.saying("SSH-2.0-OpenSSH\r\n")},
		"response_cut":       {pod: r.saying("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf")},
	}
	for cause, c := range cases {
		backend := r.service("app", c.pod)
		backend.TLS = c.tls
		r.serve(route(routing.Policy{Timeouts: c.timeouts}, backend))
		for range 3 {
			answer := r.wire().send("GET / HTTP/1.1\r\nHost: app.test\r\nConnection: close\r\n\r\n").requireClosed()
			assert.NotContains(t, answer, cause)
			assert.Subset(t, next(), map[string]any{"cause": cause, "service": "ns/app:80", "tries": 1.0})
		}
		awaitSample(t, registry, "signalbox_proxy_causes_total", cause+" Test app ns app.test ", 3)
	}

	require.NoError(t, r.proxy.Shutdown(t.Context()))
	mu.Lock()
	defer mu.Unlock()
	all := strings.Join(logged, "\n")
	for cause := range cases {
		assert.Regexp(t, `"A backend failed".*"cause"="`+cause+`"`, all)
		assert.Regexp(t, `"backend"="ns/app:80" "cause"="`+cause+`" "count"=\d`, all)
	}
	assert.Less(t, len(logged), 3*len(cases))
}

func TestABackendsOwnErrorHasNoCause(t *testing.T) {
	r, next := loggedRig(t)
	port := routing.ServicePort{Namespace: "ns", Name: "app", Port: 80}
	endpoints := routing.Endpoints{Service: port, Addresses: []string{r.pod(status(http.StatusBadGateway))}, Pods: []string{"app-1"}}
	r.put("service", &routing.Config{Endpoints: []routing.Endpoints{endpoints}})
	r.serve(route(routing.Policy{Retry: &routing.Retry{Tries: 2, OnStatus: []int{502}}}, routing.Backend{Service: port, Weight: 1}))
	r.get("/")
	entry := next()
	assert.Subset(t, entry, map[string]any{"status": 502.0, "backend_status": 502.0, "pod": "app-1", "tries": 2.0})
	assert.NotContains(t, entry, "cause")
	for _, part := range []string{"steps_seconds", "connect_seconds", "backend_seconds"} {
		assert.LessOrEqual(t, entry[part], entry["seconds"], part)
	}
}

func TestEachOwnAnswerHasItsCause(t *testing.T) {
	r, next := loggedRig(t, func(o *proxy.Options) { o.ClientBodyTimeout = brief })
	app := r.echoService("app")
	with := func(filters ...routing.Filter) routing.Route { return route(routing.Policy{Filters: filters}, app) }
	closed := with()
	closed.Closed = "its guard is invalid"
	const get = "GET / HTTP/1.1\r\nHost: app.test\r\n\r\n"
	for _, c := range []struct {
		cause, step string
		route       routing.Route
		request     string
	}{
		{"malformed_request", "", with(), "GET / HTTP/1.1\r\nA b: c\r\n\r\n"},
		{"head_too_large", "", with(), "GET /" + strings.Repeat("x", 9000) + " HTTP/1.1\r\nHost: app.test\r\n\r\n"},
		{"method_not_allowed", "", with(), "TRACE / HTTP/1.1\r\nHost: app.test\r\n\r\n"},
		{"client_timeout", "", with(), postHead + "Content-Length: 5\r\n\r\n"},
		{"client_body_broken", "", with(), postHead + "Transfer-Encoding: chunked\r\n\r\nzz\r\n"},
		{"no_route", "", with(), "GET / HTTP/1.1\r\nHost: none.test\r\n\r\n"},
		{"route_closed", "", closed, get},
		{"invalid_backend", "", route(routing.Policy{}), get},
		{"no_endpoints", "", route(routing.Policy{}, r.service("empty")), get},
		{"guard_refused", "address-list", with(&filterspec.AddressList{Allow: prefixes("192.0.2.0/24")}), get},
		{"guard_refused", "key-auth", route(routing.Policy{Plugins: []routing.Plugin{named("key-auth", "")}}, app), get},
		{"body_too_large", "body-limit", with(&filterspec.BodyLimit{Bytes: 1}), postHead + "Content-Length: 5\r\n\r\n"},
		{"step_answered", "redirect", with(&filterspec.Redirect{Scheme: "https"}), get},
		{"dependency_failed", "external-auth", with(&filterspec.ExternalAuth{URL: routing.Text("http://" + r.podAt(""))}), get},
	} {
		r.put("app", &routing.Config{Routes: []routing.Route{c.route}})
		r.wire().send(c.request).reply()
		entry := next()
		step, _ := entry["step"].(string)
		assert.Equal(t, []any{c.cause, c.step}, []any{entry["cause"], step})
	}

	asked := make(chan struct{})
	r.serve(route(routing.Policy{}, r.service("slow", r.pod(func(_ http.ResponseWriter, r *http.Request) {
		close(asked)
		<-r.Context().Done()
	}))))
	leaving := r.wire().send(get)
	receive(t, asked)
	require.NoError(t, leaving.Close())
	assert.Subset(t, next(), map[string]any{"cause": "client_left", "status": 499.0})
}

func TestACanaryHasSeriesOfItsOwn(t *testing.T) {
	const requests = "signalbox_proxy_backend_requests_total"
	registry := prometheus.NewPedanticRegistry()
	r := newRig(t, func(o *proxy.Options) { o.Metrics, o.MaxRouteMetrics = registry, 2 })
	stable, canary := r.echoService("stable"), r.service("canary", r.pod(status(http.StatusInternalServerError)))
	stable.Weight = 3
	r.serve(route(routing.Policy{}, stable, canary))
	for range 8 {
		r.get("/")
	}
	awaitSample(t, registry, requests, "2xx Test app ns stable", 6)
	awaitSample(t, registry, requests, "5xx Test app ns canary", 2)
	awaitSample(t, registry, "signalbox_proxy_backend_request_duration_seconds", "Test app ns canary", 2)

	third := route(routing.Policy{}, r.service("third"))
	third.Match.Path.Value = "/third"
	r.put("third", &routing.Config{Routes: []routing.Route{third}})
	r.get("/third")
	awaitSample(t, registry, requests, "5xx    other", 1)
}

func TestTailShowsWhatItsFilterChooses(t *testing.T) {
	r := newRig(t)
	r.filtered(&filterspec.BodyLimit{Bytes: 1})
	server := httptest.NewServer(r.proxy.Tail())
	defer server.Close()
	for query, want := range map[string]string{
		"host=none.test": "/unrouted", "host=*.test&status=2xx": "/served", "object=ns/app&cause=any": "/refused",
		"object=ns/&status=413": "/refused", "cause=loop_detected&cause=no_route": "/unrouted",
	} {
		response, err := server.Client().Get(server.URL + "?" + query)
		require.NoError(t, err)
		for range 2 {
			r.get("/served?token=secret", "Authorization: Bearer secret", "Cookie: a=secret")
			r.post("/refused", "too long")
			r.get("http://none.test/unrouted")
		}
		followed := bufio.NewScanner(response.Body)
		for range 2 {
			require.True(t, followed.Scan())
			assert.Contains(t, followed.Text(), `"path":"`+want+`"`, query)
			assert.NotContains(t, followed.Text(), "secret")
		}
		require.NoError(t, response.Body.Close())
	}
	response, err := server.Client().Get(server.URL + "?status=six")
	require.NoError(t, err)
	assert.Contains(t, r.read(response).Body, "such as 502")
}
