package upstream

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/signalbox-dev/signalbox/internal/message"
)

// watchdog cancels an HTTP/2 exchange whose backend is silent. Progress in either
// direction restarts it, and time spent waiting for the client does not count.
type watchdog struct {
	peer   Peer
	duplex bool
	cancel context.CancelCauseFunc

	mu    sync.Mutex
	timer *time.Timer
	// awaiting the response, sending the request's body, or starved of it by the client.
	awaiting, sending, starved bool
	answered, stopped          bool
}

// note applies a change of state, which counts as progress.
func (w *watchdog) note(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
	var limit time.Duration
	switch {
	case w.stopped:
	case w.sending && !w.answered:
		limit = w.peer.Write
	case w.awaiting && (!w.starved || w.duplex || w.answered):
		limit = w.peer.Read
	}
	switch {
	case limit > 0 && w.timer == nil:
		w.timer = time.AfterFunc(limit, func() { w.cancel(ErrSilent) })
	case limit > 0:
		w.timer.Reset(limit)
	case w.timer != nil:
		w.timer.Stop()
	}
}

func (w *watchdog) stop() {
	w.note(func() { w.stopped = true })
	w.cancel(nil)
}

type watchedRequest struct {
	body io.Reader
	dog  *watchdog
	// converted is given the trailer's fields at the body's end. Both may be nil.
	trailer   *message.Trailer
	converted http.Header
}

func (r *watchedRequest) Read(p []byte) (int, error) {
	r.dog.note(func() { r.dog.sending, r.dog.starved = false, true })
	n, err := r.body.Read(p)
	r.dog.note(func() { r.dog.sending, r.dog.starved = err == nil, false })
	if r.trailer != nil && errors.Is(err, io.EOF) {
		maps.Copy(r.converted, r.trailer.Map())
	}
	return n, err
}

// Close leaves the client's body open, for another attempt.
func (*watchedRequest) Close() error { return nil }

type watchedResponse struct {
	received *http.Response
	// trailer is nil once it has been filled in.
	trailer *message.Trailer
	dog     *watchdog
	ctx     context.Context
}

func (r *watchedResponse) Read(p []byte) (int, error) {
	r.dog.note(func() { r.dog.awaiting = true })
	n, err := r.received.Body.Read(p)
	r.dog.note(func() { r.dog.awaiting = false })
	if r.trailer != nil && errors.Is(err, io.EOF) {
		r.trailer.AddMap(r.received.Trailer)
		r.trailer = nil
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = causeOr(r.ctx, err)
	}
	return n, err
}

func (r *watchedResponse) Close() error {
	r.dog.stop()
	return r.received.Body.Close()
}
