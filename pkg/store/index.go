package store

import "github.com/signalbox-dev/signalbox/pkg/read"

// indexKey is one key of an index, within a namespace or, for "", within all.
type indexKey struct{ namespace, key string }

type index[T any] struct {
	keys    func(*T) []string
	members map[indexKey]map[Key]struct{}
	topics  topics[indexKey]
}

func (t *Table[T]) indexFor(definition *read.Index[T]) *index[T] {
	if built := t.indexes[definition]; built != nil {
		return built
	}
	built := &index[T]{keys: definition.Keys, members: map[indexKey]map[Key]struct{}{}}
	for key, object := range t.objects {
		built.move(key, nil, object, false)
	}
	t.indexes[definition] = built
	return built
}

func (x *index[T]) move(key Key, previous, next *T, quiet bool) {
	x.each(key, previous, func(at indexKey) {
		delete(x.members[at], key)
		if len(x.members[at]) == 0 {
			delete(x.members, at)
		}
		x.topics.byKey[at].wake(quiet)
	})
	x.each(key, next, func(at indexKey) {
		if x.members[at] == nil {
			x.members[at] = map[Key]struct{}{}
		}
		x.members[at][key] = struct{}{}
		x.topics.byKey[at].wake(quiet)
	})
}

func (x *index[T]) each(key Key, object *T, visit func(indexKey)) {
	if object == nil {
		return
	}
	for _, value := range x.keys(object) {
		visit(indexKey{"", value})
		if key.Namespace != "" {
			visit(indexKey{key.Namespace, value})
		}
	}
}
