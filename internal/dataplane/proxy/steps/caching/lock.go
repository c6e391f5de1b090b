package caching

import (
	"context"
	"sync"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/limit"
)

// fetches has the keys whose answers are being fetched. It holds no more than there are requests in flight.
type fetches struct {
	mu   sync.Mutex
	done map[limit.Key]chan struct{}
}

// beginOrAwait returns the function that ends the caller's fetch, which may be called twice.
// If another request is fetching the answer, it waits for that instead, and returns nil.
func (f *fetches) beginOrAwait(ctx context.Context, key limit.Key, longest time.Duration) (end func()) {
	done, isFirst := f.join(key)
	if isFirst {
		return sync.OnceFunc(func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			delete(f.done, key)
			close(done)
		})
	}
	timer := time.NewTimer(longest)
	defer timer.Stop()
	select {
	case <-done:
	case <-timer.C:
	case <-ctx.Done():
	}
	return nil
}

func (f *fetches) join(key limit.Key) (done chan struct{}, isFirst bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	done = f.done[key]
	if done != nil {
		return done, false
	}
	if f.done == nil {
		f.done = map[limit.Key]chan struct{}{}
	}
	done = make(chan struct{})
	f.done[key] = done
	return done, true
}
