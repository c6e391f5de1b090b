package http1

import (
	"bytes"
	"io"
	"sync"
)

// bufferSize holds a usual head. It also bounds a chunk's first line, and a trailer.
const bufferSize = 4 << 10

var readers = sync.Pool{New: func() any { return &Reader{buffer: make([]byte, bufferSize)} }}

// Reader buffers a connection. A read that fails, as by a time-out, loses nothing and can be tried again.
type Reader struct {
	source io.Reader
	// The unread bytes are buffer[start:end].
	buffer     []byte
	start, end int
	// searched is how many of them are whole lines of a head that has yet to end, and lines counts those.
	searched, lines int
}

// NewReader returns a reader, which the caller releases.
func NewReader(source io.Reader) *Reader {
	r, _ := readers.Get().(*Reader)
	r.source = source
	return r
}

// Release drops what is unread.
func (r *Reader) Release() {
	if len(r.buffer) == bufferSize {
		*r = Reader{buffer: r.buffer}
		readers.Put(r)
	}
}

// Buffered returns the unread bytes, which are valid until the next read.
func (r *Reader) Buffered() []byte { return r.buffer[r.start:r.end] }

// Discard skips some of the unread bytes.
func (r *Reader) Discard(n int) { r.start += n }

// Lines counts the whole lines that NextHead has found of an unfinished head.
func (r *Reader) Lines() int { return r.lines }

// Fill reads once. The buffer grows if it is full, so the caller bounds what is buffered.
func (r *Reader) Fill() error {
	r.makeRoom()
	n, err := r.source.Read(r.buffer[r.end:])
	r.end += n
	if n > 0 {
		return nil // The source gives its error again.
	}
	return err
}

func (r *Reader) makeRoom() {
	unread := r.Buffered()
	switch {
	case len(unread) == len(r.buffer):
		r.buffer = make([]byte, 2*len(unread))
	case len(unread) < bufferSize && len(r.buffer) > bufferSize:
		r.buffer = make([]byte, bufferSize)
	case r.start == 0:
		return
	}
	r.start, r.end = 0, copy(r.buffer, unread)
}

// NextHead takes a head, with its empty line, from the buffer. It is nil if the end has not arrived, and valid until the next read.
func (r *Reader) NextHead() []byte {
	unread := r.Buffered()
	for {
		length := bytes.IndexByte(unread[r.searched:], '\n')
		if length < 0 {
			return nil
		}
		isEmpty := length == 0 || length == 1 && unread[r.searched] == '\r'
		r.searched += length + 1
		r.lines++
		if isEmpty {
			break
		}
	}
	head := unread[:r.searched]
	r.Discard(len(head))
	r.searched, r.lines = 0, 0
	if len(r.buffer) > bufferSize {
		// A request with a long head must not hold the large buffer while it is served.
		rest := r.Buffered()
		r.buffer = make([]byte, max(len(rest), bufferSize))
		r.start, r.end = 0, copy(r.buffer, rest)
	}
	return head
}

// Read passes over the buffer if that is empty and p is at least as large.
func (r *Reader) Read(p []byte) (int, error) {
	if r.start == r.end {
		if len(p) >= bufferSize {
			return r.source.Read(p)
		}
		if err := r.Fill(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.Buffered())
	r.Discard(n)
	return n, nil
}
