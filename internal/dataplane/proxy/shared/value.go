// Package shared holds what outlives a request and an update: values that routes share, and background tasks.
package shared

import (
	"context"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// Registry keeps one value for each key, for as long as a route that is served holds it.
// Only the Model's goroutine holds, releases and sweeps, and none of that waits for a build or a Close.
type Registry struct {
	tasks *Tasks
	held  map[any]*entry
	// released may be held again before the commit ends, and then lose nothing.
	released []*entry

	mu   sync.Mutex
	open map[*entry]io.Closer
}

type entry struct {
	registry *Registry
	key      any
	holders  int
	// value is the *Value that the entry is part of.
	value interface{ Return() }
}

// NewRegistry starts no goroutine.
func NewRegistry(tasks *Tasks) *Registry {
	return &Registry{tasks: tasks, held: map[any]*entry{}, open: map[*entry]io.Closer{}}
}

// Value is built when it is first needed. If it is an io.Closer, it is closed when no route holds it and no request has borrowed it.
type Value[V any] struct {
	entry
	build func(context.Context) (V, error)
	built atomic.Pointer[V]

	mu sync.Mutex
	// users are the borrowers, and one for all holders.
	users int
	open  bool
}

// typedKey keeps apart equal keys for different types of value.
type typedKey[K comparable, V any] struct{ key K }

// Hold returns the value of the key, which must say all that build depends on. The context that build gets ends with the proxy.
func Hold[K comparable, V any](r *Registry, key K, build func(context.Context) (V, error)) *Value[V] {
	e := r.held[typedKey[K, V]{key}]
	if e == nil {
		v := &Value[V]{build: build, users: 1}
		v.entry = entry{registry: r, key: typedKey[K, V]{key}, value: v}
		e, r.held[v.key] = &v.entry, &v.entry
	}
	e.holders++
	v, _ := e.value.(*Value[V])
	return v
}

// Release follows Hold.
func (v *Value[V]) Release() {
	v.holders--
	v.registry.released = append(v.registry.released, &v.entry)
}

// Warm has a value that is new built in the background, so that no request has to.
func (v *Value[V]) Warm() {
	if v.holders == 1 && v.built.Load() == nil {
		v.registry.tasks.StartWhenOpen(func(context.Context) { _, _ = v.Get() }) // The first request tries again.
	}
}

// Get is for a value that still works once it has been closed. A build that fails is tried again by the next caller.
func (v *Value[V]) Get() (V, error) {
	if built := v.built.Load(); built != nil {
		return *built, nil
	}
	value, err := v.Borrow()
	if err == nil {
		v.Return()
	}
	return value, err
}

// Borrow keeps the value open until Return. A request that comes after the last holder has gone gets a new one.
func (v *Value[V]) Borrow() (V, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !v.open {
		r := v.registry
		value, err := v.build(r.tasks.Context())
		if err != nil {
			return value, err
		}
		if closer, ok := any(value).(io.Closer); ok {
			r.mu.Lock()
			r.open[&v.entry] = closer
			r.mu.Unlock()
		}
		v.built.Store(&value)
		v.open = true
	}
	v.users++
	return *v.built.Load(), nil
}

// Return follows a successful Borrow.
func (v *Value[V]) Return() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.users--
	if v.users == 0 {
		v.open = false
		v.close()
	}
}

func (e *entry) close() {
	r := e.registry
	r.mu.Lock()
	closer := r.open[e]
	delete(r.open, e)
	r.mu.Unlock()
	if closer != nil {
		_ = closer.Close() // Nobody is left to tell.
	}
}

// Sweep ends a commit. It lets go of the values that have lost their last holder.
func (r *Registry) Sweep() {
	var unused []*entry
	for _, e := range r.released {
		if e.holders == 0 && r.held[e.key] == e {
			delete(r.held, e.key)
			unused = append(unused, e)
		}
	}
	r.released = nil
	if len(unused) > 0 {
		r.tasks.StartWhenOpen(func(context.Context) {
			for _, e := range unused {
				e.value.Return()
			}
		})
	}
}

// Close closes what is still open. Any goroutine may call it, once the tasks have ended.
func (r *Registry) Close() {
	r.mu.Lock()
	entries := slices.Collect(maps.Keys(r.open))
	r.mu.Unlock()
	for _, e := range entries {
		e.close()
	}
}
