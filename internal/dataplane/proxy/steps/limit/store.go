// Package limit counts callers' requests, in bounded memory.
package limit

import (
	"hash/maphash"
	"sync"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/budget"
)

// Capacity is how many callers one store of counters remembers. The namespace with the most forgets its least recently seen.
const Capacity = shards * (8 << 10)

const shards = 16

// Key stands for any strings in a fixed size. Its seeds are secret, so callers cannot make two collide.
type Key [2]uint64

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

// KeyOf returns the Key of a comparable value, such as a struct of strings.
func KeyOf[T comparable](value T) Key {
	return Key{maphash.Comparable(seeds[0], value), maphash.Comparable(seeds[1], value)}
}

// store is a bounded map whose zero value is ready.
type store[V any] struct {
	shards [shards]struct {
		mu      sync.Mutex
		entries *budget.Cache[Key, *V]
	}
}

// lock returns the key's value, which starts as zero, and the lock that the caller must release.
func (s *store[V]) lock(namespace string, key Key) (*V, *sync.Mutex) {
	shard := &s.shards[key[0]%shards]
	shard.mu.Lock()
	if shard.entries == nil {
		shard.entries = budget.NewCache[Key, *V](Capacity / shards)
	}
	value, ok := shard.entries.Get(key)
	if !ok {
		value = new(V)
		shard.entries.Add(namespace, key, value)
	}
	return value, &shard.mu
}
