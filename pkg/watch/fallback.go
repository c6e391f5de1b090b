package watch

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/store"
)

// fallbackSource stores the objects of an older kind, converted.
type fallbackSource[From, T any] struct {
	feed    *feed[T]
	kind    kind.Of[From]
	convert func(*From) []*T
}

func (f *fallbackSource[From, T]) info() kind.Info { return f.kind.Info }

func (f *fallbackSource[From, T]) open(s *session, namespace string) (*cache.ListWatch, runtime.Object, sink, error) {
	calls, err := s.listWatch(f.kind.Info, namespace)
	return calls, f.kind.Object(new(From)), f.sink(namespace), err
}

func (f *fallbackSource[From, T]) sink(namespace string) *fallbackSink[From, T] {
	return &fallbackSink[From, T]{fallbackSource: f, namespace: namespace, made: map[store.Key][]store.Key{}}
}

func (f *fallbackSource[From, T]) offer(object runtime.Object) bool {
	_, ok := any(object).(*From)
	if ok {
		f.sink("").put(object)
	}
	return ok
}

type fallbackSink[From, T any] struct {
	*fallbackSource[From, T]
	namespace string
	// made lists what each older object became.
	made map[store.Key][]store.Key
}

func (f *fallbackSink[From, T]) trim(object any) { dropBookkeeping(f.kind.Object(as[From](object))) }

func (f *fallbackSink[From, T]) converted(object any) (store.Key, []*T) {
	older := as[From](object)
	key, results := keyOf(f.kind.Object(older)), f.convert(older)
	f.made[key] = nil
	for _, result := range results {
		f.feed.trimmed(result)
		f.made[key] = append(f.made[key], keyOf(f.feed.kind.Object(result)))
	}
	return key, results
}

func (f *fallbackSink[From, T]) put(object any) {
	before := f.made[keyOf(f.kind.Object(as[From](object)))]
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

func (f *fallbackSink[From, T]) remove(object any) {
	key := keyOf(f.kind.Object(as[From](object)))
	for _, stale := range f.made[key] {
		f.feed.table.Delete(stale)
	}
	delete(f.made, key)
}

func (f *fallbackSink[From, T]) replace(objects []any) {
	clear(f.made)
	var all []*T
	for _, object := range objects {
		_, results := f.converted(object)
		all = append(all, results...)
	}
	f.feed.table.Replace(f.namespace, all, store.Synced)
}
