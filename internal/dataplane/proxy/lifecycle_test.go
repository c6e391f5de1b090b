package proxy_test

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/routetable"
)

func TestPreparingNeedsNoSocketOrGoroutine(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	table := &proxy.Table{}
	p, err := proxy.New(table, proxy.Options{})
	require.NoError(t, err)
	model := routetable.NewModel(table, p, routetable.Options{})
	probed := routing.Backend{Address: "10.0.0.1:1", Weight: 1, Balancing: &routing.Balancing{Health: &routing.HealthChecks{Active: &routing.ActiveCheck{HealthyInterval: time.Hour}}}}
	model.Put(owner("app"), &routing.Config{Routes: []routing.Route{route(routing.Policy{}, probed)}, Listeners: []routing.Listener{{Port: 1}}})
	model.Commit()
	served, findings := model.Outcome(owner("app").ID)
	assert.False(t, served, "its port is not open")
	assert.Empty(t, findings)
}

func TestFlags(t *testing.T) {
	var options proxy.Options
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	options.BindFlags(flags)
	require.NoError(t, flags.Parse([]string{"--trusted-peers=10.1.2.3/8, ::1", "--unmatched-dialect=kong", "--client-body-timeout=-1s"}))
	assert.Equal(t, []any{":8000", prefixes("10.0.0.0/8", "::1/128"), routing.Kong}, []any{options.HTTPAddress, options.TrustedPeers, options.UnmatchedDialect})
	require.ErrorContains(t, flags.Set("proxy-protocol-peers", "10.0.0.0/8 10.1.0.0/16"), "neither an IP address nor a CIDR")
	_, err := proxy.New(&proxy.Table{}, options)
	require.EqualError(t, err, "--client-body-timeout is -1s, but must be positive")

	r := newRig(t, func(o *proxy.Options) { o.UnmatchedDialect = routing.Kong })
	assert.Equal(t, "404 no Route matched with those values", r.get("/").message())
	busy, err := proxy.New(&proxy.Table{}, proxy.Options{HTTPAddress: "0", HTTPSAddress: r.proxy.Addresses().HTTP})
	require.NoError(t, err)
	require.ErrorContains(t, busy.Listen(), "--https-address")
}

func TestNoRequestIsLostWhileRoutesAndEndpointsChange(t *testing.T) {
	r := newRig(t)
	pods, dead := r.pods3(), r.podAt("")
	backend := r.service("app", pods...)
	r.serve(route(routing.Policy{}, backend))
	var (
		clients  sync.WaitGroup
		answered atomic.Int64
	)
	ctx, stop := context.WithCancel(t.Context())
	for range 4 {
		conn := r.wire()
		clients.Go(func() {
			for ctx.Err() == nil {
				_, _ = io.WriteString(conn, "POST / HTTP/1.1\r\nHost: app.test\r\nContent-Length: 2\r\n\r\nhi")
				response, err := http.ReadResponse(conn.reader, nil)
				if !assert.NoError(t, err) || !assert.Equal(t, 200, response.StatusCode) || !assert.NoError(t, response.Body.Close()) {
					return
				}
				answered.Add(1)
			}
		})
	}
	for i := range 100 {
		r.service("app", dead, pods[i%3])
		r.serve(route(routing.Policy{}, backend))
		before := answered.Load()
		require.Eventually(t, func() bool { return answered.Load() > before }, patience, time.Millisecond)
	}
	stop()
	clients.Wait()
}

func TestDraining(t *testing.T) {
	r := newRig(t)
	entered, release := make(chan struct{}, 2), make(chan struct{})
	r.serve(route(routing.Policy{}, r.service("app", r.pod(func(_ http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/slow":
			entered <- struct{}{}
			<-release
		case "/endless":
			entered <- struct{}{}
			<-r.Context().Done()
		}
	}))))
	kept := r.wire()
	assert.Equal(t, 200, kept.get("/").Status)
	r.proxy.DisableKeepAlives()
	assert.Equal(t, 200, kept.get("/").Status, "an idle connection still serves one request")
	assert.Empty(t, kept.requireClosed())

	slow := r.wire().send("GET /slow HTTP/1.1\r\nHost: app.test\r\n\r\n")
	endless := r.wire().send("GET /endless HTTP/1.1\r\nHost: app.test\r\n\r\n")
	receive(t, entered)
	receive(t, entered)
	ctx, giveUp := context.WithCancel(t.Context())
	drained := make(chan error, 1)
	go func() { drained <- r.proxy.Shutdown(ctx) }()
	r.awaitRefusal(r.proxy.Addresses().HTTP)
	close(release)
	assert.Equal(t, 200, slow.reply().Status)
	giveUp()
	require.ErrorIs(t, receive(t, drained), context.Canceled)
	assert.Empty(t, endless.requireClosed())
}

func TestProxyProtocol(t *testing.T) {
	const header = "PROXY TCP4 203.0.113.7 192.0.2.1 4000 443\r\n"
	r := newRig(t, func(o *proxy.Options) { o.ProxyProtocolPeers = prefixes("127.0.0.0/8") })
	r.filtered()
	assert.Equal(t, "203.0.113.7", r.wire().send(header+"GET / HTTP/1.1\r\nHost: app.test\r\n\r\n").reply().seen().Header.Get("X-Forwarded-For"))
	secured := r.wrap(tls.Client(r.connect(r.proxy.Addresses().HTTPS).send(header), &tls.Config{InsecureSkipVerify: true}))
	assert.Equal(t, "203.0.113.7", secured.get("/").seen().Header.Get("X-Real-Ip"))
	assert.Empty(t, r.wire().send("GET / HTTP/1.1\r\nHost: app.test\r\n\r\n").requireClosed(), "a listed peer must send the header")

	r = newRig(t, func(o *proxy.Options) { o.ProxyProtocolPeers = prefixes("192.0.2.0/24") })
	assert.Equal(t, 400, r.wire().send(header).reply().Status, "no other peer may")
}
