package ingress

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/test/certs"
	"github.com/signalbox-dev/signalbox/internal/test/harness"
	"github.com/signalbox-dev/signalbox/internal/test/pods"
	"github.com/signalbox-dev/signalbox/internal/test/traffic"
)

// exposeAs routes <name>.test to a pod, through a Service port with that appProtocol.
func exposeAs(e *harness.Env, name, appProtocol string, pod *pods.Pod) {
	e.T.Helper()
	service := pods.NewService(e.Namespace, name)
	service.Spec.Ports[0].AppProtocol = &appProtocol
	e.Expose(service, pod)
	e.Create(harness.Ingress(name, name+".test", "/", name))
}

func TestEachProtocolInReachesEachProtocolOut(t *testing.T) {
	e := parallel(t)
	e.Backend("web")
	exposeAs(e, "h2c", "kubernetes.io/h2c", e.EchoPod("h2c", 1))
	exposeAs(e, "tls", "kubernetes.io/wss", e.Network.NewPod("tls-1").ServeTLS(pods.Port, pods.EchoHandler("tls", "tls-1"),
		&tls.Config{Certificates: []tls.Certificate{certs.SelfSigned("tls.test").TLS}}))
	m := serve(e)

	for _, scheme := range []string{"http", "https"} {
		for proto, options := range map[string][]traffic.Option{"HTTP/1.1": nil, "HTTP/2.0": {traffic.HTTP2()}} {
			options = append(options, traffic.Method(http.MethodPut), traffic.Body("payload"))
			for service, backendProto := range map[string]string{"web": "HTTP/1.1", "h2c": "HTTP/2.0", "tls": "HTTP/1.1"} {
				url := scheme + "://" + service + ".test/"
				response := m.Expect(url, traffic.From(service), options...)
				assert.Equal(t, proto, response.Proto, url)
				assert.Equal(t, backendProto, response.Echo.Proto, url)
				assert.Equal(t, service == "tls", response.Echo.TLS, url)
				assert.Equal(t, "payload", response.Echo.Body, url)
			}
		}
	}

	for _, url := range []string{"ws://web.test/", "wss://web.test/", "ws://tls.test/"} {
		socket, err := m.WebSocket(t.Context(), url)
		require.NoError(t, err, url)
		assert.NoError(t, socket.Echo("hello"), url)
		assert.NoError(t, socket.Close(), url)
	}
	for _, url := range []string{"http://h2c.test/test.Echo/Chat", "https://h2c.test/test.Echo/Chat"} {
		call, err := m.GRPC(t.Context(), url)
		require.NoError(t, err, url)
		assert.NoError(t, call.Echo("hello"), url)
		assert.NoError(t, call.Close(), url)
	}
}

func TestResponseIsStreamed(t *testing.T) {
	e := parallel(t)
	next := make(chan int)
	e.BackendFunc("web", func(w http.ResponseWriter, _ *http.Request) {
		for event := range next {
			fmt.Fprintln(w, "event", event)
			_ = http.NewResponseController(w).Flush()
		}
	})
	m := serve(e)
	defer close(next)

	go func() { next <- 0 }()
	response, err := m.Open(t.Context(), "http://web.test/")
	require.NoError(t, err)
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	for event := range 3 {
		require.True(t, lines.Scan(), lines.Err())
		assert.Equal(t, fmt.Sprint("event ", event), lines.Text())
		next <- event + 1
	}
}

func TestTimeoutsMeasureSilence(t *testing.T) {
	e := parallel(t)
	const timeout = 3 * time.Second
	exposeAs(e, "chatty", "kubernetes.io/h2c", e.EchoPod("chatty", 1))
	e.BackendFunc("web", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	m := serve(e, "--backend-read-timeout="+timeout.String(), "--client-body-timeout="+timeout.String())

	silent := make(chan error, 1)
	go func() {
		response, err := m.Do(t.Context(), "http://web.test/")
		if err == nil {
			err = traffic.Status(http.StatusGatewayTimeout)(response)
		}
		silent <- err
	}()

	call, err := m.GRPC(t.Context(), "http://chatty.test/test.Echo/Chat")
	require.NoError(t, err)
	e.Consistently("a stream that keeps talking", timeout*3/2, func() error { return call.Echo("tick") })
	assert.NoError(t, call.Close())
	assert.NoError(t, <-silent)
}
