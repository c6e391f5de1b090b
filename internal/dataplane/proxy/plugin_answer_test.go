package proxy_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

func TestKongsResponseHeaders(t *testing.T) {
	r := newRig(t)
	r.plugged(named("request-termination", `{"trigger":"stop"}`))
	proxied, own := r.get("/"), r.get("/?stop")
	assert.Equal(t, proxied.seen().Header["X-Kong-Request-Id"], proxied.Header["X-Kong-Request-Id"])
	assert.Equal(t, "1.1 signalbox", proxied.Header.Get("Via"))
	assert.Regexp(t, `^\d+ \d+ $`, proxied.Header.Get("X-Kong-Proxy-Latency")+" "+proxied.Header.Get("X-Kong-Upstream-Latency")+" "+proxied.Header.Get("X-Kong-Response-Latency"))
	assert.Regexp(t, `^\w{32} \d+ $`, own.Header.Get("X-Kong-Request-Id")+" "+own.Header.Get("X-Kong-Response-Latency")+" "+own.Header.Get("Via"))
	r.filtered()
	assert.NotContains(t, r.get("/").Header, "X-Kong-Request-Id")
}

func TestTransformersWriteJSONAsKongDoes(t *testing.T) {
	r := newRig(t)
	backend := r.service("app", r.pod(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"text":"a","list":["a"],"number":1}`)
	}))
	r.serve(route(kongPolicy(named("response-transformer", `{"add":{"json":["quoted:\"v\""]},"append":{"json":["new:v","text:v","list:v","number:v"]}}`)), backend))
	assert.JSONEq(t, `{"quoted":"\"v\"","new":["v"],"text":["a","v"],"list":["a","v"],"number":["v"]}`, r.get("/").Body)
	r.plugged(named("request-transformer", `{"append":{"body":["new:v"]}}`))
	assert.JSONEq(t, `{"new":["v"]}`, r.post("/", `{}`, "Content-Type: application/json").seen().Body)
}

func TestAFormGoesIntoTheQueryUnderGET(t *testing.T) {
	r := newRig(t)
	r.plugged(named("request-transformer", `{"http_method":"GET","remove":{"body":["secret"]}}`))
	got := r.post("/?a=1", "a=2&b=x y#\r\n&secret=s", "Content-Type: application/x-www-form-urlencoded").seen()
	assert.Equal(t, "GET /?a=1&a=2&b=x%20y%23%0D%0A", got.Method+" "+got.URI)
	assert.Equal(t, "/", r.post("/", `{"a":1}`, "Content-Type: application/json").seen().URI)
}

func TestStrippedPaths(t *testing.T) {
	r := newRig(t)
	backend := r.echoService("app")
	for _, c := range []struct {
		match                     routing.PathMatch
		base, asked, sent, prefix string
	}{
		{routing.PathMatch{Type: routing.PathPrefix, Value: "/api"}, "", "/api/a", "/a", "/api/"},
		{routing.PathMatch{Type: routing.PathPrefix, Value: "/api"}, "", "/api", "/", "/api"},
		{routing.PathMatch{Type: routing.PathPrefix, Value: "/api/"}, "/base", "/api/", "/base/", "/api/"},
		{routing.PathMatch{Type: routing.PathStringPrefix, Value: "/v1/"}, "/base", "/v1/", "/base/", "/v1/"},
		{routing.PathMatch{Type: routing.PathStringPrefix, Value: "/v1"}, "/base/", "/v1", "/base", "/v1"},
		{routing.PathMatch{Type: routing.PathStringPrefix, Value: "/v1"}, "/base", "/v1a", "/base/a", "/v1"},
		{routing.PathMatch{Type: routing.PathStringPrefix, Value: "/"}, "/base", "/", "/base", ""},
		{routing.PathMatch{Type: routing.PathStringPrefix, Value: "/"}, "/base/", "/", "/base/", ""},
	} {
		stripped := route(routing.Policy{Dialect: routing.Kong, Filters: []routing.Filter{&filterspec.Rewrite{ForwardStripped: true, Path: &filterspec.PathChange{Prefix: new(""), Prepend: c.base}}}}, backend)
		stripped.Match.Path = c.match
		r.serve(stripped)
		got := r.get(c.asked).seen()
		assert.Equal(t, []string{c.sent, c.prefix}, []string{got.URI, got.Header.Get("X-Forwarded-Prefix")}, c)
	}
}

func TestSmallDifferencesOfAuthenticationAndCORS(t *testing.T) {
	r := newRig(t)
	r.put("guest", consumer("guest"))
	r.plugged(named("jwt", `{"realm":"r"}`))
	assert.Equal(t, `Bearer realm="r", error="invalid_token"`, r.get("/?jwt=x").Header.Get("WWW-Authenticate"))
	r.plugged(named("basic-auth", `{"hide_credentials":true,"anonymous":"guest"}`))
	assert.NotContains(t, r.get("/", "Authorization: Basic YTpi").seen().Header, "Authorization")
	r.plugged(named("cors", `{"allow_origin_absent":false}`))
	assert.Equal(t, []string{"", "*"}, []string{r.get("/").Header.Get("Access-Control-Allow-Origin"), r.get("/", "Origin: https://a.test").Header.Get("Access-Control-Allow-Origin")})
}

func TestAGlobalLogSeesRequestsWithoutARoute(t *testing.T) {
	stdout := make(lineWriter, 1)
	r := newRig(t, func(o *proxy.Options) { o.Stdout = stdout })
	log := named("file-log", `{"path":"/dev/stdout"}`)
	r.put("log", &routing.Config{GlobalPlugin: &log})
	r.get("/")
	assert.Equal(t, "404", at(t, receive(t, stdout), "response.status"))
}

func TestRedirectPlugin(t *testing.T) {
	r := newRig(t)
	r.plugged(named("redirect", `{"location":"https://new.test/page?x=1"}`))
	got := r.get("/a?b=c")
	assert.Equal(t, []any{301, "https://new.test/page?x=1", "redirecting"}, []any{got.Status, got.Header.Get("Location"), got.Body})
	r.plugged(named("redirect", `{"location":"https://new.test:8443/page?x=1#top","keep_incoming_path":true,"status_code":307}`))
	got = r.get("/a%2Fb?b=c")
	assert.Equal(t, []any{307, "https://new.test:8443/a%2Fb?b=c#top"}, []any{got.Status, got.Header.Get("Location")})
}

func TestGRPCWeb(t *testing.T) {
	r := newRig(t)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer()
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	backend := r.service("app", r.podAt(listener.Addr().String()))
	backend.Protocol = routing.HTTP2
	stripped := route(kongPolicy(named("grpc-web", `{"allow_origin_header":"https://a.test","pass_stripped_path":true}`)), backend)
	stripped.Match.Path, stripped.Kong = routing.PathMatch{Type: routing.PathPrefix, Value: "/rpc"}, &routing.KongRoute{StripPath: true}
	r.serve(stripped)

	const check, empty = "/rpc/grpc.health.v1.Health/Check", "\x00\x00\x00\x00\x00"
	const serving = "\x00\x00\x00\x00\x02\x08\x01" + "\x80\x00\x00\x00\x1egrpc-status:0\r\ngrpc-message:\r\n"
	for _, client := range []*http.Client{r.client, r.http2Client()} {
		r.client = client
		got := r.post(check, empty, "Content-Type: application/grpc-web+proto")
		assert.Equal(t, []any{serving, "application/grpc-web+proto", "https://a.test", 0},
			[]any{got.Body, got.Header.Get("Content-Type"), got.Header.Get("Access-Control-Allow-Origin"), len(got.Trailer)})
		assert.Contains(t, r.post(check+"Other", empty, "Content-Type: application/grpc-web").Body, "grpc-status:12\r\n")
	}
	var decoded []byte
	for group := range slices.Chunk([]byte(r.post(check, "AAA=AAAA", "Content-Type: application/grpc-web-text").Body), 4) {
		decoded, err = base64.StdEncoding.AppendDecode(decoded, group)
		require.NoError(t, err)
	}
	assert.Equal(t, serving, string(decoded))
	assert.Equal(t, []int{400, 400}, []int{r.post(check, "{}", "Content-Type: application/json").Status, r.post(check, "!!!!", "Content-Type: application/grpc-web-text").Status})
	assert.Equal(t, "content-type,x-grpc-web,x-user-agent", r.do(http.MethodOptions, check, nil).Header.Get("Access-Control-Allow-Headers"))
}

func TestProxyCache(t *testing.T) {
	r := newRig(t)
	var calls atomic.Int64
	// The backend sends the headers that it is asked for.
	backend := r.service("app", r.pod(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		for _, header := range request.Header["Send"] {
			name, value, _ := strings.Cut(header, ": ")
			w.Header().Set(name, value)
		}
		if request.URL.Path == "/teapot" {
			w.WriteHeader(http.StatusTeapot)
		}
		_, _ = fmt.Fprintf(w, `{"call":%d}`, calls.Add(1))
	}))
	cached := func(config string, others ...routing.Plugin) {
		r.serve(route(kongPolicy(append(others, namedAs(config, "proxy-cache", `{"strategy":"memory"`+config+`}`))...), backend))
	}
	expect := func(want, target string, headers ...string) {
		t.Helper()
		assert.Equal(t, want, r.get(target, headers...).Header.Get("X-Cache-Status"), "%s %v", target, headers)
	}

	cached("", named("response-transformer", `{"append":{"headers":["X-Once:1"],"json":["once:1"]}}`))
	miss, hit := r.get("/a?x=1&y=2", "Send: Set-Cookie: mine=1"), r.get("/a?y=2&x=1")
	assert.Equal(t, []string{"Miss", "mine=1"}, []string{miss.Header.Get("X-Cache-Status"), miss.Header.Get("Set-Cookie")})
	assert.Subset(t, hit.Header, http.Header{"X-Cache-Status": {"Hit"}, "X-Once": {"1"}, "X-Cache-Key": miss.Header["X-Cache-Key"]})
	assert.Equal(t, []any{miss.Body, "", 64}, []any{hit.Body, hit.Header.Get("Set-Cookie"), len(hit.Header.Get("X-Cache-Key"))})
	assert.Regexp(t, `^\d+$`, hit.Header.Get("Age"))
	expect("Hit", "/a?x=1&y=2", "Cache-Control: no-cache")
	expect("Miss", "/a?x=1")
	expect("Miss", "/A?x=1")
	expect("Miss", "/a?x=1", "Authorization: Bearer other")
	expect("Bypass", "/teapot")
	expect("Bypass", "/html", "Send: Content-Type: text/html")
	expect("Bypass", "/charset", "Send: Content-Type: application/json; charset=utf-8")
	expect("Miss", "/vary", "Send: Vary: Accept-Language", "Accept-Language: de")
	expect("Hit", "/vary", "Accept-Language: de")
	expect("Miss", "/vary", "Accept-Language: fr")
	assert.Equal(t, "Bypass", r.post("/a", "").Header.Get("X-Cache-Status"))

	expect("Bypass", "/private", "Send: Cache-Control: private, no-store")
	expect("Miss", "/page")
	expect("Miss", "/page", "Cookie: user=ada")
	expect("Hit", "/page", "Cookie: user=ada")
	expect("Miss", "/page", "Cookie: user=bob")
	expect("Miss", "/logo", "Cookie: user=ada", "Send: Cache-Control: public")
	expect("Hit", "/logo", "Cookie: user=bob")

	r.put("ada", consumer("ada"))
	r.put("bob", consumer("bob"))
	cached(`,"vary_query_params":["x"],"vary_headers":["X-Tier"],"ignore_uri_case":true,"content_type":["*/*"]`, named("key-auth", ""))
	expect("Miss", "/b?x=1&apikey=ada-key")
	expect("Hit", "/B?x=1&y=2&apikey=ada-key")
	expect("Miss", "/b?x=1&apikey=bob-key")
	expect("Miss", "/b?x=1&apikey=ada-key", "X-Tier: gold")
	assert.Equal(t, 401, r.get("/b?x=1").Status)

	cached(`,"cache_control":true,"storage_ttl":3600`)
	expect("Bypass", "/c")
	expect("Bypass", "/c", "Send: Cache-Control: private, max-age=60")
	assert.Equal(t, 504, r.get("/c", "Cache-Control: only-if-cached").Status)
	expect("Miss", "/c", "Send: Cache-Control: max-age=600")
	expect("Hit", "/c", "Cache-Control: only-if-cached, min-fresh=10")
	expect("Bypass", "/c", "Cache-Control: no-store")
	expect("Refresh", "/c", "Cache-Control: min-fresh=700", "Send: Cache-Control: max-age=600")
	expect("Refresh", "/c", "Cache-Control: max-age=0", "Send: Cache-Control: max-age=1")
	require.Eventually(t, func() bool { return r.get("/c").Header.Get("X-Cache-Status") == "Bypass" }, patience, 50*time.Millisecond)
	expect("Hit", "/c", "Cache-Control: max-stale=600")

	cached(`,"response_headers":{"X-Cache-Status":false}`)
	expect("", "/d")
	expect("Hit", "/d", "Kong-Debug: 1")

	copies := r.service("copies", r.pod(status(http.StatusOK)))
	for _, filter := range []routing.Filter{&filterspec.CORS{AnyOrigin: true}, &filterspec.Mirror{Backend: copies, Share: 1}} {
		beside := kongPolicy(named("proxy-cache", ""))
		beside.Filters = []routing.Filter{filter}
		r.serve(route(beside, backend))
		expect("Miss", "/"+filter.FilterName())
		expect("Hit", "/"+filter.FilterName())
	}

	guarded := kongPolicy(named("proxy-cache", ""))
	guarded.Filters = []routing.Filter{&filterspec.RateLimit{ID: "a", Requests: 1, Per: time.Hour}}
	r.serve(route(guarded, backend))
	expect("Miss", "/e")
	assert.Equal(t, 429, r.get("/e").Status, "no hit gets past a filter that follows the plugins")
}

func TestFurtherCasesOfKongsSpecs(t *testing.T) {
	r := newRig(t)
	r.plugged(named("jwt", `{"header_names":["X-Token"]}`))
	assert.Equal(t, "401 Bad token; invalid JSON", r.get("/", "X-Token: Bearer a", "X-Token: Bearer b").message(), "only a header's first line counts")

	r.plugged(named("cors", `{"origins":["https://a.test","https://b.test"]}`))
	assert.Equal(t, "https://a.test", r.get("/", "Origin: https://a.test:443").Header.Get("Access-Control-Allow-Origin"))

	r.plugged(named("request-transformer", `{"append":{"body":["a:appended"]}}`))
	const form = "--b\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\nown\r\n--b--\r\n"
	assert.Equal(t, form, r.post("/", form, "Content-Type: multipart/form-data; boundary=b").seen().Body)

	r.plugged(named("key-auth", ""))
	assert.Equal(t, "401 No API key found in request", r.get("/?apikey[]=a&apikey[1]=b").message())

	echo := route(kongPolicy(named("request-termination", `{"echo":true}`)), r.echoService("app"))
	var err error
	echo.Match.Path, err = routing.RegexPath(`/users/(?P<id>\d+)`, routing.RegexOptions{Ungrouped: true})
	require.NoError(t, err)
	r.serve(echo)
	echoed := r.post("/users/7", `{"a":"b"}`, "Content-Type: application/json").Body
	assert.Equal(t, []string{"b", "7", "7"}, []string{at(t, echoed, "request.body.a"), at(t, echoed, "request.uri_captures.named.id"), at(t, echoed, "request.uri_captures.unnamed.0")})
}

func TestRequireGRPC(t *testing.T) {
	r := newRig(t)
	r.filtered(&filterspec.RequireGRPC{TLS: true})
	const call = "Content-Type: application/grpc"
	assert.Equal(t, "415 Non-gRPC request matched gRPC route", r.get("/").message())
	assert.Equal(t, "426 Please use HTTP2 protocol", r.post("/", "", call).message())
	r.client = r.http2Client()
	assert.Subset(t, r.post("/", "", call).Header, http.Header{"Grpc-Status": {"1"}, "Grpc-Message": {"gRPC request matched gRPCs route"}})
	assert.Equal(t, "app", r.post("https://app.test/", "", call).seen().Pod)
}

func TestOnlyARouteOfTheSameNamespaceIsReentered(t *testing.T) {
	r := newRig(t)
	trip := r.echoService("trip")
	trip.Reenters = true
	r.serve(route(routing.Policy{Filters: []routing.Filter{&filterspec.Rewrite{Host: routing.Text("inner.test")}}}, trip))
	inner := route(routing.Policy{}, r.echoService("inner"))
	inner.Host, inner.Scope = "inner.test", routing.ClusterLocal
	for namespace, want := range map[string]string{"ns": "inner", "other": "trip"} {
		object := &report.Object{ID: report.ID{Kind: "Test", Namespace: namespace, Name: "inner"}}
		r.model.Put(object, &routing.Config{Routes: []routing.Route{inner}})
		r.model.Commit()
		assert.Equal(t, want, r.get("/").seen().Pod)
		r.model.Remove(object.ID)
	}
}
