package proxy_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

const brief = 100 * time.Millisecond

func TestASilentBackendTimesOut(t *testing.T) {
	r := newRig(t)
	backend := r.service("app", r.rawPod(func(net.Conn) { <-t.Context().Done() }))
	for _, backend.Protocol = range []routing.Protocol{routing.HTTP1, routing.HTTP2} {
		for _, timeouts := range []routing.Timeouts{{Read: brief}, {Request: brief}, {Attempt: brief}} {
			r.serve(route(routing.Policy{Timeouts: timeouts}, backend))
			assert.Equal(t, 504, r.get("/").Status, timeouts)
		}
		r.serve(route(routing.Policy{Timeouts: routing.Timeouts{Write: brief}}, backend))
		conn := r.wire().send("PUT / HTTP/1.1\r\nHost: app.test\r\nContent-Length: 9000000000\r\n\r\n")
		go flood(conn)
		assert.Equal(t, 504, conn.reply().Status, "the backend reads nothing")
	}
}

func flood(w io.Writer) {
	for block := make([]byte, 64<<10); ; {
		if _, err := w.Write(block); err != nil {
			return
		}
	}
}

func TestASlowDialTimesOut(t *testing.T) {
	r := newRig(t, func(o *proxy.Options) {
		o.Dial = func(ctx context.Context, _, _ string) (net.Conn, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}
	})
	r.serve(route(routing.Policy{Timeouts: routing.Timeouts{Connect: brief}}, r.service("app", r.podAt(""))))
	assert.Equal(t, []int{504, 504}, []int{r.get("/").Status, r.do(http.MethodPost, "/", chunked("x")).Status})
}

func TestTimeoutsMeasureSilenceNotTotalTime(t *testing.T) {
	const limit = 2 * time.Second
	r := newRig(t, func(o *proxy.Options) {
		o.ClientBodyTimeout, o.ClientWriteTimeout, o.BackendReadTimeout, o.BackendWriteTimeout = limit, limit, limit, limit
	})
	drip := func(w io.Writer, flush func() error) {
		for began := time.Now(); time.Since(began) < limit*5/4; time.Sleep(limit / 50) {
			_, _ = io.WriteString(w, ".")
			_ = flush()
		}
		_, _ = io.WriteString(w, "end")
	}
	plain := r.service("app", r.pod(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			drip(w, http.NewResponseController(w).Flush)
			return
		}
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	}))
	second := route(routing.Policy{}, plain)
	second.Match.Path.Value, second.Backends[0].Protocol = "/2", routing.HTTP2
	r.serve(route(routing.Policy{}, plain), second)
	var group sync.WaitGroup
	for path, client := range map[string]*http.Client{"/": r.client, "/2": r.http2Client()} {
		reader, writer := io.Pipe()
		group.Go(func() {
			drip(writer, func() error { return nil })
			_ = writer.Close()
		})
		for _, request := range []*http.Request{r.request(http.MethodGet, path, nil), r.request(http.MethodPost, path, reader)} {
			group.Go(func() {
				if response, err := client.Do(request); assert.NoError(t, err) {
					body, _ := io.ReadAll(response.Body)
					assert.Regexp(t, `^\.+end$`, string(body))
					_ = response.Body.Close()
				}
			})
		}
	}
	group.Wait()
}

func TestStalledClientsAreDropped(t *testing.T) {
	r := newRig(t, func(o *proxy.Options) { o.ClientHeaderTimeout = brief })
	r.wire().send("GET / HTTP/1.1\r\nHo").requireClosed()
	r.connect(r.proxy.Addresses().HTTPS).requireClosed()

	r = newRig(t, func(o *proxy.Options) { o.ClientIdleTimeout = brief })
	assert.Contains(t, r.wire().send("GET / HTTP/1.1\r\nHost: none.test\r\n\r\n").requireClosed(), "404")

	r = newRig(t, func(o *proxy.Options) {
		o.ClientBodyTimeout, o.ClientWriteTimeout, o.MaxHeaderBytes = brief, time.Second, 1024
	})
	assert.Contains(t, r.wire().send("POST / HTTP/1.1\r\nHost: none.test\r\nContent-Length: 5\r\n\r\nx").requireClosed(), "404")
	r.filtered()
	assert.Equal(t, 431, r.wire().get("/", "X: "+strings.Repeat("x", 8<<10)).Status)
	for _, framing := range []string{"Content-Length: 5\r\n\r\nx", "Transfer-Encoding: chunked\r\n\r\n5\r\nx"} {
		assert.Contains(t, r.wire().send("POST / HTTP/1.1\r\nHost: app.test\r\n"+framing).requireClosed(), "408")
	}
	reader, writer := io.Pipe()
	r.client = r.http2Client()
	assert.Equal(t, 408, r.do(http.MethodPost, "/", reader).Status)
	require.NoError(t, writer.Close())

	gaveUp := make(chan struct{}, 2)
	r.service("app", r.pod(func(w http.ResponseWriter, _ *http.Request) {
		flood(w)
		gaveUp <- struct{}{}
	}))
	r.wire().send("GET / HTTP/1.1\r\nHost: app.test\r\n\r\n")
	r.client.Timeout = 0
	unread, err := r.client.Do(r.request(http.MethodGet, "/", nil))
	require.NoError(t, err)
	receive(t, gaveUp)
	receive(t, gaveUp)
	require.NoError(t, unread.Body.Close())
}

func TestALeavingClientCancelsTheBackend(t *testing.T) {
	r := newRig(t)
	events := make(chan string, 2)
	backend := r.service("app", r.pod(func(_ http.ResponseWriter, r *http.Request) {
		events <- "began"
		<-r.Context().Done()
		events <- "cancelled"
	}))
	for _, backend.Protocol = range []routing.Protocol{routing.HTTP1, routing.HTTP2} {
		r.serve(route(routing.Policy{}, backend))
		conn := r.wire().send("GET / HTTP/1.1\r\nHost: app.test\r\n\r\n")
		receive(t, events)
		require.NoError(t, conn.Close())
		assert.Equal(t, "cancelled", receive(t, events))
	}
}
