// Package keyed has a map for values that hold their own keys. A Go map would keep a
// second copy of each, and a key of four strings is larger than many a value.
package keyed

import (
	"hash/maphash"
	"iter"
)

// Value knows its key, which never changes while it is in a Map.
type Value[K comparable] interface{ Key() K }

// Map finds values by their keys. Its zero value is empty, and a zero V stands for "absent".
type Map[K comparable, V Value[K]] struct {
	byHash map[uint32]V
	// crowded holds the few values whose hash was taken.
	crowded map[K]V
}

var seed = maphash.MakeSeed()

func hashOf[K comparable](key K) uint32 { return uint32(maphash.Comparable(seed, key)) }

// Get returns the value with that key.
func (m *Map[K, V]) Get(key K) V {
	if value, ok := m.byHash[hashOf(key)]; ok && value.Key() == key {
		return value
	}
	return m.crowded[key]
}

// Put adds a value, in place of any with its key.
func (m *Map[K, V]) Put(value V) {
	if m.byHash == nil {
		m.byHash, m.crowded = map[uint32]V{}, map[K]V{}
	}
	key := value.Key()
	hash := hashOf(key)
	if other, taken := m.byHash[hash]; taken && other.Key() != key {
		m.crowded[key] = value
		return
	}
	m.byHash[hash] = value
	delete(m.crowded, key)
}

// Delete removes the value with that key.
func (m *Map[K, V]) Delete(key K) {
	hash := hashOf(key)
	if value, ok := m.byHash[hash]; ok && value.Key() == key {
		delete(m.byHash, hash)
	}
	delete(m.crowded, key)
}

// Values yields them in no order.
func (m *Map[K, V]) Values() iter.Seq[V] {
	return func(yield func(V) bool) {
		for _, value := range m.byHash {
			if !yield(value) {
				return
			}
		}
		for _, value := range m.crowded {
			if !yield(value) {
				return
			}
		}
	}
}
