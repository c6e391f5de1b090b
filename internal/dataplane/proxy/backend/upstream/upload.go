package upstream

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/http1"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/rawsocket"
	"github.com/signalbox-dev/signalbox/internal/message"
)

const (
	// While either side of an upload is silent, the backend is checked for an early answer at times from firstPause to longestPause.
	firstPause, longestPause = 5 * time.Millisecond, 250 * time.Millisecond
	// continueWait is how long a body is held back for a backend that does not answer Expect.
	continueWait = time.Second
)

var errBodyLength = errors.New("the request's body does not have its length")

// upload sends a request's body. It shares nothing with its request, since its goroutine may outlive that.
type upload struct {
	socket  *rawsocket.Conn
	stream  net.Conn
	timeout time.Duration

	held    []byte
	rest    io.Reader
	trailer *message.Trailer
	chunked bool
	duplex  bool
	// left is what the body still lacks of a known length.
	left int64
	// out holds what has yet to be written.
	out *http1.Buffer
	// ended is true once the body's end is in out, or beyond.
	ended bool

	// The rest is for an upload that has a goroutine.
	mu sync.Mutex
	// starved is true while it waits for the client, and writing while it waits for the backend.
	starved, writing bool
	progress         time.Time
	done             bool
	err              error
}

// sendInPieces returns once the body is sent, or has been left to a goroutine, or the backend has answered without it.
func (c *conn) sendInPieces(request *Request) error {
	// A body that has been read cannot be sent again, so the connection is checked first.
	if !c.idleSince.IsZero() && !c.isQuiet() {
		return errStale
	}
	u := &upload{
		socket: &c.socket, stream: c.stream, timeout: c.peer.Write,
		held: request.Held, rest: request.Rest, trailer: request.Trailer,
		chunked: request.Length < 0, duplex: request.Duplex, left: request.Length,
		out: http1.MediumBuffers.Get(),
	}
	u.out.Bytes = appendHead(u.out.Bytes, request)
	c.wrote = true
	if request.Header.HasToken("Expect", "100-continue") {
		if err := c.awaitContinue(u, request); err != nil || c.hasFinalHead() {
			c.spoilt = true
			u.out.Release()
			return err
		}
	}
	if request.Rest != nil && request.Pauser == nil {
		c.leaveToGoroutine(u)
		return nil
	}
	return c.uploadInTurns(u, request)
}

// isQuiet reports whether the backend has neither closed the unused connection nor sent anything on it.
func (c *conn) isQuiet() bool {
	c.noWait = true
	defer func() { c.noWait = false }()
	return errors.Is(c.reader.Fill(), os.ErrDeadlineExceeded)
}

func (c *conn) awaitContinue(u *upload, request *Request) error {
	if err := u.write(); err != nil {
		return err
	}
	usual := c.peer.Read
	c.peer.Read = continueWait
	defer func() { c.peer.Read = usual }()
	for !c.continued && !c.hasFinalHead() {
		err := c.readHead(request)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// uploadInTurns needs no goroutine: whenever the client or the backend keeps it waiting, it looks for an early answer.
// Only after one does the body need a goroutine of its own.
func (c *conn) uploadInTurns(u *upload, request *Request) error {
	c.socket.QueueWrites(true)
	err := c.takeTurns(u, request)
	c.socket.QueueWrites(false)
	if request.Pauser != nil {
		request.Pauser.PauseAfter(0)
	}
	isSent := u.ended && !c.socket.HasQueue()
	if err == nil && !isSent {
		c.leaveToGoroutine(u)
		return nil
	}
	u.out.Release()
	if isRefusedWrite(err) {
		// A backend that has answered and hung up is still heard.
		c.spoilt = true
		return nil
	}
	return err
}

func isRefusedWrite(err error) bool {
	failed, isNetwork := errors.AsType[*net.OpError](err)
	return isNetwork && failed.Op == "write" && !failed.Timeout() && exchange.BodyStatus(err) == 0
}

func (c *conn) takeTurns(u *upload, request *Request) error {
	pause, moved := firstPause, time.Now()
	for !u.ended || c.socket.HasQueue() {
		paused, err := u.step(request.Pauser, pause)
		if err != nil {
			return err
		}
		if !paused || !c.socket.HasQueue() {
			moved = time.Now()
		}
		if !paused {
			pause = firstPause
			continue
		}
		if err := c.lookForAnswer(request); err != nil || c.hasFinalHead() {
			return err
		}
		if u.timeout > 0 && time.Since(moved) >= u.timeout {
			return ErrSilent
		}
		pause = min(2*pause, longestPause)
	}
	return nil
}

func (c *conn) lookForAnswer(request *Request) error {
	c.noWait = true
	defer func() { c.noWait = false }()
	for !c.hasFinalHead() {
		err := c.readHead(request)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// step moves one piece, and waits for either side no longer than pause. pauser may be nil.
func (u *upload) step(pauser exchange.Pauser, pause time.Duration) (paused bool, err error) {
	if u.socket.HasQueue() {
		_ = u.socket.SetWriteDeadline(time.Now().Add(pause))
		err := u.socket.WriteQueue()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return true, nil
		}
		return false, err
	}
	if pauser != nil {
		pauser.PauseAfter(pause)
	}
	err = u.read()
	paused = errors.Is(err, exchange.ErrPaused)
	if err != nil && !paused {
		return false, err
	}
	return paused, u.write()
}

// read adds the body's next piece to out.
func (u *upload) read() (err error) {
	free := http1.FreeSpace(u.out.Bytes, u.chunked)
	if len(free) == 0 {
		return nil // The head has filled the buffer.
	}
	var n int
	switch {
	case len(u.held) > 0:
		n = copy(free, u.held)
		u.held = u.held[n:]
	case u.rest == nil:
		err = io.EOF
	default:
		n, err = u.rest.Read(free)
	}
	u.left -= int64(n)
	u.ended = errors.Is(err, io.EOF)
	if !u.chunked && (u.left < 0 || u.ended && u.left > 0) {
		return errBodyLength
	}
	u.out.Bytes = http1.AppendPiece(u.out.Bytes, free[:n], u.chunked)
	if !u.ended {
		return err
	}
	if u.chunked {
		u.out.Bytes = http1.AppendLastChunk(u.out.Bytes, u.trailer)
	}
	return nil
}

// write empties out.
func (u *upload) write() error {
	_ = u.socket.SetWriteDeadline(Deadline(time.Now(), u.timeout))
	if len(u.out.Bytes) == 0 {
		return u.socket.WriteQueue()
	}
	_, err := u.stream.Write(u.out.Bytes)
	u.out.Bytes = u.out.Bytes[:0]
	return err
}
