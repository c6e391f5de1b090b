package store

import (
	"maps"
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/kind"
)

// Objects holds the objects of one kind. Reconcilers put and delete; readers do the rest.
// [Table] is its typed face. It is not generic itself, since the compiler would copy it for every kind.
type Objects struct {
	store   *Store
	kind    kind.View
	objects map[Key]kind.Object
	// states has an entry for each watched namespace, or one for "".
	states   map[string]State
	required bool
	// ownStatus is true if this process writes the kind's status.
	ownStatus bool

	byName    topics[Key]
	indexes   map[any]*index
	served    Topic
	listeners []func(Change)
	observers []func(key Key, previous, next kind.Object)
	deleting  []func(kind.Object)
	// demand is nil unless objects are fetched only when read.
	demand *demand
}

// Change is a put or delete of one object.
type Change struct {
	Key Key
	// OnlyStatus is true if the generation, labels, annotations and deletion time are as before.
	OnlyStatus bool
}

// ObjectsOf returns the view's objects, which are Off until [Objects.Expect] is called.
func (s *Store) ObjectsOf(view kind.View) *Objects {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tables[view] == nil {
		s.tables[view] = &Objects{store: s, kind: view, objects: map[Key]kind.Object{}, states: map[string]State{}, indexes: map[any]*index{}}
	}
	return s.tables[view]
}

// Expect says that the namespaces, or all for "", are going to be listed.
func (t *Objects) Expect(namespaces []string, required bool) {
	defer t.lock()()
	t.required = t.required || required
	for _, namespace := range namespaces {
		t.states[namespace] = Waiting
	}
}

// OwnStatus says that this process writes the kind's status, so that changes
// to it alone do not wake serving readers.
func (t *Objects) OwnStatus() {
	defer t.lock()()
	t.ownStatus = true
}

// OnChange registers a listener. It runs under the store's lock, so it may only queue work.
func (t *Objects) OnChange(listener func(Change)) {
	defer t.lock()()
	t.listeners = append(t.listeners, listener)
}

// OnReplace is OnChange for a listener that needs the objects. Either may be nil.
func (t *Objects) OnReplace(observer func(key Key, previous, next kind.Object)) {
	defer t.lock()()
	t.observers = append(t.observers, observer)
}

// OnDeleting registers a listener for each version of an object that is being deleted,
// even one that is replaced before it can be stored. It runs under the store's lock.
func (t *Objects) OnDeleting(listener func(kind.Object)) {
	defer t.lock()()
	t.deleting = append(t.deleting, listener)
}

// ReportDeleting calls the OnDeleting listeners.
func (t *Objects) ReportDeleting(object kind.Object) {
	defer t.lock()()
	for _, listener := range t.deleting {
		listener(object)
	}
}

func (t *Objects) lock() (unlock func()) {
	t.store.mu.Lock()
	return t.store.mu.Unlock
}

// Peek returns an object, or nil, without recording the read.
func (t *Objects) Peek(key Key) kind.Object {
	defer t.lock()()
	return t.objects[key]
}

// Keys lists the objects, in no order. It includes those that have not been fetched.
func (t *Objects) Keys() []Key {
	defer t.lock()()
	if t.demand != nil {
		return slices.Collect(maps.Keys(t.demand.versions))
	}
	return slices.Collect(maps.Keys(t.objects))
}

// State is the worst state of the watched namespaces.
func (t *Objects) State() State {
	defer t.lock()()
	return t.stateOf("")
}

// Put adds or replaces an object, which nobody may change afterwards.
func (t *Objects) Put(object kind.Object) {
	defer t.lock()()
	t.set(KeyOf(object), object)
}

// Delete removes an object.
func (t *Objects) Delete(key Key) {
	defer t.lock()()
	if t.demand != nil {
		t.setVersion(key, "")
	}
	t.set(key, nil)
}

// ReportIfMissed tells the OnReplace listeners of an object that was deleted before it could be stored.
func (t *Objects) ReportIfMissed(deleted kind.Object) {
	defer t.lock()()
	if key := KeyOf(deleted); t.objects[key] == nil {
		for _, observer := range t.observers {
			observer(key, deleted, nil)
		}
	}
}

// SetState records how far a namespace, or all for "", has been listed.
func (t *Objects) SetState(namespace string, state State) {
	defer t.lock()()
	t.setState(namespace, state)
}

// Fail records why a namespace has not been listed. Objects that were listed stay in use.
func (t *Objects) Fail(namespace string, state State) {
	defer t.lock()()
	if t.states[namespace] != Synced {
		t.setState(namespace, state)
	}
}

// KeyOf names an object within its kind.
func KeyOf(object kind.Object) Key {
	return Key{Namespace: object.GetNamespace(), Name: object.GetName()}
}

func (t *Objects) set(key Key, next kind.Object) {
	previous := t.objects[key]
	change := Change{Key: key}
	switch {
	case previous == nil && next == nil:
		return
	case next == nil:
		delete(t.objects, key)
	default:
		if previous != nil {
			if version := next.GetResourceVersion(); version != "" && version == previous.GetResourceVersion() {
				return
			}
			change.OnlyStatus = sameButForStatus(previous, next)
		}
		t.objects[key] = next
		if at := next.GetDeletionTimestamp(); at != nil && time.Until(at.Time) > 0 {
			time.AfterFunc(time.Until(at.Time), func() { t.expire(key, next) })
		}
	}
	t.announce(change, previous, next)
}

func (t *Objects) expire(key Key, object kind.Object) {
	defer t.lock()()
	if t.objects[key] == object {
		t.announce(Change{Key: key}, object, object)
	}
}

func (t *Objects) announce(change Change, previous, next kind.Object) {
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

func (t *Objects) setState(namespace string, state State) {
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
func (t *Objects) stateOf(namespace string) State {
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

func (t *Objects) status() KindState {
	return KindState{Kind: t.kind.Info, State: t.stateOf(""), Required: t.required}
}
