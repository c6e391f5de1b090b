package serve

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/message"
)

// clientBody reads a request's body, gives up on a silent client, and keeps a
// transport's goroutine from the body once the handler has returned. For that reason it is never used again.
type clientBody struct {
	source  io.Reader
	control interface{ SetReadDeadline(time.Time) error }
	// length is -1 if it is unknown, and trailer nil unless one has been announced.
	length  int64
	trailer *message.Trailer
	// atStart runs before the first read. It may be nil.
	atStart func()
	count   atomic.Int64

	// reading is held during a Read.
	reading sync.Mutex
	failed  error
	// silentSince is zero unless the last read paused.
	silentSince time.Time

	mu sync.Mutex
	// timeout is zero while the backend's time-out watches the exchange instead.
	timeout               time.Duration
	pauseAfter            time.Duration
	begun, ended, stopped bool
}

// PauseAfter implements [exchange.Pauser]. Only a body over HTTP/1 can go on after a deadline.
func (b *clientBody) PauseAfter(wait time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pauseAfter = wait
}

func (b *clientBody) Read(p []byte) (int, error) {
	b.reading.Lock()
	defer b.reading.Unlock()
	if b.failed != nil {
		return 0, b.failed
	}
	first, pauses, err := b.before()
	if err != nil {
		return 0, err
	}
	if first && b.atStart != nil {
		b.atStart()
	}
	n, err := b.source.Read(p)
	b.count.Add(int64(n))
	b.after(err)
	if n > 0 {
		b.silentSince = time.Time{}
	}
	timedOut := errors.Is(err, os.ErrDeadlineExceeded)
	switch {
	case err == nil:
		return n, nil
	case errors.Is(err, io.EOF):
		dropReserved(b.trailer.Received())
		return n, io.EOF
	case timedOut && pauses:
		return n, exchange.ErrPaused
	case timedOut:
		b.failed = exchange.ErrClientSilent
	default:
		b.failed = fmt.Errorf("%w: %w", exchange.ErrClientBody, err)
	}
	return n, b.failed
}

// before sets the read's deadline. pauses is true if that comes before the client's time is up.
func (b *clientBody) before() (first, pauses bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ended {
		return false, false, io.EOF
	}
	if b.stopped {
		return false, false, http.ErrBodyReadAfterClose
	}
	now := time.Now()
	if b.silentSince.IsZero() {
		b.silentSince = now
	}
	var deadline time.Time
	if b.timeout > 0 {
		deadline = b.silentSince.Add(b.timeout)
	}
	pause := now.Add(b.pauseAfter)
	pauses = b.pauseAfter > 0 && (deadline.IsZero() || pause.Before(deadline))
	if pauses {
		deadline = pause
	}
	if !deadline.IsZero() {
		_ = b.control.SetReadDeadline(deadline)
	}
	first = !b.begun
	b.begun = true
	return first, pauses, nil
}

func (b *clientBody) after(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ended = errors.Is(err, io.EOF)
	if !b.stopped && (b.timeout > 0 || b.pauseAfter > 0) {
		_ = b.control.SetReadDeadline(time.Time{})
	}
}

func (b *clientBody) hasEnded() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.ended
}

// allowSilence leaves it to the backend's time-out to end a stream on which neither side speaks.
func (b *clientBody) allowSilence() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.timeout = 0
}

// answering is called before the response's head. It reports whether the body is
// half read, as one that a backend is still taking may be at any moment.
func (b *clientBody) answering(proxied bool) (halfRead bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.timeout = 0
	b.begun = b.begun || proxied
	b.stopped = !b.begun
	if !b.ended {
		_ = b.control.SetReadDeadline(time.Time{})
	}
	return b.begun && !b.ended
}

// maxDiscard is the most of an unwanted body that is read to keep its connection.
const maxDiscard = 256 << 10

// canBeDiscarded follows answering, for a body that is not half read. It does not wait for the client.
func (b *clientBody) canBeDiscarded() bool {
	switch {
	case b.hasEnded():
		return true
	case b.atStart != nil:
		return false // A client that waits for 100 Continue may or may not send its body.
	case b.length >= 0:
		return b.length <= maxDiscard
	default:
		return b.discard(time.Millisecond)
	}
}

// discard reads a body that nobody has begun. It reports whether that has ended.
func (b *clientBody) discard(within time.Duration) bool {
	_ = b.control.SetReadDeadline(time.Now().Add(within))
	_, err := io.CopyN(io.Discard, b.source, maxDiscard+1)
	b.after(err)
	return b.hasEnded()
}

// stop interrupts a Read in progress, and waits for it.
func (b *clientBody) stop() {
	b.mu.Lock()
	b.stopped = true
	if b.begun && !b.ended {
		_ = b.control.SetReadDeadline(longAgo)
	}
	b.mu.Unlock()
	b.reading.Lock()
	defer b.reading.Unlock()
}
