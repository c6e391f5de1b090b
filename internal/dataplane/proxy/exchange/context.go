package exchange

import (
	"context"
	"io"
	"sync"
)

// ConnContext is the context of all requests of an HTTP/1 connection. Unlike others, it can be watched at no cost.
type ConnContext struct {
	context.Context
	cancel context.CancelFunc
	// leaveParent frees what the parent holds for it.
	leaveParent func() bool

	mu sync.Mutex
	// watching is nil unless a [Watch] has it.
	watching io.Closer
}

// NewConnContext returns a context, which the caller must cancel.
func NewConnContext(parent context.Context) *ConnContext {
	c := &ConnContext{}
	c.Context, c.cancel = context.WithCancel(context.Background())
	c.leaveParent = context.AfterFunc(parent, c.end)
	return c
}

// Cancel ends the context. It may be called again.
func (c *ConnContext) Cancel() {
	c.leaveParent()
	c.end()
}

func (c *ConnContext) end() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cancel()
	if closer := c.watching; closer != nil {
		c.watching = nil
		// Closing waits for a read that is under way, which may be the caller's.
		go func() { _ = closer.Close() }()
	}
}

// take fails if the context has ended, or has a watch.
func (c *ConnContext) take(closer io.Closer) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.watching != nil || c.Err() != nil {
		return false
	}
	c.watching = closer
	return true
}

// Watch closes something when a context ends.
type Watch struct {
	conn *ConnContext
	stop func() bool
}

// CloseWhenDone is context.AfterFunc for a closer. The caller stops the watch, once.
func CloseWhenDone(ctx context.Context, closer io.Closer) Watch {
	if conn, ok := ctx.(*ConnContext); ok && conn.take(closer) {
		return Watch{conn: conn}
	}
	return Watch{stop: context.AfterFunc(ctx, func() { _ = closer.Close() })}
}

// Stop reports false if it comes too late.
func (w Watch) Stop() bool {
	if w.conn == nil {
		return w.stop()
	}
	w.conn.mu.Lock()
	defer w.conn.mu.Unlock()
	inTime := w.conn.watching != nil
	w.conn.watching = nil
	return inTime
}
