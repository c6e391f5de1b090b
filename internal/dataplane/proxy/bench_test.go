package proxy_test

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

// BenchmarkPlainRequest compares the proxy with httputil.ReverseProxy, in
// alternating rounds. The client and the backend share the process, which flatters the slower.
func BenchmarkPlainRequest(b *testing.B) {
	const connections, round = 16, 100
	answer := "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 1024\r\n\r\n" + strings.Repeat("x", 1023) + "\x00"
	r := newRig(b)
	pod := r.rawPod(func(conn net.Conn) {
		for buffer, text := make([]byte, 4096), []byte(answer); ; {
			if _, err := conn.Read(buffer); err != nil {
				return
			}
			_, _ = conn.Write(text)
		}
	})
	r.serve(route(routing.Policy{}, r.service("app", pod)))
	transport := &http.Transport{DialContext: r.dial, MaxIdleConnsPerHost: connections}
	peer := httptest.NewServer(&httputil.ReverseProxy{Transport: transport, Rewrite: func(request *httputil.ProxyRequest) {
		request.SetURL(&url.URL{Scheme: "http", Host: pod})
		request.SetXForwarded()
	}})
	defer peer.Close()

	var (
		wires [2][]*wire
		took  [2]time.Duration
	)
	for side, address := range []string{r.proxy.Addresses().HTTP, peer.Listener.Addr().String()} {
		for range connections {
			wires[side] = append(wires[side], r.connect(address))
		}
	}
	for b.Loop() {
		for side := range wires {
			var clients sync.WaitGroup
			began := time.Now()
			for _, conn := range wires[side] {
				clients.Go(func() {
					_ = conn.SetDeadline(time.Now().Add(patience))
					for range round {
						_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: app.test\r\n\r\n")
						if _, err := conn.reader.ReadSlice(0); err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			clients.Wait()
			took[side] += time.Since(began)
		}
	}
	b.ReportMetric(took[1].Seconds()/took[0].Seconds(), "×ReverseProxy")
}
