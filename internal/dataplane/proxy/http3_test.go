package proxy_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

const secureApp = "https://" + appHost

func withHTTP3(o *proxy.Options) { o.HTTP3 = true }

func (r *rig) dialQUIC(config *tls.Config) (*quic.Conn, error) {
	config.NextProtos = []string{http3.NextProtoH3}
	conn, err := quic.DialAddr(r.t.Context(), r.proxy.Addresses().HTTPS, config, nil)
	if err == nil {
		r.t.Cleanup(func() { _ = conn.CloseWithError(0, "") })
	}
	return conn, err
}

// useHTTP3 has the rig's requests go over one new connection.
func (r *rig) useHTTP3(config *tls.Config) *quic.Conn {
	conn, err := r.dialQUIC(config)
	require.NoError(r.t, err)
	r.client = &http.Client{Transport: (&http3.Transport{DisableCompression: true}).NewClientConn(conn), Timeout: patience}
	return conn
}

func TestHTTP3IsOffByDefault(t *testing.T) {
	r := newRig(t)
	r.filtered()
	assert.Empty(t, r.get(secureApp).Header["Alt-Svc"])
}

func TestHTTP3CarriesRequestsAsTheOtherVersionsDo(t *testing.T) {
	r := newRig(t, withHTTP3)
	r.serve(route(routing.Policy{}, r.service("app", r.pod(func(w http.ResponseWriter, in *http.Request) {
		body, _ := io.ReadAll(in.Body)
		w.Header().Set("Trailer", "Sum")
		_, _ = fmt.Fprint(w, in.Header.Get("X-Forwarded-Proto"), " ", in.Header.Get("X-Forwarded-For"), " ", in.TransferEncoding != nil, " ", len(body))
		w.Header().Set("Sum", "7")
	}))))
	assert.Equal(t, `h3=":443"; ma=86400`, r.get(secureApp).Header.Get("Alt-Svc"))
	assert.Empty(t, r.get("/").Header["Alt-Svc"])

	r.useHTTP3(clientTLS(appHost, nil))
	got := r.get(secureApp, "X-Forwarded-For: 192.0.2.9")
	assert.Equal(t, []string{"https 127.0.0.1 false 0", "7"}, []string{got.Body, got.Trailer.Get("Sum")})
	assert.Equal(t, "https 127.0.0.1 false 3000000", r.post(secureApp, strings.Repeat("x", 3_000_000)).Body)
	assert.Equal(t, "https 127.0.0.1 true 5", r.do(http.MethodPost, secureApp, chunked("hello")).Body)
}

func TestHTTP3MeetsTheSameGuardsAndLimits(t *testing.T) {
	r := newRig(t, withHTTP3, func(o *proxy.Options) { o.MaxHeaderBytes, o.ClientBodyTimeout = 16<<10, 500*time.Millisecond })
	r.filtered(&filterspec.BodyLimit{Bytes: 10})
	r.useHTTP3(clientTLS(appHost, nil))
	silent, unblock := io.Pipe()
	defer unblock.Close()
	for want, got := range map[int]reply{
		http.StatusRequestEntityTooLarge:       r.post(secureApp, "more than ten bytes"),
		http.StatusRequestURITooLong:           r.get(secureApp + "/" + strings.Repeat("a", 9000)),
		http.StatusRequestHeaderFieldsTooLarge: r.get(secureApp, "Large: "+strings.Repeat("a", 20_000)),
		http.StatusMethodNotAllowed:            r.do(http.MethodTrace, secureApp, nil),
		http.StatusBadRequest:                  r.get(secureApp + "/a/%2e%2e/b"),
		http.StatusRequestTimeout:              r.do(http.MethodPost, secureApp, silent),
	} {
		assert.Equal(t, want, got.Status)
	}
	r.filtered(&filterspec.AddressList{Deny: prefixes("127.0.0.0/8")})
	assert.Equal(t, http.StatusForbidden, r.get(secureApp).Status)
}

func TestHTTP3ChecksClientCertificates(t *testing.T) {
	r, ca := newRig(t, withHTTP3), issue(t, nil, "ca")
	r.put("app", &routing.Config{
		Routes: []routing.Route{route(routing.Policy{}, r.echoService("app"))},
		Hosts:  []routing.HostPolicy{{Host: appHost, ClientAuth: &routing.ClientAuth{ID: "ca", Roots: authorities(ca)}}},
	})
	for want, config := range map[int]*tls.Config{
		http.StatusOK:                 clientTLS(appHost, issue(t, ca, "client")),
		http.StatusBadRequest:         clientTLS(appHost, issue(t, nil, "client")),
		http.StatusMisdirectedRequest: clientTLS("other.test", nil),
	} {
		r.useHTTP3(config)
		assert.Equal(t, want, r.get(secureApp).Status)
	}
}

func TestHTTP3ConnectionsThatAreRefused(t *testing.T) {
	r := newRig(t, withHTTP3, func(o *proxy.Options) { o.ProxyProtocolPeers = prefixes("127.0.0.0/8") })
	_, err := r.dialQUIC(clientTLS(appHost, nil))
	require.ErrorContains(t, err, "CONNECTION_REFUSED")

	r = newRig(t, withHTTP3, func(o *proxy.Options) { o.MaxClientConnections = 1 })
	first := r.useHTTP3(clientTLS(appHost, nil))
	_, err = r.dialQUIC(clientTLS(appHost, nil))
	require.ErrorContains(t, err, "CONNECTION_REFUSED")
	r.wire().requireClosed()
	require.NoError(t, first.CloseWithError(0, ""))
	require.Eventually(t, func() bool {
		_, err := r.dialQUIC(clientTLS(appHost, nil))
		return err == nil
	}, patience, tick)
}

func TestHTTP3Drains(t *testing.T) {
	r, arrived, release := newRig(t, withHTTP3), make(chan struct{}), make(chan struct{})
	r.serve(route(routing.Policy{}, r.service("app", r.pod(func(w http.ResponseWriter, in *http.Request) {
		if in.URL.Path == "/slow" {
			close(arrived)
			<-release
		}
		_, _ = io.WriteString(w, strings.Repeat("x", 1<<20))
	}))))
	retired := r.useHTTP3(clientTLS(appHost, nil))
	r.proxy.DisableKeepAlives()
	assert.Len(t, r.get(secureApp).Body, 1<<20)
	receive(t, retired.Context().Done())

	// This client does not heed GOAWAY.
	idle, err := r.dialQUIC(clientTLS(appHost, nil))
	require.NoError(t, err)
	r.useHTTP3(clientTLS(appHost, nil))
	stopped := make(chan error, 1)
	go func() {
		<-arrived
		stopped <- r.proxy.Shutdown(context.Background())
	}()
	go func() {
		<-idle.Context().Done()
		close(release)
	}()
	assert.Len(t, r.get(secureApp+"/slow").Body, 1<<20)
	require.NoError(t, receive(t, stopped))
}
