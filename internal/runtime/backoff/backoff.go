// Package backoff says how long to wait before another try.
package backoff

import (
	"context"
	"time"

	"k8s.io/client-go/util/workqueue"
)

// Exponential starts at First, and doubles up to Max.
type Exponential struct{ First, Max time.Duration }

// Delay is the wait that follows a failure, given how many came directly before it.
func (e Exponential) Delay(earlierFailures int) time.Duration {
	if e.First > e.Max>>earlierFailures {
		return e.Max
	}
	return e.First << earlierFailures
}

// RateLimiter applies the back-off to each key of a work queue.
func RateLimiter[K comparable](e Exponential) workqueue.TypedRateLimiter[K] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[K](e.First, e.Max)
}

// Sleep waits for the delay, and reports false if ctx ends first.
func Sleep(ctx context.Context, delay time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(delay):
		return true
	}
}
