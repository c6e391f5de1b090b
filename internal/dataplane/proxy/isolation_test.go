package proxy_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/routing/seclang"
)

const otherHost = "other.test"

// serveOther gives another namespace a route.
func (r *rig) serveOther(filters ...routing.Filter) {
	other := route(routing.Policy{Filters: filters}, r.echoService("other"))
	other.Host = otherHost
	r.putIn("other", "app", &routing.Config{Routes: []routing.Route{other}})
}

func TestARequestWithTooManyFieldsIsRefused(t *testing.T) {
	r := newRig(t)
	r.filtered()
	fields := func(count int) (headers []string) {
		for i := range count {
			headers = append(headers, fmt.Sprintf("A%d: b", i))
		}
		return headers
	}
	assert.Equal(t, 200, r.wire().get("/", fields(990)...).Status)
	assert.Equal(t, 431, r.wire().get("/", fields(1001)...).Status)
	assert.Equal(t, 431, r.wire().send("GET / HTTP/1.1\r\n"+strings.Repeat("a:\r\n", 9000)).reply().Status, "before the head ends")
	r.client = r.http2Client()
	assert.Equal(t, 431, r.get("/", fields(1001)...).Status)
}

func withSmallBudget(o *proxy.Options) {
	o.MemoryLimit = 3 << 20
	o.MemoryInUse = func(bool) int64 { return 0 }
}

func TestUnfinishedLargeHeadsDrawOnABudget(t *testing.T) {
	r := newRig(t, withSmallBudget)
	r.filtered()
	refused := make(chan int, 10)
	for range cap(refused) {
		w := r.wire().send("GET / HTTP/1.1\r\nCookie: " + strings.Repeat("x", 60_000))
		go func() {
			if response, err := http.ReadResponse(w.reader, nil); err == nil {
				refused <- response.StatusCode
			}
		}()
	}
	assert.Equal(t, 503, receive(t, refused))
	assert.Equal(t, 200, r.get("/").Status, "an ordinary head needs no budget")
}

func TestOpenStreamsUseUpOnlyTheirOwnersShare(t *testing.T) {
	for name, connect := range map[string]func(*rig){
		"HTTP/2": func(r *rig) { r.client = r.http2Client() },
		"HTTP/3": func(r *rig) { r.useHTTP3(clientTLS(appHost, nil)) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, withHTTP3, withSmallBudget)
			r.serve(route(routing.Policy{}, r.service("app", r.pod(func(w http.ResponseWriter, r *http.Request) {
				_ = http.NewResponseController(w).Flush()
				<-r.Context().Done()
			}))))
			r.serveOther()
			connect(r)
			var open []io.Closer
			for {
				response, err := r.client.Do(r.request(http.MethodGet, "https://"+appHost, nil))
				if err != nil || response.StatusCode == http.StatusServiceUnavailable { // A refusal that is not sent at once becomes a reset.
					break
				}
				open = append(open, response.Body)
				require.Less(t, len(open), 20)
			}
			assert.Greater(t, len(open), 10)
			assert.Equal(t, 200, r.get("https://"+otherHost).Status)

			require.NoError(t, open[0].Close())
			require.Eventually(t, func() bool {
				response, err := r.client.Do(r.request(http.MethodGet, "https://"+appHost, nil))
				return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
			}, patience, tick)
			for _, body := range open {
				_ = body.Close()
			}
		})
	}
}

func TestShortResponsesThatAreNotReadDrawOnTheBudget(t *testing.T) {
	r := newRig(t, withSmallBudget)
	r.serve(route(routing.Policy{}, r.service("app", r.pod(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "short") }))))
	const connections, streamsOfEach = 8, 250
	for range connections {
		w := r.wire().send(http2.ClientPreface)
		framer := http2.NewFramer(w.Conn, w.reader)
		framer.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
		require.NoError(t, framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 0}))
		var block bytes.Buffer
		encoder := hpack.NewEncoder(&block)
		for i := range uint32(streamsOfEach) {
			block.Reset()
			for _, field := range [][2]string{{":method", "GET"}, {":scheme", "http"}, {":authority", appHost}, {":path", "/"}} {
				require.NoError(t, encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1]}))
			}
			require.NoError(t, framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 2*i + 1, BlockFragment: block.Bytes(), EndStream: true, EndHeaders: true}))
			if isRefused(t, framer) {
				return
			}
		}
	}
	t.Error("no stream was refused")
}

// isRefused reads up to the next response's head, or a reset.
func isRefused(t *testing.T, framer *http2.Framer) bool {
	for {
		frame, err := framer.ReadFrame()
		require.NoError(t, err)
		switch frame := frame.(type) {
		case *http2.MetaHeadersFrame:
			return frame.PseudoValue("status") == "503"
		case *http2.RSTStreamFrame:
			return true
		}
	}
}

func TestOpenResponsesLeaveOtherNamespacesTheirCompression(t *testing.T) {
	r := newRig(t)
	gzip := &filterspec.Compress{Gzip: &filterspec.Encoding{Level: 1, Types: []string{"*"}}}
	r.serve(route(routing.Policy{Filters: []routing.Filter{gzip}}, r.service("app", r.pod(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))))
	r.serveOther(gzip)
	for range 64 {
		response, err := r.client.Do(r.request(http.MethodGet, "/", nil, "Accept-Encoding: gzip"))
		require.NoError(t, err)
		defer response.Body.Close()
	}
	assert.Equal(t, "gzip", r.get("http://"+otherHost, "Accept-Encoding: gzip").Header.Get("Content-Encoding"))
}

func TestStalledUploadsLeaveOtherNamespacesTheirFirewall(t *testing.T) {
	registry := prometheus.NewRegistry()
	r := newRig(t, func(o *proxy.Options) { o.Metrics, o.MaxBufferMemory = registry, 2<<20 })
	rules := firewall(t, seclang.Recommended, engineOn, refuseEvil)
	r.filtered(rules)
	r.serveOther(rules)
	for range 40 {
		r.wire().send(postHead + asForm + "\r\nContent-Length: 900000\r\n\r\n" + strings.Repeat("x", 100_000))
	}
	require.Eventually(t, func() bool { return samples(t, registry, buffered)["disk"] > 3_000_000 }, patience, tick)
	assert.Equal(t, 200, r.post("http://"+otherHost, "a="+strings.Repeat("x", 50_000), asForm).Status)
}

func TestAllOfARequestsLookaroundSharesOneLimit(t *testing.T) {
	r := newRig(t)
	backend := r.echoService("app")
	var routes []routing.Route
	for i := range 2000 {
		own := route(routing.Policy{}, backend)
		var err error
		own.Match.Path, err = routing.RegexPath(fmt.Sprintf(`/(?!x)(a|aa)*(?=b%d)`, i), routing.RegexOptions{Backtracking: true})
		require.NoError(t, err)
		routes = append(routes, own)
	}
	r.serve(routes...)
	// Each of these matches stays under its own limit.
	assert.Equal(t, 503, r.get("/"+strings.Repeat("a", 19)).Status)
}

// lineCounter is an access log that counts requests.
type lineCounter struct{ atomic.Int64 }

func (c *lineCounter) Write(batch []byte) (int, error) {
	c.Add(int64(bytes.Count(batch, []byte("\n"))))
	return len(batch), nil
}

func TestARequestThatComesBackIsCut(t *testing.T) {
	for name, build := range map[string]func(r *rig, own string, app routing.Backend) routing.Route{
		"an ExternalName": func(_ *rig, own string, _ routing.Backend) routing.Route {
			hide := &filterspec.RequestHeaders{HeaderChanges: filterspec.HeaderChanges{Remove: []string{"Cdn-Loop"}}}
			retry := &routing.Retry{Tries: 16, OnStatus: []int{508}}
			return route(routing.Policy{Filters: []routing.Filter{hide}, Retry: retry}, routing.Backend{Address: own, Weight: 1})
		},
		"an auth URL": func(_ *rig, own string, app routing.Backend) routing.Route {
			host := []filterspec.HeaderTemplate{{Name: "Host", Value: routing.Text(appHost)}}
			return route(routing.Policy{Filters: []routing.Filter{&filterspec.ExternalAuth{URL: routing.Text("http://" + own), Headers: host}}}, app)
		},
		"a mirror": func(_ *rig, own string, app routing.Backend) routing.Route {
			mirror := &filterspec.Mirror{Backend: routing.Backend{Address: own, Weight: 1}, Share: 1}
			return route(routing.Policy{Filters: []routing.Filter{mirror}}, app)
		},
	} {
		t.Run(name, func(t *testing.T) {
			var log lineCounter
			r := newRig(t, func(o *proxy.Options) { o.AccessLog = &log })
			r.serve(build(r, r.podAt(r.proxy.Addresses().HTTP), r.echoService("app")))
			want := map[string]struct {
				status   int
				requests int64
			}{"an ExternalName": {508, 6}, "an auth URL": {500, 6}, "a mirror": {200, 3}}[name]
			assert.Equal(t, want.status, r.get("/").Status)
			require.Eventually(t, func() bool { return log.Load() >= want.requests }, patience, tick)
			require.NoError(t, r.proxy.Shutdown(t.Context()))
			assert.Equal(t, want.requests, log.Load())
		})
	}
}

func TestAReplicaWithoutRoutesTakesNoConnection(t *testing.T) {
	var hasRoutes atomic.Bool
	r := newRig(t, func(o *proxy.Options) { o.HasRoutes = hasRoutes.Load })
	assert.Empty(t, r.wire().requireClosed())
	hasRoutes.Store(true)
	assert.Equal(t, 404, r.get("/").Status)
}

// stuckLog is an access log whose disk hangs.
type stuckLog struct{ release chan struct{} }

func (l stuckLog) Write(line []byte) (int, error) {
	<-l.release
	return len(line), nil
}

func TestAResponseDoesNotWaitForTheAccessLog(t *testing.T) {
	log := stuckLog{make(chan struct{})}
	r := newRig(t, func(o *proxy.Options) { o.AccessLog = log })
	defer close(log.release)
	r.filtered()
	assert.Equal(t, 200, r.get("/").Status)
	r.client = r.http2Client()
	assert.Equal(t, 200, r.get("/").Status)
}
