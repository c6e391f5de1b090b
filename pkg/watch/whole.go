package watch

import (
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/store"
)

// lastApplied is kubectl's copy of the whole object, a Secret's data included.
const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// wholeSource stores every object of the kind.
type wholeSource struct{ *feed }

func (w *wholeSource) info() kind.Info { return w.kind.Info }

func (w *wholeSource) open(s *session, namespace string) (*cache.ListWatch, runtime.Object, sink, error) {
	calls, err := s.listWatch(w.kind.Info, namespace)
	return calls, w.newObject(), &wholeSink{w.feed, namespace}, err
}

func (w *wholeSource) offer(offered runtime.Object) bool {
	object, ok := ofType(offered, w.goType)
	if ok {
		w.trim(object)
		w.table.Put(object)
	}
	return ok
}

func ofType(offered runtime.Object, goType reflect.Type) (kind.Object, bool) {
	object, ok := offered.(kind.Object)
	return object, ok && reflect.TypeOf(offered) == goType
}

func (f *feed) trim(object kind.Object) {
	dropBookkeeping(object)
	for _, trim := range f.trims {
		trim(object)
	}
}

// dropBookkeeping is why stored objects are changed by patch, never by update.
func dropBookkeeping(object kind.Object) {
	object.SetManagedFields(nil)
	delete(object.GetAnnotations(), lastApplied)
}

type wholeSink struct {
	*feed
	namespace string
}

func (w *wholeSink) put(object kind.Object)    { w.table.Put(object) }
func (w *wholeSink) remove(object kind.Object) { w.table.Delete(store.KeyOf(object)) }
func (w *wholeSink) replace(objects []kind.Object) {
	w.table.Replace(w.namespace, objects, store.Synced)
}
