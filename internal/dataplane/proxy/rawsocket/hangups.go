package rawsocket

import (
	"net"
	"sync"
)

// Hangups notices when peers close their connections, without reading from them. One goroutine serves all. The zero value is ready.
type Hangups struct {
	mu      sync.Mutex
	watched map[Watch]watched
	last    Watch
	// poller is nil until it is needed.
	poller  *poller
	running sync.WaitGroup
	closed  bool
}

// Watch names a watched connection.
type Watch uint32

type watched struct {
	conn   *Conn
	hungUp func()
}

// Watch has hungUp called once if the peer closes the connection, or its sending half. hungUp must not block.
func (h *Hangups) Watch(conn *Conn, hungUp func()) (Watch, error) {
	if conn.control == nil {
		return 0, nil
	}
	id, p, err := h.add(watched{conn, hungUp})
	if err != nil {
		return 0, err
	}
	return id, p.add(conn, id)
}

func (h *Hangups) add(w watched) (Watch, *poller, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return 0, nil, net.ErrClosed
	}
	if h.poller == nil {
		p, err := newPoller()
		if err != nil {
			return 0, nil, err
		}
		h.poller, h.watched = p, map[Watch]watched{}
		h.running.Go(func() { p.run(h) })
	}
	// The numbers come round again, and zero names nothing.
	h.last++
	for h.last == 0 || h.watched[h.last].conn != nil {
		h.last++
	}
	h.watched[h.last] = w
	return h.last, h.poller, nil
}

// Stop ends a watch.
func (h *Hangups) Stop(id Watch) { h.remove(id) }

func (h *Hangups) remove(id Watch) watched {
	h.mu.Lock()
	defer h.mu.Unlock()
	w := h.watched[id]
	delete(h.watched, id)
	return w
}

func (h *Hangups) report(id Watch) {
	if w := h.remove(id); w.hungUp != nil {
		w.hungUp()
	}
}

// Close ends the goroutine.
func (h *Hangups) Close() {
	h.mu.Lock()
	p := h.poller
	h.poller, h.closed = nil, true
	h.mu.Unlock()
	if p != nil {
		p.close()
		h.running.Wait()
	}
}
