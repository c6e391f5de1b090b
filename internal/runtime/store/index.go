package store

import "github.com/signalbox-dev/signalbox/pkg/kind"

// indexKey is one key of an index, within a namespace or, for "", within all.
type indexKey struct{ namespace, key string }

type index struct {
	keys    func(kind.Object) []string
	members map[indexKey]map[Key]struct{}
	topics  topics[indexKey]
}

// indexFor returns the index that definition stands for, building it with keys if it is new.
func (t *Objects) indexFor(definition any, keys func(kind.Object) []string) *index {
	if built := t.indexes[definition]; built != nil {
		return built
	}
	built := &index{keys: keys, members: map[indexKey]map[Key]struct{}{}}
	for key, object := range t.objects {
		built.move(key, nil, object, false)
	}
	t.indexes[definition] = built
	return built
}

func (x *index) move(key Key, previous, next kind.Object, quiet bool) {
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

func (x *index) each(key Key, object kind.Object, visit func(indexKey)) {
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
