package rawsocket

import (
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// Sender writes the message that the next bytes will answer or follow.
type Sender interface{ Send() error }

// Order says whether [Conn.ReadAfter] looks for bytes that have come since the last read.
type Order bool

const (
	// ReadFirst looks, at the cost of a system call.
	ReadFirst Order = true
	// SendFirst notices such bytes only with the next ones, or at the deadline. After that it always looks.
	SendFirst Order = false
)

type reader struct {
	deadline deadline
	onReady  func(fd uintptr) (done bool)

	mu sync.Mutex
	// These are the argument and the results of advance.
	into    []byte
	n       int
	err     error
	sendErr error

	// sender is nil once it has been called. With readFirst, that is only after a read has found nothing.
	sender    Sender
	readFirst bool
	// noWait has a read that finds nothing fail at once.
	noWait bool
	// drained is true if the last read left nothing in the socket, and skipped if a wait began without one.
	drained, skipped bool
	// sendsEarly is true of a peer that has sent something before it was answered.
	sendsEarly bool
}

// ReadAfter reads from the stream, which is the connection or TLS over it, and calls the sender just before it would wait.
// A read right after a write would find nothing, and this way it is not made.
//
// The sender is not called if something is read first.
func (c *Conn) ReadAfter(sender Sender, order Order, stream io.Reader, p []byte) (n int, sent bool, err error) {
	if c.control == nil {
		if err := sender.Send(); err != nil {
			return 0, true, err
		}
		n, err = stream.Read(p)
		return n, true, err
	}
	r := &c.reader
	r.sender = sender
	r.readFirst = order == ReadFirst || r.sendsEarly || !r.drained
	n, err = stream.Read(p)
	sent = r.sender == nil
	r.sender = nil
	return n, sent, err
}

// ReadNow reads what has come from the stream, which leads to the connection. If nothing has, it fails with os.ErrDeadlineExceeded.
func (c *Conn) ReadNow(stream io.Reader, p []byte) (int, error) {
	if c.control == nil {
		_ = c.SetReadDeadline(time.Now().Add(time.Millisecond))
		return stream.Read(p)
	}
	c.reader.noWait = true
	defer func() { c.reader.noWait = false }()
	return stream.Read(p)
}

func (c *Conn) Read(p []byte) (int, error) {
	if c.control == nil || len(p) == 0 {
		return c.Conn.Read(p)
	}
	r := &c.reader
	r.mu.Lock()
	defer r.mu.Unlock()
	r.into, r.sendErr = p, nil
	err := c.await()
	r.into = nil
	switch {
	case err != nil:
		return 0, err
	case r.sendErr != nil:
		return 0, r.sendErr
	case r.err == nil && r.n == 0:
		return 0, io.EOF
	case r.err == nil:
		return r.n, nil
	default:
		return 0, c.failure("read", r.err)
	}
}

// await returns nil once the reader has its results.
func (c *Conn) await() error {
	r := &c.reader
	if r.noWait {
		if !c.receiveNow() {
			return os.ErrDeadlineExceeded
		}
		return nil
	}
	err := c.control.Read(r.onReady)
	for r.deadline.firedEarly(c.Conn, net.Conn.SetReadDeadline, err) {
		err = c.control.Read(r.onReady)
	}
	if err != nil && r.skipped && c.receiveNow() {
		r.sendsEarly = true
		return nil
	}
	return err
}

// receiveNow heeds no deadline.
func (c *Conn) receiveNow() (done bool) {
	if err := c.control.Control(func(fd uintptr) { done = c.reader.receive(fd) }); err != nil {
		c.reader.err = err
		return true
	}
	return done
}

// advance runs once at first, and again whenever the socket may have something to read.
func (r *reader) advance(fd uintptr) (done bool) {
	if r.sender == nil {
		return r.receive(fd)
	}
	if r.readFirst && r.receive(fd) {
		return true
	}
	sender := r.sender
	r.sender, r.skipped = nil, !r.readFirst
	r.sendErr = sender.Send()
	return r.sendErr != nil
}

func (r *reader) receive(fd uintptr) (done bool) {
	var errno syscall.Errno
	r.n, errno = receive(fd, r.into)
	for errno == syscall.EINTR {
		r.n, errno = receive(fd, r.into)
	}
	r.drained, r.skipped, r.err = r.n < len(r.into), false, nil
	if errno != 0 {
		r.err = errno
	}
	return errno != syscall.EAGAIN
}
