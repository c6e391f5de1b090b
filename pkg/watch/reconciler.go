package watch

import (
	"context"
	"strings"

	"github.com/go-logr/logr"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/signalbox-dev/signalbox/internal/runtime/backoff"
	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/kind"
)

// Reconciler is what the generator writes.
type Reconciler interface {
	reconcile.Reconciler
	SetupWithManager(manager.Manager) error
}

// Constructor makes the reconciler of one kind. It is called once for the whole
// kind, and once for each row that has children of the kind.
type Constructor struct {
	kind  kind.Info
	build func(*source) Reconciler
}

// ReconciledBy pairs a kind with the function that makes its reconciler.
func ReconciledBy[T any](k kind.Of[T], build func(Source[T], Store[T]) Reconciler) Constructor {
	return Constructor{k.Info, func(s *source) Reconciler { return build(Source[T]{Requests{s}}, Store[T]{s, k}) }}
}

// Source is a controller's source of requests for kind T, and its reader of the cache.
// Unlike source.Kind, it does not hold up the manager while the kind cannot be listed.
type Source[T any] struct{ Requests }

// Requests is the part of a Source that needs no types.
type Requests struct{ from *source }

// Get returns the cached object, which nobody may change. If only metadata is
// watched, it has just its name and resource version.
func (s Source[T]) Get(ctx context.Context, key store.Key) (*T, error) {
	object, err := s.from.get(ctx, key)
	return kind.As[T](object), err
}

// Store is where the objects of kind T go. A change wakes the functions that read the object.
type Store[T any] struct {
	source *source
	kind   kind.Of[T]
}

// Put adds or replaces an object. That of a fallback is converted first.
func (s Store[T]) Put(object *T) { s.source.put(s.kind.Object(object)) }

// Delete removes an object.
func (s Store[T]) Delete(key store.Key) { s.source.delete(key) }

// Start implements source.Source.
func (r Requests) Start(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	r.from.queue = queue
	close(r.from.started)
	return nil
}

// String is the controller's name.
func (r Requests) String() string {
	s := r.from
	parts := []string{s.view.set.Name, s.kind.Resource, s.kind.Group, s.kind.Version}
	if s.convert != nil {
		parts = append(parts, "as", s.view.Resource)
	}
	if _, value, selected := strings.Cut(s.view.Selector, "="); selected {
		parts = append(parts, "of", value)
	}
	return strings.Join(strings.Fields(strings.Join(parts, " ")), "-")
}

// Options are the controller's. It runs on every replica, with one worker and
// a first-in, first-out queue, so that a marker comes out after all that went in before it.
func (r Requests) Options() controller.Options {
	log := r.from.view.set.Log.WithValues("controller", r.String()).V(1)
	if !log.Enabled() && r.from.view.set.ownsCache {
		// The controller copies its logger for each request, and a read of our own cache has no error to log.
		log = logr.Discard()
	}
	return controller.Options{
		NeedLeaderElection:      new(false),
		MaxConcurrentReconciles: 1,
		RateLimiter:             backoff.RateLimiter[reconcile.Request](retry),
		LogConstructor:          func(*reconcile.Request) logr.Logger { return log },
		NewQueue:                r.from.markers.newQueue,
	}
}
