package proxy_test

import (
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

func TestCorrelationID(t *testing.T) {
	r := newRig(t)
	for generator, form := range map[string]string{"uuid#counter": `^[-0-9a-f]{36}#\d+$`, "uuid": `^[-0-9a-f]{36}$`, "tracker": `^127.0.0.1-80-\d+-\d+-1-[\d.]+$`} {
		r.plugged(named("correlation-id", `{"generator":"`+generator+`"}`))
		answer := r.get("/")
		assert.Regexp(t, form, answer.seen().Header.Get("Kong-Request-ID"))
		assert.NotEqual(t, answer.seen().Header.Get("Kong-Request-ID"), r.get("/").seen().Header.Get("Kong-Request-ID"))
		assert.Empty(t, answer.Header.Get("Kong-Request-ID"))
	}
	r.plugged(named("correlation-id", `{"header_name":"X-Trace","echo_downstream":true}`), named("key-auth", ""))
	assert.Equal(t, "mine", r.get("/", "X-Trace: mine").Header.Get("X-Trace"))
}

func corsHeaders(answer reply) map[string]string {
	found := map[string]string{}
	for name := range answer.Header {
		if short, ok := strings.CutPrefix(name, "Access-Control-"); ok || name == "Vary" {
			found[short] = answer.Header.Get(name)
		}
	}
	return found
}

func (r *rig) preflight(origin string) reply {
	return r.do(http.MethodOptions, "/", nil, "Origin: "+origin, "Access-Control-Request-Method: PUT", "Access-Control-Request-Headers: x-a")
}

func TestKongCORS(t *testing.T) {
	r := newRig(t)
	r.plugged(named("cors", `{"methods":["GET","PUT"],"max_age":60,"exposed_headers":["a","b"]}`), named("key-auth", ""))
	answer := r.preflight("https://a.test")
	assert.Equal(t, []any{200, ""}, []any{answer.Status, answer.Body})
	assert.Equal(t, map[string]string{"Allow-Origin": "*", "Allow-Methods": "GET,PUT", "Allow-Headers": "x-a", "Max-Age": "60"}, corsHeaders(answer))
	assert.Equal(t, map[string]string{"Allow-Origin": "*", "Expose-Headers": "a,b"}, corsHeaders(r.get("/")), "on a 401 too")

	for config, want := range map[string]map[string]string{
		`{"credentials":true}`:                            {"Allow-Origin": "https://a.test", "Allow-Credentials": "true", "Vary": "Origin"},
		`{"origins":["https://b.test"]}`:                  {"Allow-Origin": "https://b.test", "Vary": "Origin"},
		`{"origins":["https://a.test:443","http://b"]}`:   {"Allow-Origin": "https://a.test", "Vary": "Origin"},
		`{"origins":["[ab]\\.test"]}`:                     {"Allow-Origin": "https://a.test", "Vary": "Origin"},
		`{"origins":["https://a\\.tes","http://a.test"]}`: {"Vary": "Origin"},
	} {
		r.plugged(named("cors", config))
		assert.Equal(t, want, corsHeaders(r.get("/", "Origin: https://a.test")), config)
	}
	r.plugged(named("cors", `{"preflight_continue":true}`))
	answer = r.preflight("https://a.test")
	assert.Equal(t, http.MethodOptions, answer.seen().Method)
	assert.Empty(t, corsHeaders(answer))
}

func TestIPRestriction(t *testing.T) {
	r := newRig(t, trustLoopback)
	r.plugged(named("ip-restriction", `{"allow":["192.0.2.0/24"],"deny":["192.0.2.7"]}`))
	assert.Equal(t, 200, r.get("/", "X-Forwarded-For: 192.0.2.1").Status)
	assert.Equal(t, "403 IP address not allowed: 192.0.2.7", r.get("/", "X-Forwarded-For: 192.0.2.7").message())
	r.plugged(named("ip-restriction", `{"allow":["192.0.2.0/24"],"status":404,"message":"gone"}`))
	assert.Equal(t, "404 gone", r.get("/").message())
}

func TestRequestSizeLimiting(t *testing.T) {
	r := newRig(t)
	r.plugged(named("request-size-limiting", `{"allowed_payload_size":1,"size_unit":"kilobytes","require_content_length":true}`))
	fits := strings.Repeat("x", 1024)
	assert.Equal(t, fits, r.post("/", fits).seen().Body)
	assert.Equal(t, fits, r.do(http.MethodPost, "/", chunked(fits)).seen().Body)
	assert.Equal(t, "413 Request size limit exceeded", r.post("/", fits+"x").message())
	assert.Equal(t, "413 Request size limit exceeded", r.do(http.MethodPost, "/", chunked(fits+"x")).message())
	assert.Equal(t, 417, r.wire().get("/", "Content-Length: 2000", "Expect: 100-continue").Status)
	assert.Equal(t, "411 A valid Content-Length header is required", r.get("/").message())
}

func TestKongRateLimiting(t *testing.T) {
	r := newRig(t)
	r.put("ada", consumer("ada"))
	r.put("bob", consumer("bob"))
	plugins := []routing.Plugin{named("key-auth", ""), named("rate-limiting", `{"year":2}`)}
	r.plugged(plugins...)
	header := r.get("/", "Apikey: ada-key").Header
	for name, want := range map[string]string{"X-RateLimit-Limit-Year": "2", "X-RateLimit-Remaining-Year": "1", "RateLimit-Limit": "2", "RateLimit-Remaining": "1"} {
		assert.Equal(t, want, header.Get(name), name)
	}
	r.plugged(plugins...)
	assert.Equal(t, 200, r.get("/", "Apikey: ada-key").Status)
	refusal := r.get("/", "Apikey: ada-key")
	assert.Equal(t, "429 API rate limit exceeded", refusal.message(), "the count outlives an update")
	assert.Regexp(t, `^[1-9]\d*$`, refusal.Header.Get("Retry-After"))
	assert.Equal(t, refusal.Header.Get("RateLimit-Reset"), refusal.Header.Get("Retry-After"))
	assert.Equal(t, 200, r.get("/", "Apikey: bob-key").Status)

	once := namedAs("once", "rate-limiting", `{"year":1,"limit_by":"header","header_name":"x-team","hide_client_headers":true,"error_code":403}`)
	first, second := route(kongPolicy(once), r.echoService("app")), route(kongPolicy(once), r.echoService("app"))
	first.Kong, second.Kong, second.Match.Path.Value = &routing.KongRoute{Name: "first"}, &routing.KongRoute{Name: "second"}, "/second"
	r.serve(first, second)
	assert.Equal(t, []int{200, 403, 200, 200},
		[]int{r.get("/", "X-Team: a").Status, r.get("/", "X-Team: a").Status, r.get("/", "X-Team: b").Status, r.get("/second", "X-Team: a").Status})
	assert.Empty(t, r.get("/", "X-Team: a").Header.Get("Retry-After"))

	first.Policy, second.Policy = &routing.Policy{}, &routing.Policy{}
	r.serve(first, second)
	r.put("global", &routing.Config{GlobalPlugin: &once})
	assert.Equal(t, []int{200, 403}, []int{r.get("/").Status, r.get("/second").Status}, "a global plugin counts once for all routes")
}

func TestRequestTransformer(t *testing.T) {
	r := newRig(t)
	const lists = `"headers":[%[1]s],"querystring":[%[1]s],"body":[%[1]s]`
	r.plugged(named("request-transformer", fmt.Sprintf(`{"http_method":"PUT","remove":{%s},"rename":{%s},"replace":{%s},"add":{%s},"append":{%s}}`,
		fmt.Sprintf(lists, `"a"`), fmt.Sprintf(lists, `"b:c"`), fmt.Sprintf(lists, `"d:new","absent:1"`), fmt.Sprintf(lists, `"d:no","e:x:y"`), fmt.Sprintf(lists, `"c:more"`))))
	got := r.post("/?a=1&b=2&d=4", "a=1&b=2&d=4", "Content-Type: application/x-www-form-urlencoded", "A: 1", "B: 2", "D: 4").seen()
	const form = "c=2&d=new&e=x%3Ay&c=more"
	assert.Equal(t, []string{"PUT", "/?" + form, form}, []string{got.Method, got.URI, got.Body})
	assert.Equal(t, [][]string{nil, nil, {"2", "more"}, {"new"}, {"x:y"}, nil},
		[][]string{got.Header["A"], got.Header["B"], got.Header["C"], got.Header["D"], got.Header["E"], got.Header["Absent"]})
	assert.JSONEq(t, `{"c":["more"],"d":"new","e":"x:y"}`, r.post("/", `{"a":1,"b":2,"d":4}`, "Content-Type: application/json").seen().Body)
	assert.Equal(t, "{torn", r.post("/", "{torn", "Content-Type: application/json").seen().Body)

	const part = "--z\r\nContent-Disposition: form-data; name=%s\r\n\r\n%s\r\n"
	body := r.post("/", fmt.Sprintf(part+part+"--z--\r\n", "a", "1", "b", "2"), "Content-Type: multipart/form-data; boundary=z").seen().Body
	parsed, err := multipart.NewReader(strings.NewReader(body), "z").ReadForm(1 << 20)
	require.NoError(t, err)
	assert.Equal(t, map[string][]string{"c": {"2"}, "d": {"no"}, "e": {"x:y"}}, parsed.Value)
}

func regexRoute(t *testing.T, expression string, policy routing.Policy, backends ...routing.Backend) routing.Route {
	t.Helper()
	matched := route(policy, backends...)
	var err error
	matched.Match.Path, err = routing.RegexPath(expression, routing.RegexOptions{})
	require.NoError(t, err)
	return matched
}

func TestRequestTransformerTemplates(t *testing.T) {
	r := newRig(t)
	policy := kongPolicy(named("request-transformer", `{"remove":{"headers":["x-in"]},"replace":{"uri":"/to/$(uri_captures[1])","headers":["host:inner.test"]},
		"add":{"headers":["x-out:$(headers['x-in'])-$(query_params.q or \"none\")-$(uri_captures.rest)"]}}`))
	policy.Filters = []routing.Filter{&filterspec.Rewrite{EndpointHost: true, Path: &filterspec.PathChange{Prefix: new("")}}}
	r.serve(regexRoute(t, "/from-(?P<rest>.*)", policy, r.echoService("app")))
	got := r.get("/from-a%2Fb", "X-In: 1").seen()
	assert.Equal(t, []string{"/to/a%2Fb", "inner.test", "1-none-a/b"}, []string{got.URI, got.Host, got.Header.Get("X-Out")})
	assert.Equal(t, "-%0D%0AX: 1-a", r.get("/from-a?q=%0D%0AX:%201").seen().Header.Get("X-Out"))
	assert.Equal(t, 400, r.get("/from-../secret").Status)
}

func TestResponseTransformer(t *testing.T) {
	r := newRig(t)
	backend := r.service("app", r.pod(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
		w.Header().Set("Old", r.Header.Get("Accept-Encoding")+"1")
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	}))
	r.serve(route(kongPolicy(named("response-transformer", `{"remove":{"json":["secret"]},"rename":{"headers":["Old:New"],"json":["a:b"]},
		"add":{"headers":["X-Added:1"],"json":["n:1.5","t:true","s:text"],"json_types":["number","boolean"]},"append":{"json":["list:2"],"json_types":["number"]}}`)), backend))
	answer := r.post("/", `{"secret":1,"a":12345678901234567890,"list":[1]}`, "Content-Type: application/json; charset=utf-8", "Accept-Encoding: gzip")
	assert.Equal(t, `{"b":12345678901234567890,"list":[1,2],"n":1.5,"s":"text","t":true}`, answer.Body) // Digits must survive.
	assert.Equal(t, []string{"", "1", "1"}, []string{answer.Header.Get("Old"), answer.Header.Get("New"), answer.Header.Get("X-Added")})
	assert.Equal(t, "{broken", r.post("/", "{broken", "Content-Type: application/json").Body)
	assert.Contains(t, r.post("/", `{"secret":1}`, "Content-Type: text/plain").Body, "secret")
	assert.Equal(t, 502, r.post("/", `{"secret":"`+strings.Repeat("x", 8<<20)+`"}`, "Content-Type: application/json").Status)
}

func TestRequestTermination(t *testing.T) {
	r := newRig(t)
	for config, want := range map[string]string{
		`{}`: `503 {"message":"Service unavailable"}`, `{"status_code":403,"message":"<no>"}`: `403 {"message":"<no>"}`,
		`{"status_code":418}`: "418 ", `{"status_code":200,"body":"hi","content_type":"text/plain"}`: "200 hi",
	} {
		r.plugged(named("request-termination", config))
		answer := r.get("/")
		assert.Equal(t, want, fmt.Sprint(answer.Status, " ", answer.Body))
	}
	r.plugged(named("request-termination", `{"trigger":"debug","echo":true,"status_code":202}`))
	assert.Equal(t, []int{200, 202, 202}, []int{r.get("/").Status, r.get("/?debug").Status, r.get("/", "Debug: 1").Status})
	assert.Contains(t, r.post("/?debug=1", "sent").Body, `"query":{"debug":"1"},"raw_body":"sent"`)
	r.plugged(named("request-termination", ""), named("key-auth", ""))
	assert.Equal(t, 401, r.get("/").Status, "authentication comes first")
}

func TestPrometheusPlugin(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	r := newRig(t, func(o *proxy.Options) { o.Metrics = registry })
	r.put("ada", consumer("ada"))
	r.plugged(named("prometheus", "{}"))
	r.get("/")
	assert.Empty(t, samples(t, registry, "kong_http_requests_total"), "off by default")

	r.plugged(named("key-auth", ""), named("prometheus",
		`{"status_code_metrics":true,"per_consumer":true,"latency_metrics":true,"bandwidth_metrics":true,"upstream_health_metrics":true}`))
	r.get("/")
	r.post("/", "12345", "Apikey: ada-key")
	awaitSample(t, registry, "kong_http_requests_total", "401  ns.app.spec ns.app.80 kong default", 1)
	awaitSample(t, registry, "kong_http_requests_total", "200 ada ns.app.spec ns.app.80 service default", 1)
	awaitSample(t, registry, "kong_bandwidth_bytes", "ada ingress ns.app.spec ns.app.80 default", 5)
	awaitSample(t, registry, "kong_upstream_latency_ms", "ns.app.spec ns.app.80 default", 1)
	awaitSample(t, registry, "kong_upstream_target_health", "10.0.0.2:8080 healthchecks_off http 10.0.0.2:8080 ns.app.80", 1)
}

func TestNoBodyStepsRoundARemoval(t *testing.T) {
	r := newRig(t)
	r.plugged(named("request-transformer", `{"remove":{"body":["admin"]}}`))
	for _, headers := range [][]string{
		{"Content-Type: application/json-patch+json"}, {"Content-Type: Application/JSON;x"}, {"Content-Type: text/plain", "Content-Type: application/json"},
	} {
		assert.JSONEq(t, `{"n":1}`, r.post("/", `{"admin":true,"n":1}`, headers...).seen().Body, headers)
	}
	assert.JSONEq(t, `[{"path":"admin"}]`, r.post("/", `[{"path":"admin"}]`, "Content-Type: application/json-patch+json").seen().Body)
	assert.Equal(t, 400, r.post("/", `{"admin":true,"n":NaN}`, "Content-Type: application/json").Status, "other parsers accept this")
	assert.Equal(t, 400, r.post("/", "--z\r\nContent-Disposition: form-data; name=admin\r\n\r\n1", "Content-Type: multipart/form-data; boundary=z").Status)
}

func TestAnOriginWithoutASchemeMatchesNoBrowser(t *testing.T) {
	r := newRig(t)
	r.plugged(named("cors", `{"origins":["a.test","b.test"],"credentials":true}`))
	for _, origin := range []string{"https://a.test:8443", "http://a.test"} {
		assert.Empty(t, r.get("/", "Origin: "+origin).Header.Get("Access-Control-Allow-Origin"))
	}
}

func TestPluginsSeeTheResponseInKongsOrder(t *testing.T) {
	r := newRig(t)
	r.plugged(named("response-transformer", `{"remove":{"headers":["RateLimit-Limit","Access-Control-Allow-Origin"]},"add":{"headers":["X-Seen:1"]}}`),
		named("rate-limiting", `{"year":1}`), named("cors", ""))
	for _, want := range []int{200, 429} {
		answer := r.get("/")
		assert.Equal(t, []any{want, "0", "1", "", ""}, []any{answer.Status, answer.Header.Get("RateLimit-Remaining"), answer.Header.Get("X-Seen"),
			answer.Header.Get("RateLimit-Limit"), answer.Header.Get("Access-Control-Allow-Origin")})
	}
}

func TestWhatPluginsShareGoesWithItsLastUser(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	r := newRig(t, func(o *proxy.Options) { o.Metrics = registry })
	counting := named("prometheus", `{"status_code_metrics":true}`)
	const series = "200  ns.app.spec ns.app.80 service default"
	r.plugged(counting)
	r.get("/")
	r.put("global", &routing.Config{GlobalPlugin: &counting})
	r.plugged()
	r.get("/")
	awaitSample(t, registry, "kong_http_requests_total", series, 2)
	r.remove("global")
	require.Eventually(t, func() bool { return len(samples(t, registry, "kong_http_requests_total")) == 0 }, patience, tick)
	r.plugged(counting)
	r.get("/")
	awaitSample(t, registry, "kong_http_requests_total", series, 1)
}
