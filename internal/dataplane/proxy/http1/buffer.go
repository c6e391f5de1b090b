package http1

import "sync"

// BufferPool lends buffers of one size, for what is to be written.
type BufferPool struct {
	Size int
	pool sync.Pool
}

// The pools are by what their buffers usually hold.
var (
	SmallBuffers  = &BufferPool{Size: 4 << 10}
	MediumBuffers = &BufferPool{Size: 32 << 10}
	LargeBuffers  = &BufferPool{Size: 128 << 10}
)

// Buffer is lent by a BufferPool.
type Buffer struct {
	// Bytes starts empty, and may be appended to past the pool's size.
	Bytes []byte
	from  *BufferPool
}

// Get returns a buffer, which the caller releases.
func (p *BufferPool) Get() *Buffer {
	if b, ok := p.pool.Get().(*Buffer); ok {
		return b
	}
	return &Buffer{Bytes: make([]byte, 0, p.Size), from: p}
}

// Release leaves a buffer that has grown to the garbage collector.
func (b *Buffer) Release() {
	if cap(b.Bytes) == b.from.Size {
		b.Bytes = b.Bytes[:0]
		b.from.pool.Put(b)
	}
}
