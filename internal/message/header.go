// Package message is the proxy's form of HTTP's headers and responses, for every version of the protocol.
//
// The text of a message lies in an [Arena], which is used again for a later request.
// Whatever outlives its request must be copied, with [Header.Clone] or strings.Clone.
package message

import (
	"iter"
	"slices"
	"strings"
)

// Field is one line of a header, with its name as it was written.
type Field struct {
	Name, Value string
	class       Class
	bucket      uint8
}

// In reports whether the field's name is in any of the classes.
func (f *Field) In(classes Class) bool { return f.class&classes != 0 }

// Is reports whether the field has that name, in any case.
func (f *Field) Is(name string) bool { return sameName(f.Name, name) }

// Header is an ordered list of valid fields. Names are found in any case. A nil Header is empty, and can be read and deleted from.
type Header struct {
	fields []Field
	// classes and buckets sum up the fields, so that most searches for an absent one read none.
	classes Class
	buckets uint64
}

// NewHeader takes names and values in turn.
func NewHeader(pairs ...string) *Header {
	h := &Header{}
	for pair := range slices.Chunk(pairs, 2) {
		h.Add(pair[0], pair[1])
	}
	return h
}

// Fields returns the fields in order. The caller does not change them.
func (h *Header) Fields() []Field {
	if h == nil {
		return nil
	}
	return h.fields
}

// Len is the number of fields.
func (h *Header) Len() int { return len(h.Fields()) }

// Size is the number of bytes that HTTP/1 writes for the fields.
func (h *Header) Size() (size int) {
	for _, f := range h.Fields() {
		size += len(f.Name) + len(f.Value) + len(": \r\n")
	}
	return size
}

// index finds the first field of that name at or after from, or is -1.
func (h *Header) index(name string, from int) int {
	bucket := bucketOf(name)
	if h == nil || h.buckets&(1<<bucket) == 0 {
		return -1
	}
	for i := from; i < len(h.fields); i++ {
		if h.fields[i].bucket == bucket && h.fields[i].Is(name) {
			return i
		}
	}
	return -1
}

// Has reports whether there is a field of that name.
func (h *Header) Has(name string) bool { return h.index(name, 0) >= 0 }

// HasClass reports whether a field is in any of the classes.
func (h *Header) HasClass(classes Class) bool { return h != nil && h.classes&classes != 0 }

// Get returns the first value, or "".
func (h *Header) Get(name string) string {
	if i := h.index(name, 0); i >= 0 {
		return h.fields[i].Value
	}
	return ""
}

// Each yields the values of a name.
func (h *Header) Each(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := h.index(name, 0); i >= 0; i = h.index(name, i+1) {
			if !yield(h.fields[i].Value) {
				return
			}
		}
	}
}

// Values returns a new list of a name's values, or nil.
func (h *Header) Values(name string) (values []string) {
	for value := range h.Each(name) {
		values = append(values, value)
	}
	return values
}

// Count is the number of fields of that name.
func (h *Header) Count(name string) (count int) {
	for range h.Each(name) {
		count++
	}
	return count
}

// Joined returns a name's values as one list, with commas.
func (h *Header) Joined(name string) string {
	if h.Count(name) < 2 {
		return h.Get(name)
	}
	return strings.Join(h.Values(name), ", ")
}

// HasToken reports whether a comma-separated list has the entry, in any case.
func (h *Header) HasToken(name, token string) bool {
	for value := range h.Each(name) {
		for entry := range strings.SplitSeq(value, ",") {
			if sameName(TrimSpace(entry), token) {
				return true
			}
		}
	}
	return false
}

// TryAdd appends a field, and reports false instead if its name or value is not valid.
func (h *Header) TryAdd(name, value string) bool {
	class := ClassOf(name)
	if class&notToken != 0 || !IsValue(value) {
		return false
	}
	h.AddField(Field{Name: name, Value: value, class: class, bucket: bucketOf(name)})
	return true
}

// AddField appends a field of another header.
func (h *Header) AddField(f Field) {
	h.fields = append(h.fields, f)
	h.classes |= f.class
	h.buckets |= 1 << f.bucket
}

// Add appends a field. No text can end its line: control characters become spaces, and a name that is not valid is dropped.
func (h *Header) Add(name, value string) {
	if !h.TryAdd(name, value) {
		h.TryAdd(name, withoutControls(value))
	}
}

// Set gives a name one value, in the place of its first field.
func (h *Header) Set(name, value string) {
	i := h.index(name, 0)
	if i < 0 {
		h.Add(name, value)
		return
	}
	if !IsValue(value) {
		value = withoutControls(value)
	}
	h.fields[i].Name = name
	h.fields[i].Value = value
	if h.index(name, i+1) >= 0 {
		later := slices.DeleteFunc(h.fields[i+1:], func(f Field) bool { return f.Is(name) })
		h.fields = h.fields[:i+1+len(later)]
	}
}

// SetValues replaces a name's fields. Without values, it removes them.
func (h *Header) SetValues(name string, values []string) {
	h.Del(name)
	for _, value := range values {
		h.Add(name, value)
	}
}

// SetOrDelete is Set, or Del if the value is empty.
func (h *Header) SetOrDelete(name, value string) {
	if value == "" {
		h.Del(name)
	} else {
		h.Set(name, value)
	}
}

// Override gives each name of the other header that one's values.
func (h *Header) Override(other *Header) {
	h.DeleteFunc(func(f *Field) bool { return other.Has(f.Name) })
	for _, f := range other.Fields() {
		h.AddField(f)
	}
}

// Del removes the fields of that name.
func (h *Header) Del(name string) {
	if h.Has(name) {
		h.DeleteFunc(func(f *Field) bool { return f.Is(name) })
	}
}

// DelAlike also removes the spellings with underscores that CGI-style backends take for the name.
func (h *Header) DelAlike(name string) {
	h.DeleteFunc(func(f *Field) bool { return alikeNames(f.Name, name) })
}

// DelClass removes the fields that are in any of the classes.
func (h *Header) DelClass(classes Class) {
	if h.HasClass(classes) {
		h.DeleteFunc(func(f *Field) bool { return f.In(classes) })
	}
}

// DeleteFunc removes the unwanted fields. unwanted does not read the header itself.
func (h *Header) DeleteFunc(unwanted func(*Field) bool) {
	if h == nil {
		return
	}
	h.classes, h.buckets = 0, 0
	kept := 0
	for i := range h.fields {
		f := &h.fields[i]
		if unwanted(f) {
			continue
		}
		h.classes |= f.class
		h.buckets |= 1 << f.bucket
		if kept != i {
			h.fields[kept] = *f
		}
		kept++
	}
	clear(h.fields[kept:])
	h.fields = h.fields[:kept]
}

// DelHopByHop removes the fields that describe one connection, with those that Connection names, unless they are in keep.
func (h *Header) DelHopByHop(keep ...string) {
	if !h.HasClass(HopByHop) {
		return
	}
	const usual = "keep-alive"
	list := h.Joined("Connection")
	if list == "" || sameName(list, usual) {
		h.DelClass(HopByHop)
		return
	}
	// A set keeps the time short, however long the list and the header are.
	named := map[string]bool{}
	for name := range strings.SplitSeq(strings.ToLower(list), ",") {
		named[TrimSpace(name)] = true
	}
	h.DeleteFunc(func(f *Field) bool {
		return f.In(HopByHop) || named[strings.ToLower(f.Name)] && !slices.ContainsFunc(keep, f.Is)
	})
}

// maxKeptFields keeps one long header from holding its memory for ever.
const maxKeptFields = 64

// Reset empties the header for another use.
func (h *Header) Reset() {
	fields := h.fields
	*h = Header{}
	if cap(fields) <= maxKeptFields {
		clear(fields)
		h.fields = fields[:0]
	}
}

// Clone returns a copy that shares no memory with the header, and so may outlive its request. That of nil is nil.
func (h *Header) Clone() *Header {
	if h == nil {
		return nil
	}
	clone := &Header{fields: make([]Field, 0, len(h.fields))}
	h.eachCopy(clone.AddField)
	return clone
}

// eachCopy visits copies of the fields, whose text takes one allocation.
func (h *Header) eachCopy(visit func(Field)) {
	var copies strings.Builder
	copies.Grow(h.Size())
	for _, f := range h.Fields() {
		start := copies.Len()
		copies.WriteString(f.Name)
		copies.WriteString(f.Value)
		both := copies.String()[start:]
		f.Name, f.Value = both[:len(f.Name)], both[len(f.Name):]
		visit(f)
	}
}
