// Package rawsocket spares a request's busiest path the system calls, timers and goroutines that it can do without.
package rawsocket

import (
	"errors"
	"net"
	"os"
	"syscall"
)

// Conn is a connection with cheaper reads, writes and deadlines. One that has no socket works too, in the usual way.
type Conn struct {
	net.Conn
	// control is nil without a socket.
	control syscall.RawConn
	reader  reader
	writer  writer
}

// Init takes the connection to wrap.
func (c *Conn) Init(conn net.Conn) {
	c.Conn = conn
	if socket, ok := conn.(syscall.Conn); ok {
		c.control, _ = socket.SyscallConn() // Without it, calls take the usual way.
	}
	// These are made once, to spare each call the allocation.
	c.reader.onReady = c.reader.advance
	c.writer.onReady = c.writer.advance
}

// CloseWrite ends the sending half, if the connection has one.
func (c *Conn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

func (c *Conn) failure(operation string, err error) error {
	return &net.OpError{Op: operation, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: os.NewSyscallError(operation, err)}
}
