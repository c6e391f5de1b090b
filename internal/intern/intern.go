// Package intern keeps one value for each key, for as long as anything else refers to that value.
package intern

import (
	"runtime"
	"sync"
	"weak"
)

// Table is safe for concurrent use. Its zero value is ready.
type Table[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]weak.Pointer[V]
}

// Get returns the key's value, and calls build if there is none. The key must say all that build depends on,
// and nobody may change the value. A failure is not remembered.
func (t *Table[K, V]) Get(key K, build func() (*V, error)) (*V, error) {
	if value := t.find(key); value != nil {
		return value, nil
	}
	// No lock is held meanwhile, so that a slow build delays nobody else.
	built, err := build()
	if err != nil {
		return nil, err
	}
	return t.keep(key, built), nil
}

func (t *Table[K, V]) find(key K) *V {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.values[key].Value()
}

// keep returns another's value instead, if that was built first.
func (t *Table[K, V]) keep(key K, built *V) *V {
	t.mu.Lock()
	defer t.mu.Unlock()
	if first := t.values[key].Value(); first != nil {
		return first
	}
	if t.values == nil {
		t.values = map[K]weak.Pointer[V]{}
	}
	t.values[key] = weak.Make(built)
	runtime.AddCleanup(built, t.forget, key)
	return built
}

func (t *Table[K, V]) forget(key K) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.values[key].Value() == nil {
		delete(t.values, key)
	}
}
