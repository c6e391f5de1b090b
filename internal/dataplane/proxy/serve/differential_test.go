package serve

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"log"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/budget"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/rawsocket"
	"github.com/signalbox-dev/signalbox/internal/message"
)

const headLimit = 16 << 10

// scripted is a client that sends its bytes in pieces of one size, and then no more.
type scripted struct {
	net.Conn
	socket   rawsocket.Conn
	unsent   string
	piece    int
	received bytes.Buffer
	ended    chan struct{}
	once     sync.Once
}

func newScripted(sent string, piece int) *scripted {
	s := &scripted{unsent: sent, piece: piece, ended: make(chan struct{})}
	s.socket.Init(s)
	return s
}

func (s *scripted) Read(p []byte) (int, error) {
	if s.unsent == "" {
		return 0, io.EOF
	}
	n := copy(p[:min(len(p), s.piece)], s.unsent)
	s.unsent = s.unsent[n:]
	return n, nil
}

func (s *scripted) Close() error {
	s.once.Do(func() { close(s.ended) })
	return nil
}

func (s *scripted) Write(p []byte) (int, error)    { return s.received.Write(p) }
func (s *scripted) CloseWrite() error              { return s.Close() }
func (*scripted) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (*scripted) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (*scripted) SetReadDeadline(time.Time) error  { return nil }
func (*scripted) SetWriteDeadline(time.Time) error { return nil }
func (s *scripted) Socket() *rawsocket.Conn        { return &s.socket }
func (*scripted) Multiplex()                       {}
func (*scripted) Begin()                           {}
func (*scripted) End()                             {}
func (*scripted) Info() *exchange.Conn {
	return &exchange.Conn{Peer: netip.IPv6Loopback(), Port: &exchange.Port{}}
}

// handled is a request as a server passed it on.
type handled struct {
	Method, Target, Host, Body string
	Length                     int64
	Header, Trailer            http.Header
	Broken                     bool
	// refusal is the status with which the loop answered instead.
	refusal int
}

// read leaves the body of a target with "skip" to the server.
func (h handled) read(body io.Reader, trailer func() *message.Header) handled {
	// net/http takes these out, and makes up Cache-Control from Pragma.
	fields := message.FromMap(h.Header)
	fields.DeleteFunc(func(f *message.Field) bool {
		return f.Is("Host") || f.Is("Trailer") || f.Is("Transfer-Encoding") || passesForOwn(f.Name) || f.Is("Cache-Control") && h.Header["Pragma"] != nil
	})
	h.Header = fields.Map()
	if body == nil || strings.Contains(h.Target, "skip") {
		return h
	}
	text, err := io.ReadAll(body)
	h.Broken = err != nil
	if fields := trailer(); !h.Broken && fields != nil {
		dropReserved(fields)
		h.Trailer = fields.Map()
	}
	if !h.Broken {
		h.Body = string(text)
	}
	return h
}

func handle(r *http.Request) handled {
	announced := slices.ContainsFunc(slices.Collect(maps.Keys(r.Trailer)), message.IsToken)
	h := handled{Method: r.Method, Target: r.RequestURI, Host: r.Host, Length: r.ContentLength, Header: r.Header}
	return h.read(r.Body, func() *message.Header {
		if !announced {
			return nil
		}
		return message.FromMap(r.Trailer)
	})
}

type recordingRouter struct{ all []handled }

func (r *recordingRouter) Route(x *exchange.Exchange) *message.Response { return r.Refuse(x, 0) }

func (r *recordingRouter) Refuse(x *exchange.Exchange, status int) *message.Response {
	w, _ := x.Writer.(*response)
	h := handled{Method: strings.Clone(x.Method), Target: strings.Clone(w.head.Target), refusal: status}
	if status != 0 {
		r.all = append(r.all, h)
		return answer.New(status, "", nil)
	}
	h.Host, h.Length, h.Header = strings.Clone(x.Authority), x.Out.Length, x.Header.Map()
	r.all = append(r.all, h.read(x.Out.Rest, x.Out.Trailer.Received))
	return answer.New(http.StatusAccepted, "", nil)
}

func throughLoop(t *testing.T, client *scripted) []handled {
	router := &recordingRouter{}
	s := New(context.Background(), router, &answer.Sender{}, Options{
		MaxRequestLineBytes: headLimit / 2, MaxHeaderBytes: headLimit, HeaderTimeout: time.Hour, BodyTimeout: time.Hour, WriteTimeout: time.Hour, IdleTimeout: time.Hour,
		Budgets: budget.NewSet(budget.Sizes{Memory: 1 << 20, Requests: 1 << 30}), Log: funcr.New(func(_, line string) { t.Error(line) }, funcr.Options{}),
	})
	require.NoError(t, s.handoff.Close())
	require.NoError(t, s.Take(client))
	<-client.ended
	return router.all
}

func throughNetHTTP(t *testing.T, client *scripted) (all []handled) {
	listener := newHandoff()
	defer listener.Close()
	server := &http.Server{MaxHeaderBytes: headLimit, ErrorLog: log.New(io.Discard, "", 0), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		all = append(all, handle(r))
		w.WriteHeader(http.StatusAccepted)
	})}
	go func() { _ = server.Serve(listener) }()
	require.NoError(t, listener.give(client))
	<-client.ended
	return all
}

// stricter finds what the loop may refuse although net/http does not: a folded line, a tab in the framing, two framings, chunks in HTTP/1.0,
// a CONNECT with no Host, a late HTTP/2 preface, a target's host that no Host header could hold, and an Expect that is not a list.
var stricter = regexp.MustCompile(`(?is)\n[ \t]|\n(content-length|transfer-encoding):[^\n]*\t|(\n(content-length|transfer-encoding):.*){2}|HTTP/1\.0.*\ntransfer-encoding:|CONNECT|PRI \* HTTP/2\.0|://|\nexpect:[^\n]*[ \t][^\n]*[ \t]|\nexpect:100-continue[ \t]|\nexpect:[^\n ]+[ \t]`)

// bareLineEnd is refused within a chunked body, where net/http lets a trailer have one.
var bareLineEnd = regexp.MustCompile(`[^\r]\n|\n[ \t]|[ \t]:`)

// requireSameRequests fails if the loop passes on a request that net/http's server does not, or another one, or drops one without cause.
func requireSameRequests(t *testing.T, sent string, piece int) (routed int) {
	client := newScripted(sent, piece)
	ours, theirs := throughLoop(t, client), throughNetHTTP(t, newScripted(sent, piece))
	for i, got := range ours {
		if got.refusal != 0 && i == len(ours)-1 {
			break
		}
		if got.refusal != 0 && i >= len(theirs) {
			break // net/http hangs up on some targets that the loop refuses and reads on after.
		}
		require.Less(t, i, len(theirs), "only the loop takes %+v from %q", got, sent)
		want := theirs[i]
		if got.Broken && !want.Broken && bareLineEnd.MatchString(sent) {
			want = got
		}
		if got.refusal != 0 {
			want = handled{Method: want.Method, Target: want.Target, refusal: got.refusal}
		} else {
			routed++
		}
		require.Equal(t, want, got, "%q", sent)
	}

	// Each request has one answer, and nothing follows the one that closes.
	var last *http.Response
	accepted := 0
	for reader := bufio.NewReader(&client.received); ; {
		if _, err := reader.Peek(1); err != nil {
			break
		}
		require.False(t, last != nil && last.Close, "%q", sent)
		var err error
		last, err = http.ReadResponse(reader, nil)
		require.NoError(t, err, "%q", sent)
		_, err = io.Copy(io.Discard, last.Body)
		require.NoError(t, errors.Join(err, last.Body.Close()), "%q", sent)
		if last.StatusCode == http.StatusAccepted {
			accepted++
		}
	}
	require.Equal(t, countRouted(ours), accepted, "%q", sent)
	if len(ours) < len(theirs) {
		require.True(t, last != nil && last.Close, "the loop hangs up unannounced on %q", sent)
		final := handled{}
		if len(ours) > 0 {
			final = ours[len(ours)-1]
		}
		// net/http reads on after some broken bodies, and takes a head a little over its limit.
		require.True(t, stricter.MatchString(sent) || final.Broken || strings.Contains(final.Target, "skip") || final.refusal != 0 || len(sent) > headLimit,
			"the loop stops after %d of %d requests in %q", len(ours), len(theirs), sent)
	}
	return routed
}

const (
	plainGet = "GET /next HTTP/1.1\r\nHost: a\r\n\r\n"
	post     = "POST / HTTP/1.1\r\nHost: a\r\n"
	chunks   = "Transfer-Encoding: chunked\r\n\r\n"
)

// streams are each followed by plainGet, and give the number of requests that are routed.
var streams = map[string]int{
	plainGet + http2Preface:       1,
	"":                            1,
	plainGet + plainGet:           3,
	"GET / HTTP/1.1\nHost: a\n\n": 2,
	"GET http://b/ HTTP/1.1\r\nHost: a\r\n\r\n":                                                       2,
	"HEAD / HTTP/1.1\r\nhost: a\r\nx-odd: 1\r\nPragma: no-cache\r\n\r\n":                              2,
	"OPTIONS * HTTP/1.1\r\nHost: a\r\n\r\n":                                                           1,
	"TRACE / HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\n\r\nx":                                       1,
	"GET / HTTP/1.0\r\n\r\n":                                                                          1,
	"GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n":                                                2,
	post + "Connection: close\r\n\r\n":                                                                1,
	post + "Content-Length: 2\r\n\r\nhi":                                                              2,
	post + "Content-Length: 2\r\n\r\nhi\r\n":                                                          2,
	post + "Content-Length: 2\r\n\r\nhi\r\n\r\n\r\n":                                                  1,
	post + "Content-Length: 31\r\n\r\n":                                                               1,
	post + "Content-Length: 99\r\n\r\n":                                                               1,
	post + "Expect: 100-continue\r\nContent-Length: 2\r\n\r\nhi":                                      2,
	post + chunks + "2;x=y\r\nhi\r\n0\r\n\r\n":                                                        2,
	post + "Trailer: A\r\n" + chunks + "2\r\nhi\r\n0\r\nA: 1\r\nB: 2\r\n\r\n":                         2,
	post + chunks + "2\nhi\n0\n\n":                                                                    1,
	post + chunks + "2\r\nhiXX0\r\n\r\n":                                                              1,
	post + chunks + "-1\r\n":                                                                          1,
	post + chunks + "10000000000000002\r\nhi\r\n0\r\n\r\n":                                            1,
	post + chunks + "0\r\nbad trailer\r\n\r\n":                                                        1,
	"POST /skip HTTP/1.1\r\nHost: a\r\nContent-Length: 31\r\n\r\n" + plainGet:                         2,
	"POST /skip HTTP/1.1\r\nHost: a\r\n" + chunks + "1f\r\n" + plainGet + "\r\n0\r\n\r\n":             2,
	"POST /skip HTTP/1.1\r\nHost: a\r\n" + chunks + "zz\r\n":                                          1,
	"POST /skip HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 31\r\n\r\n" + plainGet: 1,
}

var refused = []string{
	"\r\n", "junk\r\n", "GET /\r\n\r\n", "GET / HTTP/2.0\r\nHost: a\r\n\r\n", "GET / HTTP/0.9\r\n\r\n", "PRI * HTTP/2.0\r\nA: b\r\n\r\n", "GET  / HTTP/1.1\r\nHost: a\r\n\r\n",
	"GET / HTTP/1.1\r\n\r\n", "GET http://a/ HTTP/1.1\r\n\r\n", "GET http://a/ HTTP/1.1\r\nHost: a b\r\n\r\n", "GET / HTTP/1.1\r\nHost: a/b\r\n\r\n",
	"GET / HTTP/1.1\r\n Host: a\r\n\r\n", "GET / HTTP/1.1\r\nA: b\r\n Host: a\r\n\r\n", "GET / HTTP/1.0\r\nConnection: keep-alive\r\n" + chunks + "0\r\n\r\n",
	post + "Host: b\r\n\r\n", post + "A b: c\r\n\r\n", post + ": c\r\n\r\n", post + "A: \x00\r\n\r\n", post + "A: b\rC: d\r\n\r\n", post + "A: b\r\n c\r\n\r\n", post + " \r\n\r\n",
	post + "Content-Length : 0\r\n\r\n", post + "Content-Length: +0\r\n\r\n", post + "Content-Length: \r\n\r\n", post + "Content-Length: 0, 0\r\n\r\n",
	post + "Content-Length: 0\r\nContent-Length: 0\r\n\r\n", post + "Content-Length: 0\r\nContent-Length: 31\r\n\r\n", post + "Content-Length: 5\r\n" + chunks + "0\r\n\r\n",
	post + "Transfer-Encoding : chunked\r\n\r\n", post + "Transfer-Encoding: gzip, chunked\r\n\r\n", post + "Transfer-Encoding:\r\n chunked\r\n\r\n0\r\n\r\n",
	post + "Transfer-Encoding: chunked\r\n" + chunks + "0\r\n\r\n", post + "Trailer: Content-Length\r\n" + chunks + "0\r\n\r\n", post + "Expect: more\r\n\r\n",
	post + "A: " + strings.Repeat("x", headLimit) + "\r\n\r\n", post + strings.Repeat("A: b\r\n", headLimit) + "\r\n",
}

func TestWhereRequestsBeginAndEnd(t *testing.T) {
	for _, piece := range []int{1, 7, 1 << 20} {
		for sent, want := range streams {
			require.Equal(t, want, requireSameRequests(t, sent+plainGet, piece), "%q", sent)
		}
		for _, sent := range refused {
			require.Zero(t, requireSameRequests(t, sent+plainGet, piece), "%q", sent)
		}
	}
}

var fragments = []string{
	plainGet, post, chunks, "POST /skip HTTP/1.1\r\nHost: a\r\n", "GET / HTTP/1.0\r\nConnection: keep-alive\r\n", "\r\n", "\r\n\r\n", "\n", "\r", " ", "\t", ":", "\x00", "0\r\n\r\n",
	"Content-Length: 2\r\n", "content-length: 31\r\n", "Transfer-Encoding: chunked\r\n", "Expect: 100-continue\r\n", "Host: b\r\n", "2\r\nhi\r\n", "hi",
}

func countRouted(all []handled) (routed int) {
	for _, h := range all {
		if h.refusal == 0 {
			routed++
		}
	}
	return routed
}

var wholeRequests = []string{
	plainGet, post + "Content-Length: 2\r\n\r\nhi", post + "Trailer: A\r\n" + chunks + "2\r\nhi\r\n0\r\nA: 1\r\n\r\n",
	"PUT /skip HTTP/1.1\r\nHost: a\r\n" + chunks + "2\r\nhi\r\n0\r\n\r\n",
}

// mutatedStream is three requests, with a few fragments put in.
func mutatedStream(random *rand.Rand) string {
	sent := wholeRequests[random.IntN(len(wholeRequests))] + wholeRequests[random.IntN(len(wholeRequests))] + plainGet
	for range 1 + random.IntN(3) {
		at := random.IntN(len(sent))
		if random.IntN(2) == 0 {
			at = strings.LastIndexByte(sent[:at], '\n') + 1
		}
		sent = sent[:at] + fragments[random.IntN(len(fragments))] + sent[min(len(sent), at+random.IntN(4)/2):]
	}
	return sent
}

func TestMutatedStreamsAreFramedAsNetHTTPFramesThem(t *testing.T) {
	random, routed := rand.New(rand.NewPCG(1, 2)), 0
	const cases = 5000
	for range cases {
		routed += requireSameRequests(t, mutatedStream(random), 1+random.IntN(200))
	}
	require.Greater(t, routed, cases/2)
}

// FuzzRequestBoundaries sends any bytes to the loop, and to net/http's server.
func FuzzRequestBoundaries(f *testing.F) {
	for sent := range streams {
		f.Add(sent+plainGet, uint8(255))
	}
	for _, sent := range refused {
		if len(sent) < headLimit {
			f.Add(plainGet+sent+plainGet, uint8(4))
		}
	}
	f.Fuzz(func(t *testing.T, sent string, piece uint8) { requireSameRequests(t, sent, 1+int(piece)) })
}
