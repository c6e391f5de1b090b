package traffic

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/test/certs"
	"github.com/signalbox-dev/signalbox/internal/test/pods"
)

func TestEveryProtocolReachesAnEchoPod(t *testing.T) {
	ctx, ca, network := t.Context(), certs.NewCA("test"), pods.NewNetwork()
	defer network.Close()
	echo := pods.EchoHandler("web", "web-1")
	pod := network.NewPod("web-1").Serve(80, echo).
		ServeTLS(443, echo, &tls.Config{Certificates: []tls.Certificate{ca.Issue("web.test").TLS}})
	loopback := func(port uint16) string {
		conn, err := network.Dial(ctx, "tcp", pod.Address(port))
		require.NoError(t, err)
		defer conn.Close()
		return conn.RemoteAddr().String()
	}
	client, trust := Client{HTTP: loopback(80), HTTPS: loopback(443)}, Trust(ca.Pool())

	for _, s := range []string{"", "s"} {
		response, err := client.Do(ctx, "http"+s+"://web.test/a%2Fb?c", trust, HTTP2())
		require.NoError(t, err)
		assert.NoError(t, All(From("web"), Target("/a%2Fb?c"))(response))
		assert.Error(t, From("other")(response))
		assert.Equal(t, "HTTP/2.0", response.Echo.Proto)

		socket, err := client.WebSocket(ctx, "ws"+s+"://web.test/", trust)
		require.NoError(t, err)
		call, err := client.GRPC(ctx, "http"+s+"://web.test/test.Echo/Chat", trust)
		require.NoError(t, err)
		for _, stream := range []*Stream{socket, call} {
			assert.NoError(t, stream.Echo("hello"))
			assert.NoError(t, stream.Close())
		}
	}
	_, err := client.Do(ctx, "https://other.test/", trust)
	assert.Error(t, err, "the certificate is for another name")
}

func TestLoadNoticesOneDroppedRequest(t *testing.T) {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		if requests.Add(1) == 10 {
			panic(http.ErrAbortHandler)
		}
	}))
	defer server.Close()

	load := StartLoad(server.Listener.Addr().String, "http://web.test/", Status(http.StatusOK))
	assert.Eventually(t, func() bool { return load.Answered() > 20 }, time.Minute, 5*time.Millisecond)
	assert.ErrorContains(t, load.Stop(), "1 of ")
}
