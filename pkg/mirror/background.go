package mirror

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/signalbox-dev/signalbox/internal/runtime/backoff"
	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

// Compute returns what compute gives for a key, which must say all that compute depends on. It is for work that would hold
// up the single writer: compute runs on another goroutine, once for all callers, and must read no object. Namespaces take turns.
//
// Until there is a result, it fails with [read.ErrPending], and the translation runs again when there is.
// Give each use its own key type. Outside a running Engine, compute is simply called.
func Compute[K comparable, V any](memo read.Memo, namespace string, key K, compute func(K) V) (V, error) {
	e, ok := memo.(*Engine)
	if !ok {
		return compute(key), nil
	}
	result, err := e.await(key, func(r *result) {
		// The readers get any error, and nothing is tried again.
		work := func() { _ = r.deliver(func() (any, error) { return compute(key), nil }) }
		if e.background.ctx == nil {
			work()
		} else {
			e.background.enqueue(&job{run: work, namespace: namespace})
		}
	})
	value, _ := result.(V)
	return value, err
}

// Fetch is [Compute] for a call that may fail, and that waits more than it works. After a failure it
// returns the error, while the call is tried again with back-off for as long as anything reads the key.
func Fetch[K comparable, V any](memo read.Memo, key K, fetch func(context.Context) (V, error)) (V, error) {
	e, ok := memo.(*Engine)
	if !ok || e.background.ctx == nil {
		return fetch(context.Background())
	}
	result, err := e.await(key, func(r *result) {
		e.background.running.Go(func() {
			retry := backoff.Exponential{First: 100 * time.Millisecond, Max: 5 * time.Second}
			for failures := 0; ; failures++ {
				err := r.deliver(func() (any, error) { return fetch(r.ctx) })
				if err == nil || !backoff.Sleep(r.ctx, retry.Delay(failures)) {
					return
				}
			}
		})
	})
	value, _ := result.(V)
	return value, err
}

// background is the work that the Engine has other goroutines do.
type background struct {
	// ctx is nil unless the Engine runs. Only its goroutine uses results.
	ctx     context.Context
	results map[any]*result
	running sync.WaitGroup

	mu          sync.Mutex
	queue       fairQueue
	idleWorkers int
}

func (b *background) init() {
	b.results = map[any]*result{}
	b.idleWorkers = max(runtime.GOMAXPROCS(0)/2, 1)
}

func (b *background) enqueue(j *job) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.queue.push(j)
	if b.idleWorkers > 0 {
		b.idleWorkers--
		b.running.Go(b.work)
	}
}

func (b *background) work() {
	for j := b.next(); j != nil; j = b.next() {
		j.run()
	}
}

// next returns nil to a worker that is to end.
func (b *background) next() *job {
	b.mu.Lock()
	defer b.mu.Unlock()
	j := b.queue.pop()
	if j == nil {
		b.idleWorkers++
	}
	return j
}

// result is the outcome of one piece of background work.
type result struct {
	engine *Engine
	topic  sharedTopic
	// ctx ends when nothing reads the result any more.
	ctx context.Context

	mu    sync.Mutex
	value any
	err   error
	// panicked is given to every reader.
	panicked error
}

// await reads the key's result. For a new key, start must see to it that the result is delivered.
func (e *Engine) await(key any, start func(*result)) (any, error) {
	r := e.background.results[key]
	if r == nil {
		parent := e.background.ctx
		if parent == nil {
			parent = context.Background()
		}
		ctx, cancel := context.WithCancel(parent)
		r = &result{engine: e, ctx: ctx, err: read.ErrPending}
		r.topic.init(e, func() {
			cancel()
			delete(e.background.results, key)
		})
		e.background.results[key] = r
		start(r)
	}
	// Holding the lock keeps a result from arriving between looking at it and being recorded as its reader.
	r.mu.Lock()
	defer r.mu.Unlock()
	r.topic.read(e, store.Reads{Pending: errors.Is(r.err, read.ErrPending)})
	if r.panicked != nil {
		panic(r.panicked)
	}
	return r.value, r.err
}

// deliver does the work, unless nobody wants it any more, and wakes the readers.
func (r *result) deliver(work func() (any, error)) error {
	if r.ctx.Err() != nil {
		return r.ctx.Err()
	}
	var (
		value any
		err   error
	)
	panicked := r.engine.rt.Recover(func() { value, err = work() })
	r.mu.Lock()
	failedBefore := r.err != nil && !errors.Is(r.err, read.ErrPending)
	r.value, r.err, r.panicked = value, err, panicked
	r.mu.Unlock()
	if err == nil || !failedBefore {
		r.engine.rt.Store.Changed(&r.topic.Topic)
	}
	return err
}
