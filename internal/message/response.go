package message

import (
	"errors"
	"io"
	"net/http"
)

// Response is a backend's response, or the proxy's own.
type Response struct {
	StatusCode int
	// Reason is the phrase that an HTTP/1 backend sent with ReasonStatus. It is passed on while the status stays that.
	Reason       string
	ReasonStatus int
	// ProtoMajor is zero for the proxy's own response.
	ProtoMajor int
	Header     *Header
	// ContentLength is -1 if it is unknown.
	ContentLength int64
	Body          io.ReadCloser
	// Trailer is nil if none can follow the body.
	Trailer *Trailer
}

// Trailer is the fields that follow a body. They are there once the body has been read to its end.
type Trailer struct {
	// Announced are the names that the head has promised.
	Announced []string
	Header
}

// Expected reports whether any fields have been announced, or have come. t may be nil.
func (t *Trailer) Expected() bool { return t != nil && (len(t.Announced) > 0 || t.Len() > 0) }

// Received returns the fields that have come. t may be nil.
func (t *Trailer) Received() *Header {
	if t == nil {
		return nil
	}
	return &t.Header
}

// Source is a connection that a body is read from, and that goes on to other requests afterwards.
type Source interface {
	io.Reader
	// Arrived reports whether some of the body is waiting.
	Arrived() bool
	// Release ends the use of the connection. whole is true if the body was read to its end.
	Release(whole bool)
}

// SourceBody reads a Source, and lets go of it once, at the body's end or when it is closed.
type SourceBody struct {
	source Source
	err    error
}

// Arrived reports whether some of the body is waiting, so that the response's head need not be sent ahead.
func (b *SourceBody) Arrived() bool { return b.source != nil && b.source.Arrived() }

func (b *SourceBody) Read(p []byte) (int, error) {
	if b.source == nil {
		return 0, b.err
	}
	n, err := b.source.Read(p)
	if err != nil {
		b.end(err)
	}
	return n, err
}

// Close does not read the rest of the body.
func (b *SourceBody) Close() error {
	if b.source != nil {
		b.end(http.ErrBodyReadAfterClose)
	}
	return nil
}

func (b *SourceBody) end(err error) {
	source := b.source
	b.source, b.err = nil, err
	source.Release(errors.Is(err, io.EOF))
}
