package http1

import (
	"bufio"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-dev/signalbox/internal/message"
)

// reading is what a parser makes of a response.
type reading struct {
	// Accepted is true if the head is valid and the body whole.
	Accepted bool
	Status   int
	Body     string
	// Rest is what follows the response.
	Rest string
}

func ourReading(sent, method string, piece int) reading {
	source := strings.NewReader(sent)
	r := NewReader(pieces{source, piece})
	defer r.Release()
	text := r.NextHead()
	for ; text == nil; text = r.NextHead() {
		if r.Fill() != nil {
			return reading{}
		}
	}
	var head ResponseHead
	if head.Parse(string(text), method, &message.Header{}) != nil {
		return reading{}
	}
	body, err := io.ReadAll(new(NewBody(r, head.Framing, nil)))
	if err != nil {
		return reading{}
	}
	rest, _ := io.ReadAll(r)
	return reading{true, head.Status, string(body), string(rest)}
}

// pieces gives no more than some bytes at a time.
type pieces struct {
	from io.Reader
	size int
}

func (p pieces) Read(into []byte) (int, error) { return p.from.Read(into[:min(len(into), p.size)]) }

func standardReading(sent, method string) reading {
	reader := bufio.NewReader(strings.NewReader(sent))
	response, err := http.ReadResponse(reader, &http.Request{Method: method})
	if err != nil {
		return reading{}
	}
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return reading{}
	}
	rest, _ := io.ReadAll(reader)
	return reading{true, response.StatusCode, string(body), string(rest)}
}

const (
	ok     = "HTTP/1.1 200 OK\r\n"
	sized  = ok + "Content-Length: 2\r\n\r\nhi"
	chunks = "Transfer-Encoding: chunked\r\n\r\n"
)

// accepted responses all have the body "hi".
var accepted = []string{
	sized, ok + "\r\nhi", "HTTP/1.0 200\nA:b\n\nhi", ok + "Content-Length: 2\r\ncontent-length: 2\r\n\r\nhi",
	ok + chunks + "1\r\nh\r\n01;a=b\r\ni\r\n0\r\n\r\n", ok + "Trailer: A\r\n" + chunks + "2 \r\nhi\r\n0\r\nA: 1\r\n\r\n",
	ok + "Content-Length: 1\r\n" + chunks + "2\r\nhi\r\n0\r\n\r\n", ok + "Long: " + strings.Repeat("x", 3*bufferSize) + "\r\n\r\nhi",
}

var refused = []string{
	"", "junk\r\n\r\n", ok, "HTTP/2.0 200 OK\r\n\r\n", "HTTP/1.1 099 Low\r\n\r\n", "HTTP/1.1 +20 OK\r\n\r\n", "HTTP/1.1 2000 OK\r\n\r\n",
	ok + "Content-Length: 3\r\n\r\nhi", ok + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nhi", ok + "Content-Length: -1\r\n\r\n", ok + "Content-Length: 2, 2\r\n\r\nhi",
	ok + "Content-Length:\t2\r\n\r\nhi",
	ok + "Content-Length : 2\r\n\r\nhi", ok + "A: b\r\n c\r\n\r\n", ok + "A: b\rC: d\r\n\r\n", ok + "A: 12345678\x7f\r\n\r\n", ok + "Transfer-Encoding: gzip\r\n\r\n",
	ok + "Transfer-Encoding: chun\u212aed\r\n\r\n0\r\n\r\n", "HTTP/1.0 200 OK\r\n" + chunks + "0\r\n\r\n", ok + chunks + "2\nhi\n0\n\n", ok + chunks + "2\r\nhiX\r\n0\r\n\r\n",
	ok + chunks + "2;a\rb\r\nhi\r\n0\r\n\r\n", ok + chunks + "0x2\r\nhi\r\n0\r\n\r\n", ok + chunks + "10000000000000002\r\nhi\r\n0\r\n\r\n", ok + chunks + "2\r\nhi\r\n0\r\n",
	ok + chunks + "0\r\nno colon\r\n\r\n", ok + chunks + "0\r\n" + strings.Repeat("A: b\r\n", bufferSize) + "\r\n",
	ok + chunks + strings.Repeat("1;"+strings.Repeat("x", 2000)+"\r\nh\r\n", 10) + "0\r\n\r\n",
}

func TestWhichResponsesAreAccepted(t *testing.T) {
	for _, piece := range []int{1, 7, 1 << 20} {
		for _, sent := range accepted {
			assert.Equal(t, reading{true, 200, "hi", ""}, ourReading(sent, http.MethodGet, piece), "%q", sent)
		}
		for _, sent := range refused {
			assert.False(t, ourReading(sent, http.MethodGet, piece).Accepted, "%q", sent)
		}
	}
	assert.Equal(t, reading{true, 200, "", "hi"}, ourReading(sized, http.MethodHead, 1))
}

var fragments = []string{
	sized, chunks, "\r\n", "\r\n\r\n", "\n", "\r", " ", "\t", ":", ";", "\x00", "0", "0\r\n\r\n", "2\r\nhi\r\n",
	"Content-Length: 2\r\n", "content-length: 31\r\n", "Transfer-Encoding: chunked\r\n", "Connection: close\r\n",
}

func mutatedResponse(random *rand.Rand) string {
	sent := accepted[random.IntN(len(accepted)-1)] + sized
	for range 1 + random.IntN(2) {
		at := random.IntN(len(sent))
		if random.IntN(2) == 0 {
			at = strings.LastIndexByte(sent[:at], '\n') + 1
		}
		sent = sent[:at] + fragments[random.IntN(len(fragments))] + sent[min(len(sent), at+random.IntN(4)/2):]
	}
	return sent
}

// requireSameBoundaries reports whether both accept the response.
func requireSameBoundaries(t *testing.T, sent, method string, piece int) bool {
	ours, theirs := ourReading(sent, method, piece), standardReading(sent, method)
	require.Equal(t, ourReading(sent, method, 1<<20), ours, "the pieces matter in %q", sent)
	if ours.Accepted && theirs.Accepted {
		require.Equal(t, theirs, ours, "%q", sent)
	}
	return ours.Accepted && theirs.Accepted
}

func TestMutatedResponsesEndWhereNetHTTPEndsThem(t *testing.T) {
	random, both := rand.New(rand.NewPCG(1, 2)), 0
	const cases = 20_000
	for range cases {
		if requireSameBoundaries(t, mutatedResponse(random), http.MethodGet, 1+random.IntN(50)) {
			both++
		}
	}
	require.Greater(t, both, cases/4)
}

func FuzzResponseBoundaries(f *testing.F) {
	for _, sent := range slices.Concat(accepted, refused) {
		f.Add(sent+sized, false, uint8(3))
	}
	f.Fuzz(func(t *testing.T, sent string, head bool, piece uint8) {
		method := http.MethodGet
		if head {
			method = http.MethodHead
		}
		requireSameBoundaries(t, sent, method, 1+int(piece))
	})
}

// stuttering times out before each byte.
type stuttering struct {
	from  io.Reader
	ready bool
}

func (s *stuttering) Read(p []byte) (int, error) {
	s.ready = !s.ready
	if !s.ready {
		return 0, os.ErrDeadlineExceeded
	}
	return s.from.Read(p[:1])
}

func TestABodyGoesOnAfterATimeout(t *testing.T) {
	var trailer message.Header
	body := NewBody(NewReader(&stuttering{from: strings.NewReader("2;x\r\nhi\r\n1\r\n!\r\n0\r\nA: 1\r\n\r\n")}), Framing{Chunked: true}, &trailer)
	var whole []byte
	for {
		piece, err := io.ReadAll(&body)
		whole = append(whole, piece...)
		if err == nil {
			break
		}
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	}
	assert.Equal(t, []string{"hi!", "1"}, []string{string(whole), trailer.Get("a")})
}
