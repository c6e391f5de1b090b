package lifecycle

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/signalbox-dev/signalbox/internal/test/certs"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

func connect(t *testing.T, address, text string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(harness.Timeout)))
	_, err = io.WriteString(conn, text)
	require.NoError(t, err)
	return conn
}

func liveMemory() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc + stats.StackInuse)
}

// Not parallel: it looks at every goroutine.
func TestShutdownLeavesNoGoroutine(t *testing.T) {
	e := harness.New(t)
	e.Backend("web")
	ingress := harness.Ingress("web", "web.test", "/", "web")
	ingress.Spec.TLS = []networkingv1.IngressTLS{{Hosts: []string{"web.test"}, SecretName: "web-tls"}}
	e.Create(certs.SelfSigned("web.test").Secret("web-tls"), ingress, harness.Ingress("broken", "broken.test", "/", "absent"))
	before := goleak.IgnoreCurrent()

	m := startLeader(e, "--access-log", "--shutdown-timeout=100ms")
	e.AwaitAddresses(ingress, harness.PublishedAddress)
	m.Expect(webURL, fromWeb)
	m.Expect("https://web.test/", fromWeb, traffic.HTTP2())
	// These two are still open at shutdown.
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	socket, err := m.WebSocket(ctx, "ws://web.test/")
	require.NoError(t, err)
	connect(t, m.HTTP, "GET / HTTP/1.1\r\n")
	m.Stop()

	assert.Error(t, socket.Echo("anyone there?"))
	e.Await("the manager's goroutines to end", func() error { return goleak.Find(before) })
}

func TestOversizedHeaderIsRefusedUnread(t *testing.T) {
	e := parallel(t)
	e.Backend("web")
	route(e, "web")
	m := e.StartManager()
	m.Expect(webURL, fromWeb, traffic.Header("Cookie", strings.Repeat("a", 32<<10)))

	conn := connect(t, m.HTTP, "GET / HTTP/1.1\r\nHost: web.test\r\nCookie: ")
	const offered = 256 << 20
	taken := make(chan int)
	go func() {
		chunk, total := []byte(strings.Repeat("a", 16<<10)), 0
		for err := error(nil); err == nil && total < offered; total += len(chunk) {
			_, err = conn.Write(chunk)
		}
		taken <- total
	}()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	assert.Less(t, <-taken, offered/4, "no more than socket buffers hold")
	require.NoError(t, err)
	assert.Equal(t, http.StatusRequestHeaderFieldsTooLarge, response.StatusCode)
	m.Expect(webURL, fromWeb)
}

// Not parallel: it measures the process's memory.
func TestStalledClientsAreDroppedAndCostLittle(t *testing.T) {
	const each, allowance = 50, 256 << 10
	e := harness.New(t)
	e.Backend("web")
	route(e, "web")
	m := e.StartManager("--client-header-timeout=2s", "--client-body-timeout=2s")
	m.Expect(webURL, fromWeb)
	before := liveMemory()

	var stalled []net.Conn
	for range each {
		stalled = append(stalled,
			connect(t, m.HTTP, ""),
			connect(t, m.HTTPS, "\x16\x03\x01"),
			connect(t, m.HTTP, "GET / HTTP/1.1\r\nHost: web.test\r\nCookie: "+strings.Repeat("a", 32<<10)),
			connect(t, m.HTTP, "POST / HTTP/1.1\r\nHost: web.test\r\nContent-Length: 1000000000\r\n\r\nthe start"))
	}
	m.Expect(webURL, fromWeb)
	assert.Less(t, liveMemory()-before, int64(len(stalled)*allowance))

	for i, conn := range stalled {
		_, err := io.Copy(io.Discard, conn)
		require.NotErrorIs(t, err, os.ErrDeadlineExceeded, "stalled client of sort %d", i%4)
	}
	m.AwaitMetric(0, "signalbox_proxy_open_connections")
}
