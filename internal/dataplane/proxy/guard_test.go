package proxy_test

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/pem"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

func TestAddressList(t *testing.T) {
	r := newRig(t, trustLoopback)
	r.filtered(&filterspec.AddressList{Allow: prefixes("192.0.2.0/24"), Deny: prefixes("192.0.2.7/32")})
	for chain, want := range map[string]int{"192.0.2.1": 200, "::ffff:192.0.2.1": 200, "192.0.2.7": 403, "192.0.2.1, 203.0.113.1": 403, "192.0.2.1, junk": 403} {
		assert.Equal(t, want, r.get("/", "X-Forwarded-For: "+chain).Status, chain)
	}
}

func passwordFile() *filterspec.BasicAuth {
	return &filterspec.BasicAuth{Realm: `the "team"`, Hashes: map[string]string{"ada": "$apr1$s$Hgc9MoaWe1Ieu1lEjENW6."}}
}

func TestBasicAuth(t *testing.T) {
	r := newRig(t)
	r.filtered(passwordFile())
	assert.Empty(t, r.get("/", basic("ada", "pw")).seen().Header["Authorization"])
	for _, header := range []string{"Accept: */*", basic("ada", "wrong"), basic("eve", "pw")} {
		refusal := r.get("/", header)
		assert.Equal(t, []any{401, `Basic realm="the \"team\""`}, []any{refusal.Status, refusal.Header.Get("WWW-Authenticate")})
	}
	r.filtered(&filterspec.BasicAuth{Hashes: map[string]string{"ada": "{PLAIN}new"}})
	assert.Equal(t, 401, r.get("/", basic("ada", "pw")).Status, "the old password is not remembered")
}

// authServer answers with the status in the request's X-Token, and reports each request.
func (r *rig) authServer() (*filterspec.ExternalAuth, chan *http.Request) {
	asked := make(chan *http.Request, 32)
	address := r.pod(func(w http.ResponseWriter, r *http.Request) {
		asked <- r
		w.Header().Set("X-User", "ada")
		w.Header().Set("WWW-Authenticate", "Token")
		w.Header()["Set-Cookie"] = r.Header["X-Cookie"]
		code, _ := strconv.Atoi(r.Header.Get("X-Token"))
		w.WriteHeader(cmp.Or(code, 401))
	})
	return &filterspec.ExternalAuth{URL: routing.Text("http://" + address + "/check"), ResponseHeaders: []string{"X-User", "X-Role"}}, asked
}

func TestExternalAuth(t *testing.T) {
	r := newRig(t)
	auth, asked := r.authServer()
	r.filtered(auth)
	answer := r.post("/x/../a?b", "body", "X-Token: 204", "X-User: root", "X_Role: root", "X-Cookie: s=1", "X-Original-URL: forged")
	got, question := answer.seen(), receive(t, asked)
	assert.Equal(t, []any{"body", []string{"ada"}, "", "s=1"}, []any{got.Body, got.Header["X-User"], got.Header.Get("X_Role"), answer.Header.Get("Set-Cookie")})
	assert.Equal(t, []any{"GET", "/check", "10.0.0.1:8080", int64(0), []string{"http://app.test/a?b"}, "POST"},
		[]any{question.Method, question.RequestURI, question.Host, question.ContentLength, question.Header["X-Original-Url"], question.Header.Get("X-Original-Method")})
	for token, want := range map[string]int{"401": 401, "403": 403, "302": 500, "503": 500} {
		assert.Equal(t, want, r.get("/", "X-Token: "+token).Status)
	}
	assert.Equal(t, "Token", r.get("/").Header.Get("WWW-Authenticate"))

	byPath := *auth
	byPath.URL = append(slices.Clone(auth.URL), routing.TemplatePart{Variable: routing.VarRequestURI})
	r.filtered(&byPath)
	assert.Equal(t, []int{200, 500}, []int{r.get("/a", "X-Token: 200").Status, r.wire().get("/../open", "X-Token: 200").Status})

	signIn := *auth
	signIn.SignIn = routing.Template{{Text: "https://"}, {Variable: routing.VarHost}, {Text: "/start"}}
	r.filtered(&signIn)
	assert.Equal(t, "302 https://app.test/start?rd=http://app.test%2Fa%3Fb", r.get("/a?b").redirect())

	r.filtered(&filterspec.ExternalAuth{URL: routing.Text("http://" + r.podAt(""))})
	assert.Equal(t, 500, r.get("/").Status)
}

func TestExternalAuthCache(t *testing.T) {
	r := newRig(t)
	auth, asked := r.authServer()
	auth.CacheKey, auth.CacheFor = routing.Template{{Variable: routing.VarCookie, Text: "id"}}, map[int]time.Duration{200: time.Hour}
	r.filtered(auth)
	for range 2 {
		assert.Equal(t, "ada", r.get("/", "Cookie: id=1", "X-Token: 200").seen().Header.Get("X-User"))
	}
	assert.Len(t, asked, 1)
	assert.Equal(t, 401, r.get("/", "Cookie: id=2").Status)
	assert.Equal(t, []int{200, 401}, []int{r.get("/", "X-Token: 200").Status, r.get("/").Status}, "an empty key is not shared")
}

func TestAnyOf(t *testing.T) {
	r := newRig(t, trustLoopback)
	auth, _ := r.authServer()
	r.filtered(&filterspec.AnyOf{Filters: []routing.Filter{&filterspec.AddressList{Allow: prefixes("192.0.2.0/24")}, passwordFile(), auth}})
	assert.Empty(t, r.get("/", "X-Forwarded-For: 192.0.2.1", "X-User: root").seen().Header["X-User"])
	assert.Equal(t, 200, r.get("/", basic("ada", "pw")).Status)
	assert.Equal(t, "ada", r.get("/", "X-Token: 200").seen().Header.Get("X-User"))
	assert.Equal(t, 401, r.get("/", "X-Token: 403").Status)
	r.filtered(&filterspec.AnyOf{Filters: []routing.Filter{&filterspec.AddressList{Deny: prefixes("192.0.2.0/24")}, passwordFile()}})
	assert.Equal(t, 401, r.get("/").Status)
}

func TestRateLimit(t *testing.T) {
	r := newRig(t, trustLoopback)
	var answers []int
	for _, client := range []string{"192.0.2.1", "192.0.2.1", "192.0.2.1", "192.0.2.2", "192.0.2.9", "192.0.2.9", "192.0.2.9"} {
		r.filtered(&filterspec.RateLimit{ID: "a", Requests: 1, Per: time.Hour, Burst: 1, Status: 503, Exempt: prefixes("192.0.2.9/32")})
		answers = append(answers, r.get("/", "X-Forwarded-For: "+client).Status)
	}
	assert.Equal(t, []int{200, 200, 503, 200, 200, 200, 200}, answers)
}

func TestConcurrencyLimit(t *testing.T) {
	r := newRig(t)
	entered := make(chan struct{}, 1)
	r.serve(route(routing.Policy{Filters: []routing.Filter{&filterspec.ConcurrencyLimit{ID: "a", Limit: 1, Status: 503}}},
		r.service("app", r.pod(func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/hold" {
				entered <- struct{}{}
				<-r.Context().Done()
			}
		}))))
	holder := r.wire().send("GET /hold HTTP/1.1\r\nHost: app.test\r\n\r\n")
	receive(t, entered)
	assert.Equal(t, 503, r.get("/").Status)
	require.NoError(t, holder.Close())
	require.Eventually(t, func() bool { return r.get("/").Status == 200 }, patience, tick)
}

func TestForbiddenAddressesAreNeverDialled(t *testing.T) {
	var dialled atomic.Int64
	r := newRig(t, func(o *proxy.Options) {
		o.Dial = func(context.Context, string, string) (net.Conn, error) {
			dialled.Add(1)
			return nil, net.ErrClosed
		}
		o.Resolve = func(context.Context, string) ([]netip.Addr, error) { return []netip.Addr{netip.IPv6Loopback()}, nil }
	})
	for _, address := range []string{"127.0.0.1:1", "name.test:1"} {
		r.serve(route(routing.Policy{}, routing.Backend{Address: address, Weight: 1}))
		assert.Equal(t, 502, r.get("/").Status)
		assert.Equal(t, 502, r.do(http.MethodPost, "/", chunked("x")).Status)
		r.serve(route(routing.Policy{Filters: []routing.Filter{&filterspec.ExternalAuth{URL: routing.Text("https://" + address)}}}))
		assert.Equal(t, 500, r.get("/").Status)
	}
	assert.Zero(t, dialled.Load())
}

func TestExternalAuthHeedsItsServersCachingHeaders(t *testing.T) {
	r := newRig(t)
	server := r.pod(func(w http.ResponseWriter, r *http.Request) {
		for _, line := range r.Header["X-Answer"] {
			name, value, _ := strings.Cut(line, "=")
			w.Header().Add(name, value)
		}
		if r.Header.Get("X-Revoked") != "" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	r.filtered(&filterspec.ExternalAuth{
		URL: routing.Text("http://" + server), CacheKey: routing.Template{{Variable: routing.VarHeader, Text: "X-Answer"}}, CacheFor: map[int]time.Duration{200: time.Hour},
	})
	for answer, want := range map[string]int{
		"Cache-Control=no-store": 401, "Cache-Control=max-age=60, No-Cache": 401, "Cache-Control=private": 401, "Cache-Control=max-age=0": 401,
		"Cache-Control=max-age=60,s-maxage=0": 401, "Expires=0": 401, "Expires=Thu, 01 Jan 1970 00:00:01 GMT": 401, "X-Accel-Expires=0": 401,
		"X-Accel-Expires=@1": 401, "Set-Cookie=a=b": 401, "Vary=*": 401, "Vary=Accept, X-Revoked": 401,
		"Cache-Control=public": 200, "Cache-Control=max-age=600": 200, "X-Accel-Expires=600": 200, "Vary=Accept": 200,
	} {
		require.Equal(t, 200, r.get("/", "X-Answer: "+answer).Status)
		assert.Equal(t, want, r.get("/", "X-Answer: "+answer, "X-Revoked: 1").Status, answer)
	}
}

func TestAnHTTPSAuthServerIsVerified(t *testing.T) {
	ca := issue(t, nil, "ca")
	file := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.TLS.Leaf.Raw}), 0o600))
	for _, c := range []struct {
		name, flag string
		want       int
	}{
		{"auth.test", "", 500}, {"auth.test", "--auth-ca-file=" + file, 200}, {"other.test", "--auth-ca-file=" + file, 500}, {"other.test", "--verify-auth-tls=false", 200},
	} {
		var parsed proxy.Options
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		parsed.BindFlags(flags)
		require.NoError(t, flags.Parse([]string{c.flag}))
		r := newRig(t, func(o *proxy.Options) {
			o.AuthCAFile, o.SkipAuthTLSVerify = parsed.AuthCAFile, parsed.SkipAuthTLSVerify
			o.Resolve = func(context.Context, string) ([]netip.Addr, error) {
				return []netip.Addr{netip.MustParseAddr("10.0.0.1")}, nil
			}
		})
		r.tlsPod(&tls.Config{Certificates: []tls.Certificate{*issue(t, ca, c.name).TLS}}, status(200))
		r.filtered(&filterspec.ExternalAuth{URL: routing.Text("https://auth.test:8080/")})
		assert.Equal(t, c.want, r.get("/").Status, c)
	}
	_, err := proxy.New(&proxy.Table{}, proxy.Options{AuthCAFile: "guard_test.go"})
	assert.ErrorContains(t, err, "--auth-ca-file: guard_test.go holds no PEM certificate")
}
