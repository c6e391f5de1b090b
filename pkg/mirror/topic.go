package mirror

import "github.com/signalbox-dev/signalbox/internal/runtime/store"

// sharedTopic is something that translations read, and that is dropped after the last of them. Only the Engine's goroutine uses it.
type sharedTopic struct {
	store.Topic
	// hasReaders is false from when the last reader has gone until the topic is dropped or read again.
	hasReaders bool
	dropped    bool
}

// init has drop called in a gap between changes, so that a reader that comes straight back loses nothing.
func (t *sharedTopic) init(e *Engine, drop func()) {
	t.Unread = func() {
		t.hasReaders = false
		e.later(&job{run: func() {
			if !t.hasReaders && !t.dropped {
				t.dropped = true
				drop()
			}
		}})
	}
}

func (t *sharedTopic) read(e *Engine, lacks store.Reads) {
	t.hasReaders = true
	e.injector.Read(&t.Topic, lacks)
}
