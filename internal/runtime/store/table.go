package store

import (
	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

// Table is [Objects] for a kind whose Go type is T.
type Table[T any] struct{ *Objects }

// TableOf returns the kind's table, which is Off until [Objects.Expect] is called.
func TableOf[T any](s *Store, k kind.Of[T]) *Table[T] { return &Table[T]{s.ObjectsOf(k.View)} }

// Peek returns an object, or nil, without recording the read.
func (t *Table[T]) Peek(key Key) *T { return kind.As[T](t.Objects.Peek(key)) }

// OnReplace is [Objects.OnReplace] with types.
func (t *Table[T]) OnReplace(listener func(key Key, previous, next *T)) {
	t.Objects.OnReplace(func(key Key, previous, next kind.Object) { listener(key, kind.As[T](previous), kind.As[T](next)) })
}

// ReaderOf returns a reader of objects whose Go type is T. The tracker that the context is running records its reads.
func ReaderOf[T any](objects *Objects, context *ReadContext) read.Reader[T] {
	return &typedReader[T]{&reader{objects, context}}
}

type typedReader[T any] struct{ untyped *reader }

func (r *typedReader[T]) Get(namespace, name string) (*T, error) {
	object, err := r.untyped.get(namespace, name)
	return kind.As[T](object), err
}

func (r *typedReader[T]) List(namespace string) ([]*T, error) {
	return each[T](r.untyped.find(nil, sameKeyForAll, namespace, ""))
}

func (r *typedReader[T]) Find(index *read.Index[T], namespace, key string) ([]*T, error) {
	return each[T](r.untyped.find(index, func(object kind.Object) []string { return index.Keys(kind.As[T](object)) }, namespace, key))
}

func (r *typedReader[T]) Served() bool { return r.untyped.served() }

func each[T any](objects []kind.Object, err error) ([]*T, error) {
	if err != nil {
		return nil, err
	}
	typed := make([]*T, len(objects))
	for i, object := range objects {
		typed[i] = kind.As[T](object)
	}
	return typed, nil
}
