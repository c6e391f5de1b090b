package watch

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/store"
)

// lastApplied is kubectl's copy of the whole object, a Secret's data included.
const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// wholeSource stores every object of the kind.
type wholeSource[T any] struct{ *feed[T] }

func (w *wholeSource[T]) info() kind.Info { return w.kind.Info }

func (w *wholeSource[T]) open(s *session, namespace string) (*cache.ListWatch, runtime.Object, sink, error) {
	calls, err := s.listWatch(w.kind.Info, namespace)
	return calls, w.kind.Object(new(T)), &wholeSink[T]{w.feed, namespace}, err
}

func (w *wholeSource[T]) offer(object runtime.Object) bool {
	typed, ok := any(object).(*T)
	if ok {
		w.trimmed(typed)
		w.table.Put(typed)
	}
	return ok
}

func (f *feed[T]) trimmed(object *T) {
	dropBookkeeping(f.kind.Object(object))
	for _, trim := range f.trims {
		trim(object)
	}
}

// dropBookkeeping is why stored objects are changed by patch, never by update.
func dropBookkeeping(object kind.Object) {
	object.SetManagedFields(nil)
	delete(object.GetAnnotations(), lastApplied)
}

func keyOf(object kind.Object) store.Key {
	return store.Key{Namespace: object.GetNamespace(), Name: object.GetName()}
}

// as narrows what a reflector delivers, which it has checked against the example object.
func as[T any](object any) *T {
	typed, _ := object.(*T)
	return typed
}

type wholeSink[T any] struct {
	*feed[T]
	namespace string
}

func (w *wholeSink[T]) trim(object any)   { w.trimmed(as[T](object)) }
func (w *wholeSink[T]) put(object any)    { w.table.Put(as[T](object)) }
func (w *wholeSink[T]) remove(object any) { w.table.Delete(keyOf(w.kind.Object(as[T](object)))) }

func (w *wholeSink[T]) replace(objects []any) {
	typed := make([]*T, len(objects))
	for i, object := range objects {
		typed[i] = as[T](object)
	}
	w.table.Replace(w.namespace, typed, store.Synced)
}
