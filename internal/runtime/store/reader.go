package store

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

// reader reports its reads to the tracker that its context is running.
type reader struct {
	table   *Objects
	context *ReadContext
}

func (r *reader) get(namespace, name string) (kind.Object, error) {
	t, key := r.table, Key{Namespace: namespace, Name: name}
	t.store.mu.Lock()
	defer t.store.mu.Unlock()
	r.context.record(t.byName.open(key))
	if object := t.objects[key]; object != nil {
		if r.hides(object) {
			return nil, read.ErrNotFound
		}
		return object, nil
	}
	if t.demand != nil {
		if _, exists := t.demand.versions[key]; exists {
			return nil, r.demand(key)
		}
	}
	if err := r.stateError(namespace); err != nil {
		return nil, err
	}
	return nil, read.ErrNotFound
}

func sameKeyForAll(kind.Object) []string { return []string{""} }

func (r *reader) find(definition any, keysOf func(kind.Object) []string, namespace, key string) ([]kind.Object, error) {
	t, at := r.table, indexKey{namespace, key}
	t.store.mu.Lock()
	defer t.store.mu.Unlock()
	if t.demand != nil {
		return nil, r.unavailable("only referenced objects of kind %s are fetched, so they cannot be listed", t.kind)
	}
	index := t.indexFor(definition, keysOf)
	r.context.record(index.topics.open(at))
	if err := r.stateError(namespace); err != nil {
		return nil, err
	}
	keys := slices.SortedFunc(maps.Keys(index.members[at]), func(a, b Key) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	found := make([]kind.Object, 0, len(keys))
	for _, key := range keys {
		if object := t.objects[key]; !r.hides(object) {
			found = append(found, object)
		}
	}
	return found, nil
}

func (r *reader) served() bool {
	defer r.table.lock()()
	r.context.record(&r.table.served)
	state := r.table.stateOf("")
	r.context.lack(Reads{Pending: state == Waiting})
	return state != Absent
}

func (r *reader) hides(object kind.Object) bool {
	at := object.GetDeletionTimestamp()
	if !r.context.Serving || at == nil || time.Now().Before(at.Time) {
		return false
	}
	inUse := func(finalizer string) bool { return slices.Contains(r.table.store.InUseFinalizers, finalizer) }
	return !slices.ContainsFunc(object.GetFinalizers(), inUse)
}

func (r *reader) stateError(namespace string) error {
	switch r.table.stateOf(namespace) {
	case Waiting:
		r.context.lack(Reads{Pending: true})
		return read.ErrPending
	case Off:
		return r.unavailable("no running suite watches kind %s", r.table.kind)
	case Forbidden:
		return r.unavailable("the controller's role does not allow listing kind %s", r.table.kind)
	case Failing:
		return r.unavailable("the API server fails to list kind %s", r.table.kind)
	default:
		return nil
	}
}

func (r *reader) unavailable(format string, args ...any) error {
	r.context.lack(Reads{Unavailable: true})
	return fmt.Errorf("%w: %s", read.ErrUnavailable, fmt.Sprintf(format, args...))
}
