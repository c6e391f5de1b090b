package leader

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/signalbox-dev/signalbox/internal/runtime/backoff"
)

var defaultRetry = backoff.Exponential{First: 50 * time.Millisecond, Max: 30 * time.Second}

// Queue is a work queue, for work that is not about one object's request. It exists
// only during a term, and drops what is added between terms, so each term starts by adding everything.
type Queue[K comparable] struct {
	// Workers is how many keys are handled at once. One key never is twice at once.
	Workers int
	// Handle is called again, with back-off, after an error.
	Handle func(ctx context.Context, key K) error
	// CatchUp adds every key that may need work.
	CatchUp func()
	// Retry defaults to 50 ms, doubling to 30 s.
	Retry backoff.Exponential

	term atomic.Pointer[workqueue.TypedRateLimitingInterface[K]]
}

// Add queues a key. It never blocks.
func (q *Queue[K]) Add(key K) { q.AddAfter(key, 0) }

// AddAfter queues a key once the delay has passed.
func (q *Queue[K]) AddAfter(key K, delay time.Duration) {
	if queue := q.term.Load(); queue != nil {
		(*queue).AddAfter(key, delay)
	}
}

// Run works until the term ends. Give it to [Terms.Add].
func (q *Queue[K]) Run(term context.Context) {
	queue := workqueue.NewTypedRateLimitingQueue(backoff.RateLimiter[K](cmp.Or(q.Retry, defaultRetry)))
	q.term.Store(&queue)
	var workers sync.WaitGroup
	for range q.Workers {
		workers.Go(func() {
			for {
				key, closed := queue.Get()
				if closed || term.Err() != nil {
					return
				}
				if err := q.Handle(term, key); err != nil {
					queue.AddRateLimited(key)
				} else {
					queue.Forget(key)
				}
				queue.Done(key)
			}
		})
	}
	q.CatchUp()
	<-term.Done()
	q.term.Store(nil)
	queue.ShutDown()
	workers.Wait()
}
