package proxy_test

import (
	"crypto/sha256"
	"io"
	"maps"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

func (r reply) redirect() string { return strconv.Itoa(r.Status) + " " + r.Header.Get("Location") }

func TestRequireHTTPS(t *testing.T) {
	r := newRig(t)
	r.filtered(&filterspec.AddressList{Allow: prefixes("192.0.2.0/24")}, &filterspec.RequireHTTPS{Status: 308, IfCertificate: true, TrimSlash: true})
	assert.Equal(t, 403, r.get("/").Status, "the host has no certificate")
	r.put("tls", &routing.Config{Certificates: []routing.Certificate{{Host: appHost}}})
	assert.Equal(t, "308 https://app.test/a%2F/?b", r.get("/a%2F/?b/", "Host: app.test:8000", "X-Forwarded-Proto: https").redirect())
	assert.Equal(t, 403, r.get("https://app.test/").Status)
}

func TestRedirect(t *testing.T) {
	r := newRig(t)
	for want, filter := range map[string]*filterspec.Redirect{
		"302 http://other.test:8000/old/a%2Fb?q": {Host: "other.test"},
		"301 https://app.test/old/a%2Fb?q":       {Status: 301, Scheme: "https"},
		"302 https://app.test:8443/old/a%2Fb?q":  {Scheme: "https", Port: 8443},
		"307 http://app.test/new/a%2Fb?q":        {Status: 307, Port: 80, Path: &filterspec.PathChange{Prefix: new("/new")}},
		"302 http://app.test:8000/full?q":        {Path: &filterspec.PathChange{Full: routing.Text("/full")}},
		"302 https://x.test/?a&q#top":            {URL: routing.Text("https://x.test/?a#top"), KeepQuery: true},
		"302 /old/a%2Fb":                         {URL: routing.Template{{Text: "/"}, {Variable: routing.VarPath}}},
	} {
		old := route(routing.Policy{Filters: []routing.Filter{filter}})
		old.Match.Path.Value = "/old"
		r.serve(old)
		assert.Equal(t, want, r.get("/old/a%2Fb?q", "Host: app.test:8000").redirect())
	}
}

func TestRewrite(t *testing.T) {
	r := newRig(t)
	backend := r.echoService("app")
	r.serve(regexRoute(t, "/app(.*)", routing.Policy{Filters: []routing.Filter{&filterspec.Rewrite{
		Host: routing.Text("inner.test"), ForwardedPrefix: routing.Text("/app"),
		Path: &filterspec.PathChange{Full: routing.Template{{Text: "/static/"}, {Variable: routing.VarCapture, Text: "1"}}},
	}}}, backend))
	got := r.get("/%61ppteam%2Fapp%20x?q").seen()
	assert.Equal(t, []string{"/static/team%2Fapp%20x?q", "inner.test", "/app"}, []string{got.URI, got.Host, got.Header.Get("X-Forwarded-Prefix")})
	assert.Equal(t, 400, r.get("/app../secret").Status)

	stripped := route(routing.Policy{Dialect: routing.Kong, Filters: []routing.Filter{
		&filterspec.Rewrite{EndpointHost: true, ForwardStripped: true, Path: &filterspec.PathChange{Prefix: new(""), Prepend: "/base"}},
	}}, backend)
	stripped.Match.Path.Value = "/app"
	r.serve(stripped)
	got = r.get("/app/x").seen()
	assert.Equal(t, []string{"/base/x", "10.0.0.1:8080", "/app/"}, []string{got.URI, got.Host, got.Header.Get("X-Forwarded-Prefix")})
}

func TestHeaderFilters(t *testing.T) {
	r := newRig(t)
	backend := r.echoService("app")
	backend.Filters = []routing.Filter{&filterspec.RequestHeaders{HeaderChanges: filterspec.HeaderChanges{Add: []filterspec.Header{{Name: "X-Add", Value: "backend"}}}}}
	r.serve(route(routing.Policy{Filters: []routing.Filter{
		&filterspec.RequestHeaders{HeaderChanges: filterspec.HeaderChanges{
			Remove: []string{"X-Real-Ip"}, Set: []filterspec.Header{{Name: "X-Set", Value: "new"}}, Add: []filterspec.Header{{Name: "X-Add", Value: "route"}},
		}},
		&filterspec.SwapHeader{Name: "K-Network-Hash", From: "override", To: "abc"},
		&filterspec.ResponseHeaders{HeaderChanges: filterspec.HeaderChanges{Remove: []string{"X-Pod"}}},
		&filterspec.ResponseHeaders{HeaderChanges: filterspec.HeaderChanges{Set: []filterspec.Header{{Name: "X-Secure", Value: "1"}}}, OnlyHTTPS: true},
	}}, backend))
	answer := r.get("/", "X-Set: old", "X_Set: old", "X-Add: client", "K-Network-Hash: override")
	got := answer.seen().Header
	assert.Equal(t, [][]string{nil, {"new"}, nil, {"client", "route", "backend"}, {"abc"}},
		[][]string{got["X-Real-Ip"], got["X-Set"], got["X_set"], got["X-Add"], got["K-Network-Hash"]})
	assert.Empty(t, answer.Header.Get("X-Pod")+answer.Header.Get("X-Secure"))
	answer = r.get("https://app.test/", "K-Network-Hash: other")
	assert.Equal(t, []string{"1", "other"}, []string{answer.Header.Get("X-Secure"), answer.seen().Header.Get("K-Network-Hash")})
}

type unknownFilter struct{}

func (unknownFilter) FilterName() string { return "unknown" }

func TestAFilterThatCannotRunClosesItsRoute(t *testing.T) {
	r := newRig(t)
	for _, filter := range []routing.Filter{
		unknownFilter{}, &filterspec.RateLimit{}, &filterspec.Redirect{Status: 1}, &filterspec.AnyOf{Filters: []routing.Filter{&filterspec.Rewrite{}}},
		&filterspec.ResponseHeaders{HeaderChanges: filterspec.HeaderChanges{Set: []filterspec.Header{{Name: "X", Value: "a\r\nb"}}}},
		&filterspec.ExternalAuth{URL: routing.Template{{Text: "http://"}, {Variable: routing.VarHeader, Text: "X-Server"}, {Text: "/auth"}}},
	} {
		findings := r.put("app", &routing.Config{Routes: []routing.Route{route(routing.Policy{Filters: []routing.Filter{filter}}, r.echoService("app"))}})
		assert.True(t, findings.Refused(), filter.FilterName())
		assert.Contains(t, r.entry().Program.Closed(), filter.FilterName())
		assert.Equal(t, 503, r.get("/").Status)
	}
}

func TestMirror(t *testing.T) {
	r := newRig(t)
	copies := make(chan string, 8)
	stuck := r.service("copy", r.pod(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		copies <- r.RequestURI + " " + string(body)
		<-r.Context().Done()
	}))
	r.filtered(&filterspec.Mirror{Backend: stuck, Share: 0})
	r.get("/never")
	r.filtered(&filterspec.Mirror{Backend: stuck, Share: 1}, &filterspec.Mirror{Backend: r.service("empty"), Share: 1})
	assert.Equal(t, 200, r.get("/a").Status)
	assert.Equal(t, "/a ", receive(t, copies))
	assert.Equal(t, "sized", r.post("/b", "sized").seen().Body)
	assert.Equal(t, "/b sized", receive(t, copies))
	assert.Equal(t, "chunks", r.do(http.MethodPost, "/c", chunked("chunks")).seen().Body)
	assert.Equal(t, "/c chunks", receive(t, copies))
}

func TestCORS(t *testing.T) {
	r := newRig(t)
	r.filtered(&filterspec.CORS{
		Origins: []*regexp.Regexp{regexp.MustCompile(`https://a\.test`)}, Methods: "*", Headers: "*", Expose: "x-b", MaxAge: 5, Credentials: true,
	})
	simple := map[string]string{"Allow-Origin": "https://a.test", "Allow-Credentials": "true", "Expose-Headers": "x-b", "Vary": "Origin"}
	assert.Equal(t, simple, corsHeaders(r.get("/", "Origin: https://a.test")))
	maps.Copy(simple, map[string]string{"Allow-Methods": "PUT", "Allow-Headers": "x-a", "Max-Age": "5"})
	assert.Equal(t, simple, corsHeaders(r.preflight("https://a.test")))
	foreign := r.preflight("https://a.test.evil.test")
	assert.Equal(t, []any{204, map[string]string{"Vary": "Origin"}}, []any{foreign.Status, corsHeaders(foreign)})

	r.filtered(&filterspec.NginxCORS{CORS: filterspec.CORS{AnyOrigin: true, Methods: "GET", MaxAge: -1}})
	assert.Equal(t, 204, r.do(http.MethodOptions, "/", nil).Status)
	assert.Equal(t, map[string]string{"Allow-Origin": "*", "Allow-Methods": "GET"}, corsHeaders(r.get("/")))
	r.filtered(&filterspec.NginxCORS{})
	assert.Equal(t, http.MethodOptions, r.preflight("https://a.test").seen().Method)
}

func TestBodyLimitAndBuffering(t *testing.T) {
	r := newRig(t)
	r.filtered(&filterspec.BodyLimit{Bytes: 4})
	assert.Equal(t, []int{200, 413, 200, 413}, []int{
		r.post("/", "1234").Status, r.post("/", "12345").Status,
		r.do(http.MethodPost, "/", chunked("1234")).Status, r.do(http.MethodPost, "/", chunked("12345")).Status,
	})
	r.filtered(&filterspec.BodyLimit{Bytes: 2 << 20}, &filterspec.BufferRequest{})
	for _, body := range []string{"small", strings.Repeat("0123456789", 150_000)} {
		got := r.do(http.MethodPost, "/", chunked(body)).seen()
		assert.Equal(t, int64(len(body)), got.Length)
		assert.Equal(t, sha256.Sum256([]byte(body)), sha256.Sum256([]byte(got.Body)))
	}
	r.filtered(&filterspec.BodyLimit{Bytes: 4}, &filterspec.BufferRequest{})
	dials := r.dials.Load()
	assert.Equal(t, 413, r.do(http.MethodPost, "/", chunked("12345")).Status)
	assert.Equal(t, dials, r.dials.Load())
}

func TestErrorPages(t *testing.T) {
	r := newRig(t)
	pages := routing.Policy{Filters: []routing.Filter{&filterspec.ErrorPages{Statuses: []int{404}, Backend: r.echoService("pages")}}}
	r.serve(route(pages, r.service("app", r.pod(status(404)))))
	got := r.post("/x?y", "body", "Accept: text/html").seen()
	assert.Equal(t, []string{"pages", "POST", "/?y", "404", "/x?y", "text/html", "app"},
		[]string{got.Pod, got.Method, got.URI, got.Header.Get("X-Code"), got.Header.Get("X-Original-Uri"), got.Header.Get("X-Format"), got.Header.Get("X-Service-Name")})
	r.service("app", r.pod(status(500)))
	assert.Equal(t, 500, r.get("/").Status)
	r.service("app")
	got = r.post("/x", "body").seen()
	assert.Equal(t, []string{"pages", "/x", "body"}, []string{got.Pod, got.URI, got.Body})
	r.service("pages", r.podAt(""))
	assert.Equal(t, 503, r.get("/").Status, "the first answer stands if there is no page")
}

func TestTheServersStepsRunBeforeARoutesOwn(t *testing.T) {
	tag := func(value string) filterspec.HeaderChanges {
		return filterspec.HeaderChanges{Add: []filterspec.Header{{Name: "X-Ran", Value: value}}}
	}
	r := newRig(t, trustLoopback, func(o *proxy.Options) {
		o.Filters = []routing.Filter{
			&filterspec.ResponseHeaders{HeaderChanges: tag("server")}, &filterspec.AddressList{Deny: prefixes("192.0.2.7/32")},
			&filterspec.RateLimit{Requests: 100, Per: time.Second, Burst: 100}, &filterspec.RequestHeaders{HeaderChanges: tag("server")},
		}
	})
	assert.Equal(t, []any{404, "server"}, []any{r.get("/").Status, r.get("/").Header.Get("X-Ran")}, "without a route too")
	r.filtered(&filterspec.RequireHTTPS{}, &filterspec.RequestHeaders{HeaderChanges: tag("route")}, &filterspec.ResponseHeaders{HeaderChanges: tag("route")})
	assert.Equal(t, 403, r.get("/", "X-Forwarded-For: 192.0.2.7").Status)
	answer := r.get("https://app.test/", "Connection: X-Ran")
	assert.Equal(t, [][]string{{"server", "route"}, {"route", "server"}}, [][]string{answer.seen().Header["X-Ran"], answer.Header["X-Ran"]})

	_, err := proxy.New(&proxy.Table{}, proxy.Options{Filters: []routing.Filter{unknownFilter{}}})
	assert.ErrorContains(t, err, "unknown: the built-in proxy does not have this filter")
}
