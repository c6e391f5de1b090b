package store

import (
	"maps"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

// Table holds the objects of one kind. Watches put and delete; readers do the rest.
type Table[T any] struct {
	store   *Store
	kind    kind.Of[T]
	objects map[Key]*T
	// states has an entry for each watched namespace, or one for "".
	states   map[string]State
	required bool
	// ownStatus is true if this process writes the kind's status.
	ownStatus bool

	byName    topics[Key]
	indexes   map[*read.Index[T]]*index[T]
	everyone  *read.Index[T]
	served    Topic
	listeners []func(Change)
	observers []func(key Key, previous, next *T)
	// demand is nil unless objects are fetched only when read.
	demand *demand
}

// Change is a put or delete of one object.
type Change struct {
	Key Key
	// OnlyStatus is true if the generation, labels, annotations and deletion time are as before.
	OnlyStatus bool
}

// TableOf returns the kind's table, which is Off until [Table.Expect] is called.
func TableOf[T any](s *Store, k kind.Of[T]) *Table[T] {
	s.mu.Lock()
	defer s.mu.Unlock()
	if table, ok := s.tables[k.View].(*Table[T]); ok {
		return table
	}
	table := &Table[T]{
		store: s, kind: k,
		objects:  map[Key]*T{},
		states:   map[string]State{},
		indexes:  map[*read.Index[T]]*index[T]{},
		everyone: &read.Index[T]{Keys: func(*T) []string { return []string{""} }},
	}
	s.tables[k.View] = table
	return table
}

// Expect says that the namespaces, or all for "", are going to be listed.
func (t *Table[T]) Expect(namespaces []string, required bool) {
	defer t.lock()()
	t.required = t.required || required
	for _, namespace := range namespaces {
		t.states[namespace] = Waiting
	}
}

// OwnStatus says that this process writes the kind's status, so that changes
// to it alone do not wake serving readers.
func (t *Table[T]) OwnStatus() {
	defer t.lock()()
	t.ownStatus = true
}

// OnChange registers a listener. It runs under the store's lock, so it may only queue work.
func (t *Table[T]) OnChange(listener func(Change)) {
	defer t.lock()()
	t.listeners = append(t.listeners, listener)
}

// OnReplace is OnChange for a listener that needs the objects. Either may be nil.
func (t *Table[T]) OnReplace(observer func(key Key, previous, next *T)) {
	defer t.lock()()
	t.observers = append(t.observers, observer)
}

func (t *Table[T]) lock() (unlock func()) {
	t.store.mu.Lock()
	return t.store.mu.Unlock
}

// Peek returns an object, or nil, without recording the read.
func (t *Table[T]) Peek(key Key) *T {
	defer t.lock()()
	return t.objects[key]
}

// Keys lists the objects, in no order.
func (t *Table[T]) Keys() []Key {
	defer t.lock()()
	keys := make([]Key, 0, len(t.objects))
	for key := range t.objects {
		keys = append(keys, key)
	}
	return keys
}

// State is the worst state of the watched namespaces.
func (t *Table[T]) State() State {
	defer t.lock()()
	return t.stateOf("")
}

// Put adds or replaces an object, which nobody may change afterwards.
func (t *Table[T]) Put(object *T) {
	defer t.lock()()
	t.set(t.keyOf(object), object)
}

// Delete removes an object.
func (t *Table[T]) Delete(key Key) {
	defer t.lock()()
	t.set(key, nil)
}

// Replace makes objects the whole content of a namespace, or of all for "".
func (t *Table[T]) Replace(namespace string, objects []*T, state State) {
	defer t.lock()()
	listed := make(map[Key]bool, len(objects))
	for _, object := range objects {
		key := t.keyOf(object)
		listed[key] = true
		t.set(key, object)
	}
	for key := range t.objects {
		if !listed[key] && within(key, namespace) {
			t.set(key, nil)
		}
	}
	t.setState(namespace, state)
}

// Fail records why a namespace has not been listed. Objects that were listed stay in use.
func (t *Table[T]) Fail(namespace string, state State) {
	defer t.lock()()
	if t.states[namespace] != Synced {
		t.setState(namespace, state)
	}
}

func within(key Key, namespace string) bool { return namespace == "" || key.Namespace == namespace }

func (t *Table[T]) keyOf(object *T) Key {
	meta := t.kind.Object(object)
	return Key{Namespace: meta.GetNamespace(), Name: meta.GetName()}
}

func (t *Table[T]) set(key Key, next *T) {
	previous := t.objects[key]
	change := Change{Key: key}
	switch {
	case previous == nil && next == nil:
		return
	case next == nil:
		delete(t.objects, key)
	default:
		meta := t.kind.Object(next)
		if previous != nil {
			before := t.kind.Object(previous)
			if version := meta.GetResourceVersion(); version != "" && version == before.GetResourceVersion() {
				return
			}
			change.OnlyStatus = sameButForStatus(before, meta)
		}
		t.objects[key] = next
		if at := meta.GetDeletionTimestamp(); at != nil && time.Until(at.Time) > 0 {
			time.AfterFunc(time.Until(at.Time), func() { t.expire(key, next) })
		}
	}
	t.announce(change, previous, next)
}

func (t *Table[T]) expire(key Key, object *T) {
	defer t.lock()()
	if t.objects[key] == object {
		t.announce(Change{Key: key}, object, object)
	}
}

func (t *Table[T]) announce(change Change, previous, next *T) {
	quiet := change.OnlyStatus && t.ownStatus
	t.byName.byKey[change.Key].wake(quiet)
	for _, index := range t.indexes {
		index.move(change.Key, previous, next, quiet)
	}
	for _, listener := range t.listeners {
		listener(change)
	}
	for _, observer := range t.observers {
		observer(change.Key, previous, next)
	}
}

func sameButForStatus(a, b kind.Object) bool {
	return a.GetGeneration() > 0 && a.GetGeneration() == b.GetGeneration() && a.GetUID() == b.GetUID() &&
		a.GetDeletionTimestamp().Equal(b.GetDeletionTimestamp()) &&
		maps.Equal(a.GetLabels(), b.GetLabels()) && maps.Equal(a.GetAnnotations(), b.GetAnnotations())
}

func (t *Table[T]) setState(namespace string, state State) {
	if previous, ok := t.states[namespace]; ok && previous == state {
		return
	}
	t.states[namespace] = state
	t.byName.wakeAll()
	for _, index := range t.indexes {
		index.topics.wakeAll()
	}
	t.served.wake(false)
	for _, hook := range t.store.stateHooks {
		hook()
	}
}

// stateOf is a namespace's state, or the worst of all for "".
func (t *Table[T]) stateOf(namespace string) State {
	if len(t.states) == 0 {
		return Off
	}
	if state, ok := t.states[""]; ok {
		return state
	}
	if namespace != "" {
		return t.states[namespace] // One that is not watched counts as synced and empty.
	}
	worst := Synced
	for _, state := range t.states {
		worst = max(worst, state)
	}
	return worst
}

func (t *Table[T]) status() KindState {
	return KindState{Kind: t.kind.Info, State: t.stateOf(""), Required: t.required}
}

func (t *Table[T]) all() []kind.Object {
	objects := make([]kind.Object, 0, len(t.objects))
	for _, object := range t.objects {
		objects = append(objects, t.kind.Object(object))
	}
	return objects
}
