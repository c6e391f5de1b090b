package upstream

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	pod      = "10.0.0.1:80"
	patience = 20 * time.Second
)

type closingExchanger interface {
	Exchange(ctx context.Context, request *Request, peer Peer) (*message.Response, error)
	Close()
}

// standard is net/http's own HTTP/1 client, as the oracle.
type standard struct{ *http.Transport }

func (s standard) Close() { s.CloseIdleConnections() }

func (s standard) Exchange(ctx context.Context, request *Request, peer Peer) (*message.Response, error) {
	out := standardRequest(request, peer, &watchdog{})
	received, err := s.RoundTrip(out.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	return &message.Response{StatusCode: received.StatusCode, ContentLength: received.ContentLength, Body: received.Body}, nil
}

// bench is one exchanger and the backend that it talks to.
type bench struct {
	exchanger closingExchanger
	dials     atomic.Int64
	informed  []int
}

func (b *bench) Inform(status int, _ *message.Header) { b.informed = append(b.informed, status) }

// benches returns our client and the standard one, each with a backend that runs serve for each connection.
func benches(t *testing.T, serve func(net.Conn, *bufio.Reader)) (pair [2]*bench) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				serve(conn, bufio.NewReader(conn))
				_ = conn.Close()
			}()
		}
	}()
	limits := Limits{IdlePerAddress: 2, IdleTimeout: time.Minute}
	for i := range pair {
		b := &bench{}
		dialer := &Dialer{Connect: func(ctx context.Context, network, _ string) (net.Conn, error) {
			b.dials.Add(1)
			return new(net.Dialer).DialContext(ctx, network, listener.Addr().String())
		}}
		b.exchanger = NewClient(dialer, limits)
		if i == 1 {
			b.exchanger = standard{&http.Transport{DisableCompression: true, DialContext: dialer.Connect}}
		}
		t.Cleanup(b.exchanger.Close)
		pair[i] = b
	}
	return pair
}

// result is all that a caller can tell of an exchange.
type result struct {
	Failed, Cut bool
	Informed    []int
	Status      int
	Length      int64
	Body        string
}

func plainRequest(method string) *Request {
	return &Request{Method: method, Host: "app.test", Path: "/", Header: message.NewHeader()}
}

func (b *bench) do(ctx context.Context, request *Request) result {
	b.informed, request.Informer = nil, b
	response, err := b.exchanger.Exchange(ctx, request, Peer{Address: pod, Read: patience})
	if err != nil {
		return result{Failed: true}
	}
	body, err := io.ReadAll(response.Body)
	_ = response.Body.Close()
	return result{false, err != nil, b.informed, response.StatusCode, response.ContentLength, string(body)}
}

func readRequest(reader *bufio.Reader) (request *http.Request, body []byte) {
	request, err := http.ReadRequest(reader)
	if err != nil {
		return nil, nil
	}
	body, _ = io.ReadAll(request.Body)
	return request, body
}

// answering sends the text for every request.
func answering(text string) func(net.Conn, *bufio.Reader) {
	return func(conn net.Conn, reader *bufio.Reader) {
		for request, _ := readRequest(reader); request != nil; request, _ = readRequest(reader) {
			_, _ = io.WriteString(conn, text)
		}
	}
}

const (
	okHead = "HTTP/1.1 200 OK\r\n"
	okText = okHead + "Content-Length: 2\r\n\r\nhi"
)

// FuzzRequests has a backend describe what it was sent.
func FuzzRequests(f *testing.F) {
	for _, method := range []string{"GET", "POST", "DELETE", "PROPFIND", "BAD METHOD"} {
		f.Add(method, "/a%2Fb?c=%zz", "Accept", "*/*", "")
		f.Add(method, "//a|b/[c]?", "User-Agent", " padded ", "body")
	}
	f.Add("GET", "/\xff", "X", "a\r\nInjected: 1", "")
	f.Add("PUT", "/", "Bad Name", "v", "")
	f.Add("PUT", "/", "Content-Length", "99", "x")
	f.Add("PUT", "/", "Content-Length", "\x00", "x")
	f.Add("PUT", "/", "Transfer-Encoding", "chunked", "x")
	f.Fuzz(func(t *testing.T, method, target, name, value, body string) {
		var values routing.Values
		if values.SetTarget(target) != nil || method == "" || method == http.MethodConnect || strings.HasPrefix(target, "//") || strings.EqualFold(name, "Trailer") {
			return // The proxy refuses these before any exchange, or net/http cannot send them as they are.
		}
		pair := benches(t, func(conn net.Conn, reader *bufio.Reader) {
			if request, body := readRequest(reader); request != nil {
				_, _ = fmt.Fprintf(conn, okHead+"\r\n%q %q %q %q %q", request.Method, request.RequestURI, request.Host, request.Header, body)
			}
		})
		request := &Request{
			Method: method, Host: "app.test", Path: values.RawPath, Query: values.RawQuery, BareQuery: strings.HasSuffix(target, "?"),
			Header: message.NewHeader(name, message.TrimSpace(value)), Held: []byte(body), Length: int64(len(body)),
		}
		require.Equal(t, pair[1].do(t.Context(), request), pair[0].do(t.Context(), request))
	})
}

// requireOfBoth gives the standard transport several tries, since on a busy machine it may decline to reuse a connection.
func requireOfBoth(t *testing.T, name string, serve func(net.Conn, *bufio.Reader), holds func(*bench) bool) {
	t.Helper()
	require.True(t, holds(benches(t, serve)[0]), "ours: %s", name)
	for range 5 {
		if holds(benches(t, serve)[1]) {
			return
		}
	}
	require.Fail(t, "the standard transport differs", name)
}

func TestConnectionsAreReusedAlike(t *testing.T) {
	for _, c := range []struct {
		method, text, body string
		dials              int64
	}{
		{"GET", okText, "hi", 1},
		{"HEAD", okHead + "Content-Length: 2\r\n\r\n", "", 1},
		{"POST", okHead + "Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nA: 1\r\n\r\n", "hi", 1},
		{"GET", "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n", "", 1},
		{"GET", okHead + "Connection: close\r\nContent-Length: 2\r\n\r\nhi", "hi", 3},
		{"GET", "HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nhi", "hi", 3},
	} {
		requireOfBoth(t, c.text, answering(c.text), func(b *bench) bool {
			for range 3 {
				got := b.do(t.Context(), plainRequest(c.method))
				assert.Equal(t, []any{false, c.body}, []any{got.Failed, got.Body})
			}
			return b.dials.Load() == c.dials
		})
	}
}

func TestAHalfReadConnectionIsNotReused(t *testing.T) {
	for _, b := range benches(t, answering(okHead+"Content-Length: 900000\r\n\r\n"+okText)) {
		for range 2 {
			response, err := b.exchanger.Exchange(t.Context(), plainRequest("GET"), Peer{Address: pod})
			require.NoError(t, err)
			assert.Equal(t, int64(900000), response.ContentLength)
			require.NoError(t, response.Body.Close())
		}
		assert.Equal(t, int64(2), b.dials.Load())
	}
}

func TestAConnectionThatDiesInUseRepeatsOnlySafeRequests(t *testing.T) {
	for method, failed := range map[string]bool{"GET": false, "POST": true} {
		requireOfBoth(t, method, func(conn net.Conn, reader *bufio.Reader) {
			readRequest(reader)
			_, _ = io.WriteString(conn, okText)
			readRequest(reader)
		}, func(b *bench) bool {
			return !b.do(t.Context(), plainRequest(method)).Failed && b.do(t.Context(), plainRequest(method)).Failed == failed
		})
	}
}

func TestSlowAnswersAndRequestsLargerThanTheSocket(t *testing.T) {
	large := strings.Repeat("x", 16<<20)
	for _, b := range benches(t, func(conn net.Conn, reader *bufio.Reader) {
		for request, _ := readRequest(reader); request != nil; request, _ = readRequest(reader) {
			length := strconv.Itoa(len(request.Header.Get("Large")))
			for _, piece := range []string{okHead, fmt.Sprintf("Content-Length: %d\r\n\r\n", len(length)), length} {
				time.Sleep(8 * firstPause)
				_, _ = io.WriteString(conn, piece)
			}
		}
	}) {
		for _, value := range []string{"x", large, "xx"} {
			request := plainRequest("POST")
			request.Header.Set("Large", value)
			assert.Equal(t, strconv.Itoa(len(value)), b.do(t.Context(), request).Body)
		}
	}
}

func TestLeavingEndsAWriteThatIsStuck(t *testing.T) {
	begun := make(chan struct{})
	for _, b := range benches(t, func(_ net.Conn, reader *bufio.Reader) {
		_, _ = reader.ReadByte()
		begun <- struct{}{}
		<-t.Context().Done()
	}) {
		ctx, leave := context.WithCancel(t.Context())
		go func() {
			<-begun
			leave()
		}()
		request := plainRequest("GET")
		request.Header.Set("Large", strings.Repeat("x", 16<<20))
		assert.True(t, b.do(ctx, request).Failed)
	}
}

func TestLeavingEndsTheExchange(t *testing.T) {
	for _, sent := range []string{"", okHead + "\r\npart"} {
		asked, closed := make(chan struct{}), make(chan struct{})
		for _, b := range benches(t, func(conn net.Conn, reader *bufio.Reader) {
			readRequest(reader)
			_, _ = io.WriteString(conn, sent)
			asked <- struct{}{}
			readRequest(reader)
			closed <- struct{}{}
		}) {
			ctx, leave := context.WithCancel(t.Context())
			go func() {
				<-asked
				leave()
			}()
			got := b.do(ctx, plainRequest("GET"))
			assert.True(t, got.Failed || got.Cut)
			<-closed
		}
	}
}
