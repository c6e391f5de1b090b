package budget

import (
	"container/list"
	"sync"
)

// Cache is a bounded table that namespaces share. When it is full, the namespace that holds
// the most forgets its least recently used entry, so that none can push out a smaller one's.
// It is safe for concurrent use.
type Cache[K comparable, V any] struct {
	capacity int

	mu      sync.Mutex
	size    int
	entries map[K]*cacheEntry[K, V]
	holders map[string]*holder
}

type cacheEntry[K comparable, V any] struct {
	key    K
	value  V
	size   int
	holder *holder
	place  *list.Element
}

// holder is one namespace's entries, the most recently used first.
type holder struct {
	namespace string
	size      int
	entries   list.List
}

// NewCache takes the sum of the sizes that the entries may have.
func NewCache[K comparable, V any](capacity int) *Cache[K, V] {
	return &Cache[K, V]{capacity: capacity, entries: map[K]*cacheEntry[K, V]{}, holders: map[string]*holder{}}
}

// Get counts as a use of the entry.
func (c *Cache[K, V]) Get(key K) (value V, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.get(key)
}

// Add stores an entry of size one, in place of any with that key. It reports whether there was one.
func (c *Cache[K, V]) Add(namespace string, key K, value V) (replaced bool) {
	return c.AddSized(namespace, key, value, 1)
}

// AddSized is Add for entries that differ in size.
func (c *Cache[K, V]) AddSized(namespace string, key K, value V, size int) (replaced bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	previous, replaced := c.entries[key]
	if replaced {
		c.remove(previous)
	}
	c.insert(namespace, key, value, size)
	return replaced
}

func (c *Cache[K, V]) get(key K) (value V, found bool) {
	entry, found := c.entries[key]
	if !found {
		return value, false
	}
	entry.holder.entries.MoveToFront(entry.place)
	return entry.value, true
}

func (c *Cache[K, V]) insert(namespace string, key K, value V, size int) {
	for c.size+size > c.capacity && len(c.entries) > 0 {
		oldest, _ := c.largestHolder(namespace).entries.Back().Value.(*cacheEntry[K, V])
		c.remove(oldest)
	}
	h := c.holders[namespace]
	if h == nil {
		h = &holder{namespace: namespace}
		c.holders[namespace] = h
	}
	entry := &cacheEntry[K, V]{key: key, value: value, size: size, holder: h}
	entry.place = h.entries.PushFront(entry)
	c.entries[key] = entry
	h.size += size
	c.size += size
}

// largestHolder looks first at the namespace that is adding, which under a flood is the one.
func (c *Cache[K, V]) largestHolder(adding string) *holder {
	largest := c.holders[adding]
	if largest != nil && largest.size*2 >= c.size {
		return largest
	}
	for _, h := range c.holders {
		if largest == nil || h.size > largest.size {
			largest = h
		}
	}
	return largest
}

func (c *Cache[K, V]) remove(entry *cacheEntry[K, V]) {
	h := entry.holder
	h.entries.Remove(entry.place)
	if h.entries.Len() == 0 {
		delete(c.holders, h.namespace)
	}
	delete(c.entries, entry.key)
	h.size -= entry.size
	c.size -= entry.size
}

// Size is the sum of the entries' sizes.
func (c *Cache[K, V]) Size() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.size
}
