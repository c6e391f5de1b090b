package store

import (
	"errors"

	"github.com/signalbox-dev/signalbox/pkg/kind"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

// demand keeps only the objects that somebody has read. Of the rest it knows
// just that they exist.
type demand struct {
	versions map[Key]string
	failures map[Key]error
	fetch    func(Key)
}

// FetchOnDemand makes the table hold only objects that have a reader. fetch
// runs under the store's lock, so it may only queue a call to [Objects.Fetched].
// The table is then fed with PutVersion and Delete.
func (t *Objects) FetchOnDemand(fetch func(Key)) {
	defer t.lock()()
	t.demand = &demand{versions: map[Key]string{}, failures: map[Key]error{}, fetch: fetch}
	t.byName.unread = func(key Key) {
		delete(t.objects, key)
		delete(t.demand.failures, key)
	}
}

// PutVersion records an object's resource version.
func (t *Objects) PutVersion(key Key, version string) {
	defer t.lock()()
	t.setVersion(key, version)
}

// Version returns what PutVersion last recorded for an object.
func (t *Objects) Version(key Key) string {
	defer t.lock()()
	return t.demand.versions[key]
}

// Known counts the objects that have a version.
func (t *Objects) Known() int {
	defer t.lock()()
	return len(t.demand.versions)
}

func (t *Objects) setVersion(key Key, version string) {
	switch version {
	case t.demand.versions[key]:
	case "":
		delete(t.demand.versions, key)
		delete(t.demand.failures, key)
		t.set(key, nil)
		t.byName.byKey[key].wake(false)
	default:
		t.demand.versions[key] = version
		if t.byName.byKey[key] != nil {
			t.demand.fetch(key)
		}
	}
}

// Fetched delivers an object or why it could not be had, and reports whether
// it is still wanted. A copy fetched earlier outlives any error but read.ErrNotFound.
func (t *Objects) Fetched(key Key, object kind.Object, err error) (wanted bool) {
	defer t.lock()()
	topic := t.byName.byKey[key]
	if _, exists := t.demand.versions[key]; !exists || topic == nil {
		return false
	}
	switch {
	case err == nil:
		delete(t.demand.failures, key)
		t.set(key, object)
	case errors.Is(err, read.ErrPending):
	case errors.Is(err, read.ErrNotFound):
		t.demand.failures[key] = err
		t.set(key, nil)
		topic.wake(false)
	case t.objects[key] == nil && (t.demand.failures[key] == nil || errors.Is(t.demand.failures[key], read.ErrNotFound)):
		t.demand.failures[key] = err
		topic.wake(false)
	}
	return true
}

// demand explains why an object that exists is not at hand, and asks for it.
func (r *reader) demand(key Key) error {
	switch err := r.table.demand.failures[key]; {
	case err == nil:
		r.table.demand.fetch(key)
		r.context.lack(Reads{Pending: true})
		return read.ErrPending
	case errors.Is(err, read.ErrNotFound):
		return read.ErrNotFound
	default:
		return r.unavailable("%v", err)
	}
}
