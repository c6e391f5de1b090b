package proxy_test

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

const buffered = "signalbox_proxy_buffered_bytes"

func TestBodiesBeyondTheBudgetsAreStreamedWhole(t *testing.T) {
	registry := prometheus.NewRegistry()
	r := newRig(t, func(o *proxy.Options) { o.Metrics, o.MaxBufferMemory, o.MaxBufferDisk = registry, 256<<10, 512<<10 })
	arrived := make(chan struct{}, 8)
	backend := r.service("app", r.pod(func(w http.ResponseWriter, r *http.Request) {
		arrived <- struct{}{}
		digest := sha256.New()
		_, _ = io.Copy(digest, r.Body)
		_, _ = fmt.Fprintf(w, "%x", digest.Sum(nil))
	}))
	mirror := &filterspec.Mirror{Backend: r.echoService("copy"), Share: 1}
	r.serve(route(routing.Policy{Filters: []routing.Filter{&filterspec.BufferRequest{}, mirror}}, backend))

	body := strings.Repeat("0123456789", 90_000)
	var uploads []*wire
	for range 4 {
		uploads = append(uploads, r.wire().send(postHead+"Content-Length: 900001\r\n\r\n"+body))
		receive(t, arrived) // Though the body is unfinished.
	}
	held := samples(t, registry, buffered)
	assert.InDelta(t, 64<<10, held["memory"], 24<<10, "one client may take a third for reading ahead")
	assert.InDelta(t, 328<<10, held["disk"], 16<<10, "one client's share")
	for _, upload := range uploads {
		assert.Equal(t, fmt.Sprintf("%x", sha256.Sum256([]byte(body+"!"))), upload.send("!").reply().Body)
	}
	awaitSample(t, registry, buffered, "memory", 0)
	awaitSample(t, registry, buffered, "disk", 0)
}

func TestAPluginWithoutRoomForABodyRefusesIt(t *testing.T) {
	registry := prometheus.NewRegistry()
	r := newRig(t, func(o *proxy.Options) { o.Metrics, o.MaxBufferMemory = registry, 256<<10 })
	large := `{"secret":"` + strings.Repeat("x", 200<<10) + `"}`
	for _, p := range []routing.Plugin{
		named("request-transformer", `{"remove":{"body":["secret"]}}`), named("response-transformer", `{"remove":{"json":["secret"]}}`),
		named("request-termination", `{"echo":true,"status_code":200}`),
	} {
		r.plugged(p)
		assert.Equal(t, []int{503, 200}, []int{r.post("/", large, "Content-Type: application/json").Status, r.post("/", "{}", "Content-Type: application/json").Status}, p.Name)
		awaitSample(t, registry, buffered, "memory", 0)
	}
}

func TestARequestThatBreaksConnectionsIsSentTwiceAtMost(t *testing.T) {
	const idle = 20
	for _, header := range []string{"Accept: */*", "Expect: 100-continue"} {
		r := newRig(t)
		var (
			sent atomic.Int64
			all  sync.WaitGroup
		)
		all.Add(idle)
		r.serve(route(routing.Policy{}, r.service("app", r.rawPod(func(conn net.Conn) {
			for reader := bufio.NewReader(conn); ; {
				request, err := http.ReadRequest(reader)
				if err != nil {
					return
				}
				if request.URL.Path == "/crash" {
					sent.Add(1)
					return
				}
				all.Done()
				all.Wait()
				_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
			}
		}))))
		var waiting []*wire
		for range idle {
			waiting = append(waiting, r.wire().send("GET / HTTP/1.1\r\nHost: app.test\r\n"+header+"\r\n\r\n"))
		}
		for _, conn := range waiting {
			require.Equal(t, 200, conn.reply().Status)
		}
		assert.Equal(t, 502, r.wire().get("/crash", header).Status)
		assert.Equal(t, int64(2), sent.Load(), header)
	}
}

func TestRetriesAreBoundedWhateverThePolicy(t *testing.T) {
	r := newRig(t)
	var sent atomic.Int64
	backend := r.service("app", r.pod(func(w http.ResponseWriter, _ *http.Request) {
		sent.Add(1)
		w.WriteHeader(http.StatusInternalServerError)
	}))
	findings := r.put("app", &routing.Config{Routes: []routing.Route{route(routing.Policy{Retry: &routing.Retry{Tries: 30_000, OnStatus: []int{500}}}, backend)}})
	assert.Contains(t, fmt.Sprint(findings), "at most 16 times")
	assert.Equal(t, []any{500, int64(16)}, []any{r.get("/").Status, sent.Load()})
}

func TestIdleConnectionsMakeRoomForNewOnes(t *testing.T) {
	registry := prometheus.NewRegistry()
	r := newRig(t, func(o *proxy.Options) {
		o.Metrics, o.MemoryLimit, o.MemoryInUse = registry, 8*80<<10, func(bool) int64 { return 0 }
	})
	entered := make(chan struct{}, 1)
	r.serve(route(routing.Policy{}, r.service("app", r.pod(func(_ http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			entered <- struct{}{}
			_, _ = io.Copy(io.Discard, r.Body)
		}
	}))))
	busy := r.wire().send(postHead + "Transfer-Encoding: chunked\r\n\r\n")
	receive(t, entered)
	oldest := r.wire()
	require.Equal(t, 200, oldest.get("/").Status)
	for range 40 {
		require.Equal(t, 200, r.wire().get("/").Status)
	}
	assert.Empty(t, oldest.requireClosed())
	assert.InDelta(t, 10, samples(t, registry, "signalbox_proxy_open_connections")[""], 2)
	assert.Equal(t, 200, busy.send("0\r\n\r\n").reply().Status)
}

func TestTheHeaviestClientIsShedWhenMemoryIsShort(t *testing.T) {
	var used atomic.Int64
	registry := prometheus.NewRegistry()
	r := newRig(t, func(o *proxy.Options) {
		o.Metrics, o.ProxyProtocolPeers = registry, prefixes("127.0.0.0/8")
		o.MemoryLimit, o.MemoryInUse = 100<<20, func(bool) int64 { return used.Load() }
	})
	r.filtered()
	from := func(address string) *wire {
		conn := r.wire().send("PROXY TCP4 " + address + " 192.0.2.100 1 80\r\n")
		require.Equal(t, 200, conn.get("/").Status)
		return conn
	}
	modest, first := from("192.0.2.1"), from("192.0.2.2")
	for range 200 {
		from("192.0.2.2")
	}
	assert.Zero(t, samples(t, registry, "signalbox_proxy_shed_connections_total")[""])
	used.Store(81 << 20)
	assert.Empty(t, first.requireClosed())
	require.Eventually(t, func() bool { return samples(t, registry, "signalbox_proxy_open_connections")[""] <= 128 }, patience, tick)
	assert.Equal(t, 200, modest.get("/").Status)
}
