package traffic

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	loadConnections = 3
	// The pause leaves CPU for the change under test.
	loadPause = 5 * time.Millisecond
)

// Load is a steady flow of requests, none of which may fail. It sends POSTs on
// bare connections, so that neither the client nor the proxy can hide a drop by retrying.
type Load struct {
	stop     chan struct{}
	stopOnce sync.Once
	workers  sync.WaitGroup
	// answered is by connection.
	answered [loadConnections]atomic.Int64

	mu       sync.Mutex
	failures []error
}

// StartLoad sends requests for an http URL until Stop. It calls address for each new
// connection, and makes one whenever the proxy asks for the last to be closed.
func StartLoad(address func() string, url string, check Check) *Load {
	l := &Load{stop: make(chan struct{})}
	for i := range loadConnections {
		l.workers.Go(func() {
			for !l.stopped() {
				if err := l.useConnection(address(), url, check, &l.answered[i]); err != nil {
					l.mu.Lock()
					l.failures = append(l.failures, err)
					l.mu.Unlock()
				}
			}
		})
	}
	return l
}

func (l *Load) stopped() bool {
	select {
	case <-l.stop:
		return true
	case <-time.After(loadPause):
		return false
	}
}

func (l *Load) useConnection(address, url string, check Check, answered *atomic.Int64) error {
	conn, err := net.DialTimeout("tcp", address, requestTimeout)
	if err != nil {
		return err
	}
	defer conn.Close()
	reader := bufio.NewReader(conn)
	for {
		request, err := http.NewRequest(http.MethodPost, url, strings.NewReader("load"))
		if err != nil {
			return err
		}
		if err := errors.Join(conn.SetDeadline(time.Now().Add(requestTimeout)), request.Write(conn)); err != nil {
			return err
		}
		raw, err := http.ReadResponse(reader, request)
		if err != nil {
			return err
		}
		response, err := ReadResponse(raw)
		if err != nil {
			return err
		}
		if err := check(response); err != nil {
			return err
		}
		answered.Add(1)
		if raw.Close || l.stopped() {
			return nil
		}
	}
}

// Answered returns how many requests have passed the check so far.
func (l *Load) Answered() (total int) {
	for i := range l.answered {
		total += int(l.answered[i].Load())
	}
	return total
}

// Round returns a function that reports whether each connection has since had a good
// answer to a new request. By then, none that was sent before Round is in flight.
func (l *Load) Round() (finished func() bool) {
	var start [loadConnections]int64
	for i := range start {
		start[i] = l.answered[i].Load()
	}
	return func() bool {
		for i := range start {
			if l.answered[i].Load() < start[i]+2 {
				return false
			}
		}
		return true
	}
}

// Stop ends the load. It fails if any request did, or if none was answered.
func (l *Load) Stop() error {
	l.stopOnce.Do(func() { close(l.stop) })
	l.workers.Wait()
	if n := len(l.failures); n > 0 {
		return fmt.Errorf("%d of %d requests failed, first: %w", n, n+l.Answered(), errors.Join(l.failures[:min(n, 3)]...))
	}
	if l.Answered() == 0 {
		return errors.New("no request was answered")
	}
	return nil
}
