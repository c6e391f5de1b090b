package routetable

import (
	"sync"
)

// syncMap is a typed sync.Map: a hash trie whose reads take no lock and whose
// writes copy nothing. The zero V stands for "absent".
type syncMap[K, V comparable] struct{ entries sync.Map }

func (m *syncMap[K, V]) get(key K) V {
	stored, _ := m.entries.Load(key)
	value, _ := stored.(V)
	return value
}

func (m *syncMap[K, V]) set(key K, value V) {
	var absent V
	if value == absent {
		m.entries.Delete(key)
		return
	}
	m.entries.Store(key, value)
}

func (m *syncMap[K, V]) values(yield func(V) bool) {
	m.entries.Range(func(_, stored any) bool {
		value, _ := stored.(V)
		return yield(value)
	})
}
