package proxy_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

func TestWebSocketOutlivesUpdatesAndIsDrained(t *testing.T) {
	r := newRig(t)
	backend := r.service("app", r.pod(func(w http.ResponseWriter, r *http.Request) {
		if conn, err := websocket.Accept(w, r, nil); err == nil {
			stream := websocket.NetConn(context.WithoutCancel(r.Context()), conn, websocket.MessageText)
			_, _ = io.Copy(stream, stream)
			_ = conn.CloseNow()
		}
	}))
	backend.Protocol = routing.HTTP2
	r.serve(route(routing.Policy{}, backend))
	conn, _, err := websocket.Dial(t.Context(), "wss://app.test/", &websocket.DialOptions{HTTPClient: r.client})
	require.NoError(t, err)
	stream := r.wrap(websocket.NetConn(t.Context(), conn, websocket.MessageText))
	for range 20 {
		r.serve(route(routing.Policy{}, backend))
		assert.Equal(t, "ping\n", stream.send("ping\n").line())
	}

	drained := make(chan error, 1)
	go func() { drained <- r.proxy.Shutdown(t.Context()) }()
	r.awaitRefusal(r.proxy.Addresses().HTTP)
	assert.Equal(t, "ping\n", stream.send("ping\n").line())
	assert.Empty(t, drained)
	require.NoError(t, stream.Close())
	require.NoError(t, receive(t, drained))
}

func (r *rig) awaitRefusal(address string) {
	r.t.Helper()
	require.Eventually(r.t, func() bool {
		conn, err := new(net.Dialer).DialContext(r.t.Context(), "tcp", address)
		if err == nil {
			_ = conn.Close()
		}
		return err != nil
	}, patience, tick)
}

func TestAnH2CUpgradeOpensNoTunnel(t *testing.T) {
	r := newRig(t)
	r.filtered()
	got := r.wire().get("/", "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk").seen()
	assert.Empty(t, got.Header.Get("Upgrade")+got.Header.Get("Connection")+got.Header.Get("HTTP2-Settings"))
}

func TestGRPC(t *testing.T) {
	r := newRig(t)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server, checks := grpc.NewServer(), health.NewServer()
	healthpb.RegisterHealthServer(server, checks)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	backend := r.service("app", r.podAt(listener.Addr().String()))
	backend.Protocol = routing.HTTP2
	r.serve(route(routing.Policy{Filters: []routing.Filter{&filterspec.BufferRequest{}}}, backend))

	conn, err := grpc.NewClient("passthrough:///"+r.proxy.Addresses().HTTP, grpc.WithAuthority(appHost), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	require.NoError(t, err)
	defer func() { _ = conn.Close() }()
	client := healthpb.NewHealthClient(conn)
	_, err = client.Check(t.Context(), &healthpb.HealthCheckRequest{})
	require.NoError(t, err)
	_, err = client.Check(t.Context(), &healthpb.HealthCheckRequest{Service: "absent"})
	require.EqualError(t, err, "rpc error: code = NotFound desc = unknown service")

	watch, err := client.Watch(t.Context(), &healthpb.HealthCheckRequest{})
	require.NoError(t, err)
	for _, want := range []string{"SERVING", "NOT_SERVING"} {
		update, err := watch.Recv()
		require.NoError(t, err)
		assert.Equal(t, want, update.GetStatus().String())
		checks.Shutdown()
	}
}

// duplexEcho answers each line as it comes, and returns the request's trailer as its own.
func duplexEcho(w http.ResponseWriter, r *http.Request) {
	control := http.NewResponseController(w)
	_ = control.EnableFullDuplex()
	for lines := bufio.NewScanner(r.Body); lines.Scan(); {
		_, _ = io.WriteString(w, lines.Text()+"\n")
		_ = control.Flush()
	}
	w.Header().Set(http.TrailerPrefix+"X-Sum", r.Trailer.Get("X-Sum")+r.Trailer.Get("X-Consumer-Id"))
}

func TestFullDuplexWithTrailers(t *testing.T) {
	r := newRig(t)
	backend := r.service("app", r.pod(duplexEcho))
	for _, backend.Protocol = range []routing.Protocol{routing.HTTP1, routing.HTTP2} {
		r.serve(route(routing.Policy{}, backend))
		for _, client := range []*http.Client{r.client, r.http2Client()} {
			reader, writer := io.Pipe()
			request := r.request(http.MethodPost, "/", io.MultiReader(strings.NewReader("first\n"), reader))
			request.Trailer = http.Header{"X-Sum": {"7"}, "X-Consumer-Id": {"forged"}}
			response, err := client.Do(request)
			require.NoError(t, err)
			lines := bufio.NewScanner(response.Body)
			for _, want := range []string{"first", "next", "next"} {
				require.True(t, lines.Scan())
				assert.Equal(t, want, lines.Text())
				_, err = io.WriteString(writer, "next\n")
				require.NoError(t, err)
			}
			require.NoError(t, writer.Close())
			assert.Equal(t, "7", r.read(response).Trailer.Get("X-Sum"))
			require.NoError(t, response.Body.Close())
		}
	}
}

func TestInformationalResponses(t *testing.T) {
	r := newRig(t)
	r.serve(route(routing.Policy{}, r.service("app", r.pod(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			w.Header().Set("Link", "</a>")
			w.WriteHeader(http.StatusEarlyHints)
			w.Header().Del("Link")
		}
		echo("a")(w, r)
	}))))
	conn := r.wire()
	hints, final := conn.get("/"), conn.reply()
	assert.Equal(t, []any{103, "</a>", 200, ""}, []any{hints.Status, hints.Header.Get("Link"), final.Status, final.Header.Get("Link")})
	assert.Equal(t, 100, conn.send("PUT / HTTP/1.1\r\nHost: app.test\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n").reply().Status)
	assert.Equal(t, "hi", conn.send("hi").reply().seen().Body)
}

func TestAShortChunkedResponseKeepsItsTrailer(t *testing.T) {
	r := newRig(t)
	r.serve(route(routing.Policy{}, r.service("app", r.rawPod(func(conn net.Conn) {
		_, _ = conn.Read(make([]byte, 4096))
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nX-Sum: 7\r\n\r\n")
	}))))
	answer := r.get("/")
	assert.Equal(t, []string{"hi", "7"}, []string{answer.Body, answer.Trailer.Get("X-Sum")})
}

func TestAHeadIsSentAheadOfItsBody(t *testing.T) {
	r := newRig(t)
	r.serve(route(routing.Policy{}, r.service("app", r.pod(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))))
	assert.Equal(t, "HTTP/1.1 200 OK\r\n", r.wire().send("GET / HTTP/1.1\r\nHost: app.test\r\n\r\n").line())
}

func TestACutResponseIsCutForTheClientToo(t *testing.T) {
	r := newRig(t)
	r.serve(route(routing.Policy{}, r.service("app", r.rawPod(func(conn net.Conn) {
		_, _ = conn.Read(make([]byte, 4096))
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n")
	}))))
	assert.Regexp(t, `\r\n2\r\nhi\r\n$`, r.wire().send("GET / HTTP/1.1\r\nHost: app.test\r\n\r\n").requireClosed())
}

func TestAnEarlyAnswerEndsTheConnection(t *testing.T) {
	r := newRig(t)
	r.serve(route(routing.Policy{}, r.service("app", r.rawPod(func(conn net.Conn) {
		for reader, line := bufio.NewReader(conn), ""; line != "start\n"; {
			var err error
			if line, err = reader.ReadString('\n'); err != nil {
				return
			}
		}
		_, _ = io.WriteString(conn, "HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
		_, _ = io.Copy(io.Discard, conn)
	}))))
	conn := r.wire().send("POST / HTTP/1.1\r\nHost: app.test\r\nTransfer-Encoding: chunked\r\n\r\n6\r\nstart\n\r\n")
	assert.Equal(t, 403, conn.reply().Status)
	assert.Empty(t, conn.send("GET /smuggled HTTP/1.1\r\nHost: app.test\r\n\r\n").requireClosed())
}

func TestARefusalDoesNotWaitForTheBody(t *testing.T) {
	r := newRig(t)
	conn := r.wire().send(postHead + "Content-Length: 5\r\n\r\n")
	assert.Equal(t, 404, conn.reply().Status)
	assert.Equal(t, 404, conn.send("hello").get("/").Status, "the connection is kept")
}

func TestWaitingRequestsHaveNoGoroutinesBesideTheirOwn(t *testing.T) {
	const requests = 50
	r := newRig(t)
	arrived := make(chan struct{}, 2*requests)
	r.serve(route(routing.Policy{}, r.service("app", r.rawPod(func(conn net.Conn) {
		readHead(bufio.NewReader(conn))
		arrived <- struct{}{}
		<-t.Context().Done()
	}))))
	before := runtime.NumGoroutine()
	for range requests {
		r.wire().send("GET / HTTP/1.1\r\nHost: app.test\r\n\r\n")
		r.wire().send(postHead + "Content-Length: 900000\r\n\r\nstart")
		receive(t, arrived)
		receive(t, arrived)
	}
	// Each has one in the proxy, and one in the pod.
	require.Eventually(t, func() bool { return runtime.NumGoroutine()-before < 4*requests+requests/2 }, patience, tick)
}

func TestABackendThatAnswersAndStopsReadingIsHeard(t *testing.T) {
	r := newRig(t)
	r.serve(route(routing.Policy{}, r.service("app", r.rawPod(func(conn net.Conn) {
		readHead(bufio.NewReader(conn))
		_, _ = io.WriteString(conn, "HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n")
		<-t.Context().Done()
	}))))
	conn := r.wire().send(postHead + "Content-Length: 9000000000\r\n\r\n")
	go flood(conn)
	assert.Equal(t, 413, conn.reply().Status)
}

func TestFieldsKeepTheirOrder(t *testing.T) {
	r := newRig(t)
	const fields = "z: 1\r\nA: 2\r\nz: 3\r\nm-N: 4\r\n"
	heads := r.scriptedPod("HTTP/1.1 204 No Content\r\n" + fields + "\r\n")
	conn := r.wire().send(postHead + fields + "\r\n")
	assert.Contains(t, receive(t, heads), fields)
	assert.Contains(t, readHead(conn.reader), fields)
}
