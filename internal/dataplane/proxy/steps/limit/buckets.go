package limit

import (
	"sync"
	"time"
)

// Buckets are token buckets. Each is kept as the time at which it will be full again.
type Buckets struct{ full store[time.Time] }

// Take reports whether a bucket that gains a token each interval, and holds one more than burst, had one.
func (b *Buckets) Take(namespace string, key Key, now time.Time, interval time.Duration, burst int) bool {
	full, lock := b.full.lock(namespace, key)
	defer lock.Unlock()
	if full.Before(now) {
		*full = now
	}
	if float64(full.Sub(now)) > float64(interval)*float64(burst) {
		return false
	}
	*full = full.Add(interval)
	return true
}

// Slots count what is in flight, and remember nothing else.
type Slots struct {
	mu    sync.Mutex
	taken map[Key]int
}

// Take reports whether fewer than limit were taken. If so, the caller must Return the slot.
func (s *Slots) Take(key Key, limit int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.taken[key] >= limit {
		return false
	}
	if s.taken == nil {
		s.taken = map[Key]int{}
	}
	s.taken[key]++
	return true
}

// Return follows a successful Take.
func (s *Slots) Return(key Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken[key]--
	if s.taken[key] == 0 {
		delete(s.taken, key)
	}
}
