package proxy_test

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// The pods and cookies in this file are what ingress-nginx 1.15.1 answered, for Services in the namespace shop with the rig's first four addresses.

// fourPods serves pods named 1 to 4, under ingress-nginx's name for port 80 of the Service.
func (r *rig) fourPods(service string, balancing routing.Balancing) routing.Backend {
	backend := r.service(service, r.pod(echo("1")), r.pod(echo("2")), r.pod(echo("3")), r.pod(echo("4")))
	backend.NginxName = "shop-" + service + "-80"
	backend.Balancing = &balancing
	r.serve(route(routing.Policy{Dialect: routing.Nginx}, backend))
	return backend
}

func TestHashedKeysLeadToThePodsThatIngressNginxChose(t *testing.T) {
	user := routing.TemplatePart{Variable: routing.VarQueryParam, Text: "user"}
	for want, balancing := range map[string]routing.Balancing{
		"3314413213311313444321314213241341444114": {HashOn: []routing.Template{{user}}},
		"4122441344133141422332333243132132432414": {HashOn: []routing.Template{{{Variable: routing.VarClientAddress}, user}}, AddressAsBytes: true},
	} {
		r := newRig(t)
		balancing.Algorithm = routing.ConsistentHash
		r.fourPods("hashed", balancing)
		var got strings.Builder
		for i := range len(want) {
			got.WriteString(r.get(fmt.Sprint("/?user=u", i)).seen().Pod)
		}
		assert.Equal(t, want, got.String())
	}
}

func TestAffinityCookiesPassBetweenIngressNginxAndTheProxy(t *testing.T) {
	for _, tc := range []struct {
		service, suffix string
		persistent      bool
		// keys lead to the pods 1 to 4.
		keys []string
	}{
		{
			service: "balanced", suffix: "|82a797475b748892e10340da637c9397",
			keys: []string{"1798748203.253.1316.230789", "1798748203.254.1316.997788", "1798748203.252.1316.660224", "1798748203.25.1316.763356"},
		},
		{
			service: "persistent", suffix: "|58484944d5279ca9b247a3da289998c8", persistent: true,
			keys: []string{"0573cad2369b7f598473e92b44b80c6c", "5edaa3043b2a745df67131dbe2c6e1c8", "330f21c9ab5b10badc4ac6800905640c", "26a490aa519e655d67e2b9076d8ba4e6"},
		},
	} {
		t.Run(tc.service, func(t *testing.T) {
			r := newRig(t)
			backend := r.fourPods(tc.service, routing.Balancing{Affinity: &routing.Affinity{Cookie: "route", Persistent: tc.persistent}})
			assertStays := func(cookie, pod string) {
				again := r.get("/", "Cookie: "+cookie)
				assert.Equal(t, pod, again.seen().Pod, cookie)
				assert.Empty(t, again.Header.Get("Set-Cookie"), cookie)
			}
			visit := func() (cookie, pod string) {
				first := r.get("/")
				cookie, _, _ = strings.Cut(first.Header.Get("Set-Cookie"), ";")
				return cookie, first.seen().Pod
			}
			for i, key := range tc.keys {
				assertStays("route="+key+tc.suffix, fmt.Sprint(i+1))
			}
			cookies := map[string]string{}
			for range 4 {
				cookie, pod := visit()
				cookies[pod] = cookie
			}
			assert.Len(t, cookies, 4)
			for pod, cookie := range cookies {
				assert.True(t, strings.HasSuffix(cookie, tc.suffix), cookie)
				assertStays(cookie, pod)
			}

			// A cookie in the proxy's own form keeps its pod too.
			ownForm := backend
			ownForm.NginxName = ""
			r.serve(route(routing.Policy{}, ownForm))
			cookie, pod := visit()
			r.serve(route(routing.Policy{Dialect: routing.Nginx}, backend))
			assertStays(cookie, pod)
		})
	}
}

func TestAnIngressNginxCookieForAPodThatHasGoneIsReplaced(t *testing.T) {
	r := newRig(t)
	r.fourPods("persistent", routing.Balancing{Affinity: &routing.Affinity{Cookie: "route", Persistent: true}})
	r.service("persistent", "10.0.0.2:8080")
	moved := r.get("/", "Cookie: route=0573cad2369b7f598473e92b44b80c6c|58484944d5279ca9b247a3da289998c8")
	assert.Equal(t, "2", moved.seen().Pod)
	assert.Contains(t, moved.Header.Get("Set-Cookie"), "route=5edaa3043b2a745df67131dbe2c6e1c8|")
}

func TestTheBuiltInCertificateServesAClientThatTakesOnlyRSA(t *testing.T) {
	r := newRig(t)
	r.filtered()
	config := clientTLS(appHost, nil)
	config.MaxVersion = tls.VersionTLS12
	config.CipherSuites = []uint16{tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256}
	conn := tls.Client(r.connect(r.proxy.Addresses().HTTPS), config)
	assert.Equal(t, http.StatusOK, r.wrap(conn).get("/").Status)
}

func TestABackendWithoutForwardSecrecyIsReachedUnlessItsSuitesAreListed(t *testing.T) {
	r := newRig(t)
	server := httptest.NewUnstartedServer(echo("old"))
	server.TLS = &tls.Config{MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{tls.TLS_RSA_WITH_AES_128_GCM_SHA256}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	backend := r.service("old", r.podAt(server.Listener.Addr().String()))

	backend.TLS = &routing.BackendTLS{}
	r.serve(route(routing.Policy{}, backend))
	assert.Equal(t, "old", r.get("/").seen().Pod)

	backend.TLS = &routing.BackendTLS{CipherSuites: []uint16{tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256}}
	r.serve(route(routing.Policy{}, backend))
	assert.Equal(t, http.StatusBadGateway, r.get("/").Status)
}

func TestATrustedPeerMayNameAWebSocketsScheme(t *testing.T) {
	r := newRig(t, trustLoopback)
	r.filtered(&filterspec.RequireHTTPS{Status: http.StatusPermanentRedirect})
	assert.Equal(t, "https", r.get("/", "X-Forwarded-Proto: wss").seen().Header.Get("X-Forwarded-Proto"))
	assert.Equal(t, http.StatusPermanentRedirect, r.get("/", "X-Forwarded-Proto: ws").Status)
}

func TestAnInvalidNameThatIsLetThroughCannotPassForTheProxysOwn(t *testing.T) {
	r := newRig(t)
	r.serve(route(routing.Policy{Dialect: routing.Nginx, Forwarding: &routing.Forwarding{InvalidNames: true}}, r.echoService("app")))
	got := r.get("/", "App.Version: 1", "X.Forwarded.For: 192.0.2.1", "Ssl.Client_Verify: SUCCESS", "Proxy: http://proxy.test").seen().Header
	assert.Equal(t, "1", got.Get("App.Version"))
	for _, name := range []string{"X.Forwarded.For", "Ssl.Client_Verify", "Proxy"} {
		assert.Empty(t, got.Get(name), name)
	}
}

func TestALockedCacheAsksTheBackendOnceForManyMisses(t *testing.T) {
	const clients = 20
	r := newRig(t)
	var asked, sent atomic.Int64
	allSent := make(chan struct{})
	pod := r.pod(func(w http.ResponseWriter, request *http.Request) {
		asked.Add(1)
		<-allSent
		if request.URL.Path == "/private" {
			w.Header().Set("Cache-Control", "private")
		}
		_, _ = io.WriteString(w, "page")
	})
	cache := &filterspec.Cache{
		Key: routing.Template{{Variable: routing.VarPath}}, For: map[int]time.Duration{0: time.Hour}, Methods: []string{http.MethodGet}, LockFor: time.Hour,
	}
	r.serve(route(routing.Policy{Filters: []routing.Filter{cache}}, r.service("app", pod)))
	askAtOnce := func(path string) {
		var all sync.WaitGroup
		for range clients {
			conn := r.wire().send("GET " + path + " HTTP/1.1\r\nHost: " + appHost + "\r\n\r\n")
			if sent.Add(1) == clients {
				close(allSent)
			}
			all.Go(func() { assert.Equal(t, "page", conn.reply().Body) })
		}
		all.Wait()
	}
	askAtOnce("/")
	assert.EqualValues(t, 1, asked.Load())
	askAtOnce("/private")
	assert.EqualValues(t, 1+clients, asked.Load(), "an answer that is not kept goes to nobody else")
}

func fastCGIRecord(kind byte, content string) string {
	return string([]byte{1, kind, 0, 1, 0, byte(len(content)), 0, 0}) + content
}

func TestAFastCGIBackendMayAnswerBeforeItHasReadTheBody(t *testing.T) {
	const stdout, endRequest = 6, 3
	r := newRig(t)
	backend := r.service("php", r.rawPod(func(conn net.Conn) {
		_, _ = io.CopyN(io.Discard, conn, 1024)
		_, _ = io.WriteString(conn, fastCGIRecord(stdout, "Status: 413\r\n\r\ntoo large")+fastCGIRecord(endRequest, "\x00\x00\x00\x00\x00\x00\x00\x00"))
	}))
	backend.Protocol = routing.FastCGI
	r.serve(route(routing.Policy{Filters: []routing.Filter{&filterspec.FastCGIParams{}, &filterspec.BufferRequest{}}}, backend))
	got := r.do(http.MethodPost, "/", bytes.NewReader(make([]byte, 10<<20)))
	require.Equal(t, http.StatusRequestEntityTooLarge, got.Status)
	assert.Equal(t, "too large", got.Body)
}
