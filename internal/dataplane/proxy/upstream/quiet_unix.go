//go:build unix

package upstream

import (
	"errors"
	"net"
	"syscall"
)

// quietCheck peeks at the socket, which costs one system call and never waits.
func quietCheck(raw net.Conn) func() bool {
	socket, ok := raw.(syscall.Conn)
	if !ok {
		return quietByReading(raw)
	}
	control, err := socket.SyscallConn()
	if err != nil {
		return quietByReading(raw)
	}
	var (
		quiet  bool
		buffer [1]byte
	)
	peek := func(fd uintptr) {
		// Go's sockets do not block, and any byte read here condemns the connection anyway.
		_, err := syscall.Read(int(fd), buffer[:])
		quiet = errors.Is(err, syscall.EAGAIN)
	}
	return func() bool { return control.Control(peek) == nil && quiet }
}
