package rawsocket

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// poller is an epoll instance that asks for nothing but hang-ups. Go's own poller waits for it, so it takes no thread.
type poller struct {
	file    *os.File
	control syscall.RawConn
}

func newPoller() (*poller, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	p := &poller{file: os.NewFile(uintptr(fd), "epoll")}
	p.control, _ = p.file.SyscallConn() // It fails only for a nil file.
	return p, nil
}

// add needs no undoing, since the kernel forgets a socket that is closed.
func (p *poller) add(conn *Conn, id Watch) error {
	event := unix.EpollEvent{Events: unix.EPOLLRDHUP | unix.EPOLLONESHOT, Fd: int32(id)}
	var addErr, socketErr error
	pollerErr := p.control.Control(func(epoll uintptr) {
		socketErr = conn.control.Control(func(socket uintptr) {
			addErr = unix.EpollCtl(int(epoll), unix.EPOLL_CTL_ADD, int(socket), &event)
		})
	})
	return errors.Join(pollerErr, socketErr, addErr)
}

// run returns when the poller is closed.
func (p *poller) run(h *Hangups) {
	events := make([]unix.EpollEvent, 128)
	_ = p.control.Read(func(epoll uintptr) (done bool) {
		for {
			n, err := unix.EpollWait(int(epoll), events, 0)
			if n <= 0 && !errors.Is(err, unix.EINTR) {
				return false
			}
			for _, event := range events[:max(n, 0)] {
				h.report(Watch(event.Fd))
			}
		}
	})
}

func (p *poller) close() { _ = p.file.Close() }
