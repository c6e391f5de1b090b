package rawsocket

import (
	"bytes"
	"net"
	"sync"
	"syscall"
)

type writer struct {
	deadline deadline
	onReady  func(fd uintptr) (done bool)

	mu sync.Mutex
	// These are the argument and the results of advance.
	unsent []byte
	errno  syscall.Errno
	noWait bool

	// queues is true while Write adds to the queue instead of waiting.
	queues bool
	queue  []byte
}

// QueueWrites says whether Write keeps what the socket does not take at once, instead of waiting.
// TLS cannot go on after a write that has timed out, but can after [Conn.WriteQueue] has.
func (c *Conn) QueueWrites(on bool) { c.writer.queues = on }

// WriteQueue sends what Write has kept. After a time-out, it can be called again.
func (c *Conn) WriteQueue() error {
	c.writer.mu.Lock()
	defer c.writer.mu.Unlock()
	return c.writeQueue()
}

// HasQueue reports whether Write has kept anything.
func (c *Conn) HasQueue() bool { return len(c.writer.queue) > 0 }

func (c *Conn) writeQueue() (err error) {
	w := &c.writer
	if len(w.queue) > 0 {
		w.noWait = false
		w.queue, err = c.send(w.queue)
	}
	return err
}

func (c *Conn) Write(p []byte) (int, error) {
	if c.control == nil {
		return c.Conn.Write(p)
	}
	w := &c.writer
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.queues && len(w.queue) > 0 {
		w.queue = append(w.queue, p...)
		return len(p), nil
	}
	if err := c.writeQueue(); err != nil {
		return 0, err
	}
	w.noWait = w.queues
	rest, err := c.send(p)
	if err != nil {
		return len(p) - len(rest), err
	}
	w.queue = bytes.Clone(rest)
	return len(p), nil
}

// send returns nil if nothing is left.
func (c *Conn) send(p []byte) (rest []byte, err error) {
	w := &c.writer
	w.unsent, w.errno = p, 0
	err = c.control.Write(w.onReady)
	for w.deadline.firedEarly(c.Conn, net.Conn.SetWriteDeadline, err) {
		err = c.control.Write(w.onReady)
	}
	if len(w.unsent) > 0 {
		rest = w.unsent
	}
	w.unsent = nil
	if w.errno != 0 {
		err = c.failure("write", w.errno)
	}
	return rest, err
}

// advance runs once at first, and again whenever the socket may have room.
func (w *writer) advance(fd uintptr) (done bool) {
	for len(w.unsent) > 0 {
		n, errno := send(fd, w.unsent)
		switch errno {
		case 0:
			w.unsent = w.unsent[n:]
		case syscall.EINTR:
		case syscall.EAGAIN:
			return w.noWait
		default:
			w.errno = errno
			return true
		}
	}
	return true
}
