package store

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/read"
)

// Reader returns a reader whose reads are charged to the tracker that the scope is running.
func (t *Table[T]) Reader(scope *Scope) read.Reader[T] { return &reader[T]{t, scope} }

type reader[T any] struct {
	table *Table[T]
	scope *Scope
}

func (r *reader[T]) Get(namespace, name string) (*T, error) {
	t, key := r.table, Key{Namespace: namespace, Name: name}
	t.store.mu.Lock()
	defer t.store.mu.Unlock()
	r.scope.charge(t.byName.open(key))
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

func (r *reader[T]) List(namespace string) ([]*T, error) {
	return r.Find(r.table.everyone, namespace, "")
}

func (r *reader[T]) Find(definition *read.Index[T], namespace, key string) ([]*T, error) {
	t, at := r.table, indexKey{namespace, key}
	t.store.mu.Lock()
	defer t.store.mu.Unlock()
	if t.demand != nil {
		return nil, r.unavailable("only referenced objects of kind %s are fetched, so they cannot be listed", t.kind)
	}
	index := t.indexFor(definition)
	r.scope.charge(index.topics.open(at))
	if err := r.stateError(namespace); err != nil {
		return nil, err
	}
	keys := slices.SortedFunc(maps.Keys(index.members[at]), func(a, b Key) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	found := make([]*T, 0, len(keys))
	for _, key := range keys {
		if object := t.objects[key]; !r.hides(object) {
			found = append(found, object)
		}
	}
	return found, nil
}

func (r *reader[T]) Served() bool {
	defer r.table.lock()()
	r.scope.charge(&r.table.served)
	state := r.table.stateOf("")
	r.scope.lack(Reads{Pending: state == Waiting})
	return state != Absent
}

func (r *reader[T]) hides(object *T) bool {
	at := r.table.kind.Object(object).GetDeletionTimestamp()
	return r.scope.Serving && at != nil && !time.Now().Before(at.Time)
}

func (r *reader[T]) stateError(namespace string) error {
	switch r.table.stateOf(namespace) {
	case Waiting:
		r.scope.lack(Reads{Pending: true})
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

func (r *reader[T]) unavailable(format string, args ...any) error {
	r.scope.lack(Reads{Unavailable: true})
	return fmt.Errorf("%w: %s", read.ErrUnavailable, fmt.Sprintf(format, args...))
}
