package message

import (
	"testing"
	"unsafe"
)

// arenaSize holds the heads of a usual request and of its response.
const arenaSize = 4 << 10

// Arena is the memory for the messages of one request, which is then used for another's. A nil Arena allocates.
type Arena struct {
	text []byte
	// These serve the first response.
	response Response
	header   Header
	body     SourceBody
	answered bool
}

// Keep returns a copy of the bytes, which is valid until Reset.
func (a *Arena) Keep(bytes []byte) string {
	if a == nil || len(a.text)+len(bytes) > arenaSize {
		return string(bytes)
	}
	if a.text == nil {
		a.text = make([]byte, 0, arenaSize)
	}
	start := len(a.text)
	a.text = append(a.text, bytes...)
	return unsafe.String(unsafe.SliceData(a.text[start:]), len(bytes))
}

// NewResponse returns a response with an empty header, whose body is read from the source.
func (a *Arena) NewResponse(source Source) *Response {
	if a == nil || a.answered {
		return &Response{Header: &Header{}, Body: &SourceBody{source: source}}
	}
	a.answered = true
	a.body.source = source
	a.response.Header = &a.header
	a.response.Body = &a.body
	return &a.response
}

// poisons is true in every test, so that text which is kept past its request shows at once, and not only under load.
var poisons = testing.Testing()

// Poison is what tests find in text that has outlived its request.
const Poison = '#'

// Reset ends the life of all that the arena has given out.
func (a *Arena) Reset() {
	if poisons {
		for i := range a.text {
			a.text[i] = Poison
		}
	}
	a.text = a.text[:0]
	a.header.Reset()
	a.response, a.body, a.answered = Response{}, SourceBody{}, false
}
