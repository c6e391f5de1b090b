package backend

import (
	"context"
	"sync"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/shared"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

// retryBudget counts what all routes send to one Service.
type retryBudget struct {
	routing.RetryBudget

	mu sync.Mutex
	// share is counted over Interval, and floor over MinInterval.
	share, floor attempts
}

// attempts are those of the present interval.
type attempts struct {
	since        time.Time
	all, retries int
}

func (a *attempts) advance(now time.Time, interval time.Duration) {
	if now.Sub(a.since) >= interval {
		*a = attempts{since: now}
	}
}

func holdRetryBudget(registry *shared.Registry, spec *routing.Backend) *shared.Value[*retryBudget] {
	type key struct {
		namespace, service string
		budget             routing.RetryBudget
	}
	return shared.Hold(registry, key{spec.Service.Namespace, spec.Service.Name, *spec.RetryBudget}, func(context.Context) (*retryBudget, error) {
		return &retryBudget{RetryBudget: *spec.RetryBudget}, nil
	})
}

// retryBudget may be nil.
func (b *Backend) retryBudget() *retryBudget {
	if b.Spec.RetryBudget == nil {
		return nil
	}
	budget, _ := b.heldBudget.Load().Get() // Building one cannot fail.
	return budget
}

func (r *retryBudget) countRequest(now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.share.advance(now, r.Interval)
	r.share.all++
}

// takeRetry counts a retry, unless the budget is spent.
func (r *retryBudget) takeRetry(now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.share.advance(now, r.Interval)
	r.floor.advance(now, r.MinInterval)
	withinShare := (r.share.retries+1)*100 <= (r.share.all+1)*r.Percent
	if !withinShare && r.floor.retries >= r.MinRetries {
		return false
	}
	r.share.all++
	r.share.retries++
	r.floor.retries++
	return true
}
