package leader

import (
	"context"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/signalbox-dev/signalbox/internal/runtime/backoff"
)

// Source is the source of requests for a controller that writes. A controller
// cannot be started twice, so it runs on every replica, and its Source gives it
// work only during a term. Each term starts by adding everything.
type Source struct {
	name    string
	options controller.Options
	// queue is set when started is closed.
	queue   workqueue.TypedInterface[reconcile.Request]
	started chan struct{}

	term atomic.Pointer[context.Context]
	// reconciling is held for reading by each call of DuringTerm.
	reconciling sync.RWMutex
}

// NewSource returns the Source of a controller with that many workers, and that back-off after errors.
func NewSource(name string, workers int, retry backoff.Exponential) *Source {
	return &Source{name: name, started: make(chan struct{}), options: controller.Options{
		NeedLeaderElection: new(false), MaxConcurrentReconciles: workers, RateLimiter: backoff.RateLimiter[reconcile.Request](retry),
	}}
}

// Options are the controller's.
func (s *Source) Options() controller.Options { return s.options }

func (s *Source) String() string { return s.name }

// Start implements source.Source.
func (s *Source) Start(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	s.queue = queue
	close(s.started)
	return nil
}

// Add queues a request, or drops it between terms. It never blocks.
func (s *Source) Add(key types.NamespacedName) {
	if s.term.Load() != nil {
		s.queue.Add(reconcile.Request{NamespacedName: key})
	}
}

// Run lets requests through for one term, and calls catchUp to add the first ones.
// It returns once the term and every reconcile in it have ended.
func (s *Source) Run(term context.Context, catchUp func()) {
	select {
	case <-term.Done():
		return
	case <-s.started:
	}
	s.term.Store(&term)
	catchUp()
	<-term.Done()
	s.reconciling.Lock()
	defer s.reconciling.Unlock()
	s.term.Store(nil)
}

// DuringTerm calls work with a context that also ends with the term. Between terms it does nothing.
func (s *Source) DuringTerm(ctx context.Context, work func(context.Context) (reconcile.Result, error)) (reconcile.Result, error) {
	s.reconciling.RLock()
	defer s.reconciling.RUnlock()
	term := s.term.Load()
	if term == nil || (*term).Err() != nil || ctx.Err() != nil {
		return reconcile.Result{}, nil
	}
	during, cancel := context.WithCancel(log.IntoContext(*term, log.FromContext(ctx)))
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	result, err := work(during) //nolint:contextcheck // It ends with ctx too.
	if during.Err() != nil {
		return reconcile.Result{}, nil // The next term looks again.
	}
	return result, err
}
