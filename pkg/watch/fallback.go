package watch

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/store"
)

// fallbackSource stores the objects of an older kind, converted.
type fallbackSource struct {
	feed      *feed
	kind      kind.Info
	goType    reflect.Type
	newObject func() kind.Object
	convert   func(kind.Object) []kind.Object
}

func (f *fallbackSource) info() kind.Info { return f.kind }

func (f *fallbackSource) open(s *session, namespace string) (*cache.ListWatch, runtime.Object, sink, error) {
	calls, err := s.listWatch(f.kind, namespace)
	return calls, f.newObject(), f.sink(namespace), err
}

func (f *fallbackSource) sink(namespace string) *fallbackSink {
	return &fallbackSink{fallbackSource: f, namespace: namespace, made: map[store.Key][]store.Key{}}
}

func (f *fallbackSource) offer(offered runtime.Object) bool {
	object, ok := ofType(offered, f.goType)
	if ok {
		f.sink("").put(object)
	}
	return ok
}

type fallbackSink struct {
	*fallbackSource
	namespace string
	// made lists what each older object became.
	made map[store.Key][]store.Key
}

func (f *fallbackSink) trim(object kind.Object) { dropBookkeeping(object) }

func (f *fallbackSink) converted(object kind.Object) (store.Key, []kind.Object) {
	key, results := store.KeyOf(object), f.convert(object)
	f.made[key] = nil
	for _, result := range results {
		f.feed.trim(result)
		f.made[key] = append(f.made[key], store.KeyOf(result))
	}
	return key, results
}

func (f *fallbackSink) put(object kind.Object) {
	before := f.made[store.KeyOf(object)]
	key, results := f.converted(object)
	for _, result := range results {
		f.feed.table.Put(result)
	}
	for _, stale := range before {
		if !slices.Contains(f.made[key], stale) {
			f.feed.table.Delete(stale)
		}
	}
}

func (f *fallbackSink) remove(object kind.Object) {
	key := store.KeyOf(object)
	for _, stale := range f.made[key] {
		f.feed.table.Delete(stale)
	}
	delete(f.made, key)
}

func (f *fallbackSink) replace(objects []kind.Object) {
	clear(f.made)
	var all []kind.Object
	for _, object := range objects {
		_, results := f.converted(object)
		all = append(all, results...)
	}
	f.feed.table.Replace(f.namespace, all, store.Synced)
}
