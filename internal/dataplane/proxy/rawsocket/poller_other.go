//go:build !linux

package rawsocket

import (
	"maps"
	"time"

	"golang.org/x/sys/unix"
)

// poller looks at each connection in turn, which is enough for a developer's machine.
type poller struct{ closed chan struct{} }

func newPoller() (*poller, error) { return &poller{closed: make(chan struct{})}, nil }

func (*poller) add(*Conn, Watch) error { return nil }

// run returns when the poller is closed.
func (p *poller) run(h *Hangups) {
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case <-p.closed:
			return
		case <-ticker.C:
		}
		h.mu.Lock()
		all := maps.Clone(h.watched)
		h.mu.Unlock()
		for id, w := range all {
			if hasHungUp(w.conn) {
				h.report(id)
			}
		}
	}
}

// hasHungUp asks for the state of the connection, since a peek would stop at unread bytes.
func hasHungUp(conn *Conn) (hungUp bool) {
	_ = conn.control.Control(func(fd uintptr) {
		events := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
		_, err := unix.Poll(events, 0)
		hungUp = err == nil && events[0].Revents&(unix.POLLHUP|unix.POLLERR) != 0
	})
	return hungUp
}

func (p *poller) close() { close(p.closed) }
