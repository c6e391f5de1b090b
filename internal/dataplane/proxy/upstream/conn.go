package upstream

import (
	"bufio"
	"errors"
	"math"
	"net"
	"net/http"
	"os"
	"sync"
	"time"
)

// conn is a plain HTTP/1.1 connection, which one goroutine uses at a time.
type conn struct {
	raw     net.Conn
	address string
	// reader is held only during an exchange, so that an idle connection costs little.
	reader *bufio.Reader
	// close and quiet are made once, to spare each request their allocations.
	close func()
	// quiet reports whether the backend has neither closed the unused connection nor sent anything on it.
	quiet func() bool

	idleSince time.Time
	timeout   time.Duration
	// allowance is how much more may be read, and answered whether anything was, in this exchange.
	allowance int64
	answered  bool
}

func newConn(raw net.Conn, address string) *conn {
	return &conn{raw: raw, address: address, close: func() { _ = raw.Close() }, quiet: quietCheck(raw)}
}

// endExchange reports whether all that was received has been read.
func (c *conn) endExchange() (drained bool) {
	drained = c.reader.Buffered() == 0
	c.reader.Reset(nil)
	readers.Put(c.reader)
	c.reader = nil
	return drained
}

// quietByReading serves connections that have no socket to peek at.
func quietByReading(raw net.Conn) func() bool {
	return func() bool {
		_ = raw.SetReadDeadline(time.Now().Add(200 * time.Microsecond))
		_, err := raw.Read(make([]byte, 1))
		return errors.Is(err, os.ErrDeadlineExceeded)
	}
}

var errLongHead = errors.New("the response's headers are too large")

func (c *conn) Read(p []byte) (int, error) {
	if c.allowance <= 0 {
		return 0, errLongHead
	}
	_ = c.raw.SetReadDeadline(deadline(c.timeout))
	n, err := c.raw.Read(p[:min(int64(len(p)), c.allowance)])
	c.allowance -= int64(n)
	c.answered = c.answered || n > 0
	return n, err
}

func deadline(timeout time.Duration) time.Time {
	if timeout <= 0 {
		return time.Time{}
	}
	return time.Now().Add(timeout)
}

var (
	requestBuffers = sync.Pool{New: func() any { return new([]byte) }}
	readers        = sync.Pool{New: func() any { return bufio.NewReader(nil) }}
	headRequest    = &http.Request{Method: http.MethodHead}
)

// exchange sends the request and reads the head of its final response.
func (c *conn) exchange(request *Request, peer Peer) (response *http.Response, wrote bool, err error) {
	c.timeout, c.answered = peer.Read, false
	c.reader, _ = readers.Get().(*bufio.Reader)
	c.reader.Reset(c)
	buffer, _ := requestBuffers.Get().(*[]byte)
	if *buffer, err = request.appendTo((*buffer)[:0]); err == nil {
		var n int
		_ = c.raw.SetWriteDeadline(deadline(peer.Write))
		n, err = c.raw.Write(*buffer)
		wrote = n > 0
	}
	requestBuffers.Put(buffer)
	if err != nil {
		return nil, wrote, err
	}
	var asked *http.Request
	if request.Method == http.MethodHead {
		asked = headRequest
	}
	for c.allowance = maxResponseHead; ; {
		if response, err = http.ReadResponse(c.reader, asked); err != nil {
			return nil, true, err
		}
		switch status := response.StatusCode; {
		case status >= http.StatusOK:
			c.allowance = math.MaxInt64
			return response, true, nil
		case status < http.StatusContinue || status == http.StatusSwitchingProtocols:
			return nil, true, errOddStatus
		case status != http.StatusContinue && request.Informer != nil:
			request.Informer.Inform(status, response.Header)
		}
	}
}
