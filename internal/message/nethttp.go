package message

import (
	"net/http"
	"slices"
)

// AddMap appends the fields of net/http's header.
func (h *Header) AddMap(from http.Header) {
	for name, values := range from {
		for _, value := range values {
			h.Add(name, value)
		}
	}
}

// FromMap converts net/http's header.
func FromMap(from http.Header) *Header {
	h := &Header{fields: make([]Field, 0, len(from))}
	h.AddMap(from)
	return h
}

// CopyToMap adds the fields to net/http's header. It copies their text, since HTTP/2 keeps what it has sent for later messages.
func (h *Header) CopyToMap(to http.Header) {
	values := make([]string, 0, h.Len())
	h.eachCopy(func(f Field) {
		name := http.CanonicalHeaderKey(f.Name)
		if earlier := to[name]; earlier != nil {
			to[name] = append(earlier, f.Value)
			return
		}
		values = append(values, f.Value)
		to[name] = slices.Clip(values[len(values)-1:])
	})
}

// Map returns a copy of the fields as net/http's header.
func (h *Header) Map() http.Header {
	converted := make(http.Header, h.Len())
	h.CopyToMap(converted)
	return converted
}
