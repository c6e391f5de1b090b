package upstream

import (
	"slices"
	"strings"
	"sync"
	"time"
)

// surplusFor is how long connections beyond the limit are kept. Closing them at once would have
// each burst of a busy backend make them anew, until no local port is left.
const surplusFor = time.Second

// idleConns are the unused connections. Each endpoint's have a lock of their own.
type idleConns struct {
	limits Limits
	// pools holds an *idlePool for each poolKey.
	pools sync.Map

	// mu guards the reaper, which runs while there are pools.
	mu     sync.Mutex
	reaper *time.Timer
	closed bool
}

type poolKey struct{ address, tls string }

// idlePool is one endpoint's unused connections, oldest first.
type idlePool struct {
	all *idleConns
	key poolKey

	mu    sync.Mutex
	conns []*conn
	// removed is true once the pool is no longer listed.
	removed bool
}

func (all *idleConns) of(peer Peer) *idlePool {
	key := poolKey{address: peer.Address}
	if peer.TLS != nil {
		key.tls = peer.TLS.key
	}
	return all.find(key)
}

func (all *idleConns) find(key poolKey) *idlePool {
	stored, found := all.pools.Load(key)
	if !found {
		return all.add(poolKey{address: strings.Clone(key.address), tls: key.tls})
	}
	pool, _ := stored.(*idlePool)
	return pool
}

func (all *idleConns) add(key poolKey) *idlePool {
	all.mu.Lock()
	defer all.mu.Unlock()
	pool := &idlePool{all: all, key: key}
	if all.closed {
		pool.removed = true
		return pool
	}
	stored, _ := all.pools.LoadOrStore(key, pool)
	pool, _ = stored.(*idlePool)
	if all.reaper == nil {
		all.reaper = time.AfterFunc(all.reapInterval(), all.reap)
	}
	return pool
}

func (all *idleConns) reapInterval() time.Duration { return min(all.limits.IdleTimeout/8, surplusFor) }

// take returns the newest connection, or nil.
func (p *idlePool) take() *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.conns) - 1
	if last < 0 {
		return nil
	}
	c := p.conns[last]
	p.conns[last] = nil
	p.conns = p.conns[:last]
	return c
}

func (p *idlePool) put(c *conn) {
	c.idleSince = time.Now()
	if p.keep(c) {
		return
	}
	// The pool was found empty because its connections were all in use.
	c.pool = p.all.find(p.key)
	if !c.pool.keep(c) {
		c.close()
	}
}

// keep fails if the pool has been removed.
func (p *idlePool) keep(c *conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.removed {
		p.conns = append(p.conns, c)
	}
	return !p.removed
}

// takeOld removes the connections that have been idle that long, or are surplus, and reports whether any are left.
func (p *idlePool) takeOld(limit time.Duration) (old []*conn, anyLeft bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, c := range p.conns {
		idle := time.Since(c.idleSince)
		isSurplus := len(p.conns)-i > p.all.limits.IdlePerAddress && idle >= surplusFor
		if idle < limit && !isSurplus {
			break
		}
		old = append(old, c)
	}
	p.conns = slices.Delete(p.conns, 0, len(old))
	if len(p.conns) == 0 {
		p.removed = true
		p.all.pools.Delete(p.key)
	}
	return old, !p.removed
}

func (all *idleConns) reap() {
	all.mu.Lock()
	defer all.mu.Unlock()
	limit := all.limits.IdleTimeout
	if all.closed {
		limit = 0
	}
	anyLeft := false
	for _, stored := range all.pools.Range {
		pool, _ := stored.(*idlePool)
		old, hasMore := pool.takeOld(limit)
		anyLeft = anyLeft || hasMore
		for _, c := range old {
			c.close()
		}
	}
	if all.reaper != nil {
		all.reaper.Stop()
		all.reaper = nil
	}
	if anyLeft {
		all.reaper = time.AfterFunc(all.reapInterval(), all.reap)
	}
}

func (all *idleConns) close() {
	all.mu.Lock()
	all.closed = true
	all.mu.Unlock()
	all.reap()
}
