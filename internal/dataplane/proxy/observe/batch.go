package observe

import (
	"io"
	"sync"
	"time"
)

const (
	// batchDelay is how long a line waits for others to share its write.
	batchDelay = 10 * time.Millisecond
	// batchSize is written at once, by the request that fills it. Requests so wait for an output that has stopped, and lose no line.
	batchSize = 64 << 10
)

// batchWriter gathers whole lines, since a write for each would cost a fifth of a request's time.
type batchWriter struct {
	to io.Writer

	mu    sync.Mutex
	lines []byte
	// timer runs while there are lines.
	timer *time.Timer

	// writing keeps batches in order, and guards spare.
	writing sync.Mutex
	spare   []byte
}

func (w *batchWriter) add(line []byte) {
	w.mu.Lock()
	switch {
	case w.timer == nil:
		w.timer = time.AfterFunc(batchDelay, w.flush)
	case len(w.lines) == 0:
		w.timer.Reset(batchDelay)
	}
	w.lines = append(w.lines, line...)
	full := len(w.lines) >= batchSize
	w.mu.Unlock()
	if full {
		w.flush()
	}
}

func (w *batchWriter) flush() {
	w.writing.Lock()
	defer w.writing.Unlock()
	w.mu.Lock()
	batch := w.lines
	w.lines = w.spare[:0]
	if w.timer != nil {
		w.timer.Stop()
	}
	w.mu.Unlock()
	if len(batch) > 0 {
		_, _ = w.to.Write(batch) // A full disk must not fail requests.
	}
	w.spare = batch
}
