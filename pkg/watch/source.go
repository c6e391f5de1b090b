package watch

import (
	"context"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/signalbox-dev/signalbox/internal/runtime/store"
	"github.com/signalbox-dev/signalbox/pkg/kind"
)

// source is one API version that can fill a view. It has a controller of its own.
// It is not generic, since the compiler would copy it for every kind.
type source struct {
	view      *view
	kind      kind.Info
	goType    reflect.Type
	newObject func() kind.Object
	// convert is nil unless it is a fallback.
	convert func(kind.Object) []kind.Object
	// converted lists what each object of a fallback became. view.mu guards it.
	converted map[store.Key][]store.Key

	// queue is set when started is closed.
	queue   workqueue.TypedInterface[reconcile.Request]
	started chan struct{}
	markers markers
}

func (s *source) onlyMetadata() bool { return !s.view.whole && s.convert == nil }

// example returns an empty object of the type that the informer holds.
func (s *source) example() kind.Object {
	if !s.onlyMetadata() {
		return s.newObject()
	}
	metadata := &metav1.PartialObjectMetadata{}
	metadata.SetGroupVersionKind(s.kind.GroupVersionKind())
	return metadata
}

// informerFor returns nil if another source fills the object's namespace. The caller holds view.mu.
func (s *source) informerFor(key store.Key) *informer {
	for _, namespace := range []string{"", key.Namespace} {
		if current := s.view.informers[namespace]; current != nil && current.source == s {
			return current
		}
	}
	return nil
}

func (s *source) get(ctx context.Context, key store.Key) (kind.Object, error) {
	s.view.mu.Lock()
	current := s.informerFor(key)
	s.view.mu.Unlock()
	if current == nil {
		return nil, s.notFound(key)
	}
	object, err := current.get(ctx, key)
	if err != nil || !s.onlyMetadata() {
		return object, err
	}
	named := s.newObject()
	named.SetNamespace(key.Namespace)
	named.SetName(key.Name)
	named.SetResourceVersion(object.GetResourceVersion())
	return named, nil
}

func (s *source) notFound(key store.Key) error {
	return apierrors.NewNotFound(s.kind.GroupVersionResource().GroupResource(), key.Name)
}

func (s *source) put(object kind.Object) {
	key := store.KeyOf(object)
	s.view.mu.Lock()
	defer s.view.mu.Unlock()
	current := s.informerFor(key)
	switch {
	case current == nil:
	case s.convert != nil:
		for _, result := range s.putConverted(object) {
			delete(current.unlisted, result)
		}
	case s.onlyMetadata():
		s.view.table.PutVersion(key, object.GetResourceVersion())
		delete(current.unlisted, key)
	default:
		s.view.table.Put(object)
		delete(current.unlisted, key)
	}
}

func (s *source) putConverted(object kind.Object) (keys []store.Key) {
	// The results are trimmed, and may share parts with what they were made from.
	copied, _ := object.DeepCopyObject().(kind.Object)
	for _, result := range s.convert(copied) {
		s.view.trim(result)
		s.view.table.Put(result)
		keys = append(keys, store.KeyOf(result))
	}
	for _, earlier := range s.converted[store.KeyOf(object)] {
		if !slices.Contains(keys, earlier) {
			s.view.table.Delete(earlier)
		}
	}
	s.converted[store.KeyOf(object)] = keys
	return keys
}

func (s *source) delete(key store.Key) {
	s.view.mu.Lock()
	defer s.view.mu.Unlock()
	switch {
	case s.informerFor(key) == nil:
	case s.convert == nil:
		s.view.table.Delete(key)
	default:
		for _, result := range s.converted[key] {
			s.view.table.Delete(result)
		}
		delete(s.converted, key)
	}
}

// maxQueued is how far a first list may run ahead of the worker. A queue never gives
// back the memory of its longest moment, which is several hundred bytes for each request.
const maxQueued = 256

// awaitQueue returns once all that is queued has been reconciled.
func (s *source) awaitQueue(ctx context.Context) bool {
	reached := make(chan struct{})
	s.queue.Add(s.markers.add(reached))
	return await(ctx, reached)
}

// handler queues a request for each change in a namespace, or in all for "".
func (s *source) handler(ctx context.Context, namespace string) toolscache.ResourceEventHandler {
	enqueue := func(delivered any) {
		if object, ok := delivered.(client.Object); ok && within(store.KeyOf(object), namespace) {
			if object.GetDeletionTimestamp() != nil {
				s.view.table.ReportDeleting(object)
			}
			s.queue.Add(reconcile.Request{NamespacedName: store.KeyOf(object)})
		}
	}
	return toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(added any, inFirstList bool) {
			if inFirstList && s.queue.Len() >= maxQueued {
				s.awaitQueue(ctx)
			}
			enqueue(added)
		},
		UpdateFunc: func(_, next any) { enqueue(next) },
		DeleteFunc: func(last any) {
			if tombstone, ok := last.(toolscache.DeletedFinalStateUnknown); ok {
				last = tombstone.Obj
			}
			// The queue merges a quick create and delete, which would hide the loss of a child from its parent.
			if object, ok := last.(client.Object); ok && s.view.whole && s.convert == nil {
				s.view.table.ReportIfMissed(object)
			}
			enqueue(last)
		},
	}
}

// transform trims an object on its way into a cache of ours.
func (s *source) transform(delivered any) (any, error) {
	object, ok := delivered.(kind.Object)
	switch {
	case !ok:
	case s.convert != nil:
		dropManagedFields(object)
	case s.onlyMetadata():
		keepVersion(kind.As[metav1.PartialObjectMetadata](object))
	default:
		// After a relist, the cache and the store go on sharing one copy of what has not changed.
		if stored := s.view.table.Peek(store.KeyOf(object)); stored != nil && s.view.active.Load() == s &&
			stored.GetResourceVersion() == object.GetResourceVersion() {
			return stored, nil
		}
		s.view.trim(object)
	}
	return delivered, nil
}
