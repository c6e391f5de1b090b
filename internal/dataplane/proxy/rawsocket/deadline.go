package rawsocket

import (
	"errors"
	"net"
	"os"
	"sync"
	"time"
)

// deadline leaves the connection's timer alone when it moves later, as it does with each request.
// The timer then fires early now and then, and is set anew.
type deadline struct {
	mu sync.Mutex
	// armed is the connection's own. Either is zero for none.
	wanted, armed time.Time
}

// setter is a connection's SetReadDeadline or SetWriteDeadline.
type setter func(net.Conn, time.Time) error

func (d *deadline) move(conn net.Conn, set setter, to time.Time) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.wanted = to
	firesInTime := to.IsZero() || !d.armed.IsZero() && !to.Before(d.armed)
	if firesInTime {
		return nil
	}
	d.armed = to
	return set(conn, to)
}

// firedEarly reports whether an error is a time-out before the deadline. If so, it has set the timer anew.
func (d *deadline) firedEarly(conn net.Conn, set setter, err error) bool {
	if err == nil || !errors.Is(err, os.ErrDeadlineExceeded) {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.wanted.IsZero() && time.Until(d.wanted) <= 0 {
		return false
	}
	d.armed = d.wanted
	return set(conn, d.armed) == nil
}

// SetDeadline implements net.Conn.
func (c *Conn) SetDeadline(to time.Time) error {
	return errors.Join(c.SetReadDeadline(to), c.SetWriteDeadline(to))
}

// SetReadDeadline implements net.Conn.
func (c *Conn) SetReadDeadline(to time.Time) error {
	if c.control == nil {
		return c.Conn.SetReadDeadline(to)
	}
	return c.reader.deadline.move(c.Conn, net.Conn.SetReadDeadline, to)
}

// SetWriteDeadline implements net.Conn.
func (c *Conn) SetWriteDeadline(to time.Time) error {
	if c.control == nil {
		return c.Conn.SetWriteDeadline(to)
	}
	return c.writer.deadline.move(c.Conn, net.Conn.SetWriteDeadline, to)
}
