package upstream

import (
	"strings"
	"sync"
	"time"
)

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

func (all *idleConns) reapInterval() time.Duration { return all.limits.IdleTimeout / 8 }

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
	kept, removed := p.keep(c)
	if removed {
		// The pool was empty because its connections were all in use.
		c.pool = p.all.find(p.key)
		kept, _ = c.pool.keep(c)
	}
	if !kept {
		c.close()
	}
}

func (p *idlePool) keep(c *conn) (kept, removed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.removed || len(p.conns) >= p.all.limits.IdlePerAddress {
		return false, p.removed
	}
	p.conns = append(p.conns, c)
	return true, false
}

// closeOlder closes the connections that have been idle that long, and reports whether any are left.
func (p *idlePool) closeOlder(than time.Duration) (anyLeft bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.conns) > 0 && time.Since(p.conns[0].idleSince) >= than {
		p.conns[0].close()
		p.conns[0] = nil
		p.conns = p.conns[1:]
	}
	if len(p.conns) == 0 {
		p.removed = true
		p.all.pools.Delete(p.key)
	}
	return !p.removed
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
		if pool.closeOlder(limit) {
			anyLeft = true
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
