// Package payload reads and edits the named values of a message: headers, queries, forms and JSON.
package payload

import (
	"bytes"
	"encoding/json"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// Fields are named values that steps read and edit: headers, a query or a body.
type Fields interface {
	Values(name string) []string
	Remove(name string)
	Rename(from, to string)
	// Add gives the name a further value.
	Add(name string, v filterspec.FieldValue)
}

// HeaderFields are a header's.
type HeaderFields struct{ Header *message.Header }

func (h HeaderFields) Values(name string) []string { return h.Header.Values(name) }
func (h HeaderFields) Remove(name string)          { h.Header.DelAlike(name) }

func (h HeaderFields) Add(name string, v filterspec.FieldValue) {
	h.Header.Add(name, routing.HeaderText(v.Text))
}

func (h HeaderFields) Rename(from, to string) {
	values := h.Values(from)
	h.Remove(from)
	h.Remove(to)
	h.Header.SetValues(to, values)
}

// FormFields is a query or a form. Pairs that are not edited keep their order and escapes.
// It stays one text, so that a form of a million pairs costs no more than its size.
type FormFields struct{ Text string }

func ParseForm(text string) *FormFields { return &FormFields{text} }

// Pairs yields each name with its value, as written.
func (f *FormFields) Pairs() iter.Seq[string] {
	return strings.FieldsFuncSeq(f.Text, func(r rune) bool { return r == '&' })
}

// Edit puts what change returns in place of each pair. An empty result removes the pair.
func (f *FormFields) Edit(change func(pair string) string) {
	var edited strings.Builder
	edited.Grow(len(f.Text))
	for pair := range f.Pairs() {
		pair = change(pair)
		if pair != "" && edited.Len() > 0 {
			edited.WriteByte('&')
		}
		edited.WriteString(pair)
	}
	f.Text = edited.String()
}

func (f *FormFields) String() string { return f.Text }
func (f *FormFields) Encode() []byte { return []byte(f.String()) }

func Unescape(text string) string {
	if decoded, err := url.QueryUnescape(text); err == nil {
		return decoded
	}
	return text
}

func Escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// maxFormValues bounds the values of one name that are listed. It is more than a query has room for.
const maxFormValues = 1 << 16

func (f *FormFields) Values(name string) (values []string) {
	for pair := range f.Pairs() {
		if key, text, _ := strings.Cut(pair, "="); Unescape(key) == name {
			values = append(values, Unescape(text))
		}
		if len(values) == maxFormValues {
			break
		}
	}
	return values
}

func (f *FormFields) Remove(name string) {
	f.Edit(func(pair string) string {
		if key, _, _ := strings.Cut(pair, "="); Unescape(key) == name {
			return ""
		}
		return pair
	})
}

func (f *FormFields) Rename(from, to string) {
	f.Remove(to)
	f.Edit(func(pair string) string {
		if key, _, _ := strings.Cut(pair, "="); Unescape(key) == from {
			return Escape(to) + pair[len(key):]
		}
		return pair
	})
}

func (f *FormFields) Add(name string, v filterspec.FieldValue) {
	pair := Escape(name) + "=" + Escape(v.Text)
	if f.Text == "" || strings.HasSuffix(f.Text, "&") {
		f.Text += pair
	} else {
		f.Text += "&" + pair
	}
}

// JSONFields are the top-level keys of an object. Values that are not edited keep their text.
type JSONFields map[string]json.RawMessage

// jsonKeyCost is the memory that a top-level key takes while its object is edited, beyond its text.
const jsonKeyCost = 160

// ParseJSON returns nil for anything but an object. It fails with [exchange.ErrNoRoom].
func ParseJSON(x *exchange.Exchange, body []byte) (object JSONFields, err error) {
	body = bytes.TrimPrefix(body, []byte("\xef\xbb\xbf"))
	if !x.Reserve(jsonKeyCost * countKeys(body)) {
		return nil, exchange.ErrNoRoom
	}
	if json.Unmarshal(body, &object) != nil {
		return nil, nil
	}
	return object, nil
}

// countKeys counts the top-level keys of an object, without keeping any.
func countKeys(body []byte) int {
	keys := 0
	decoder := json.NewDecoder(bytes.NewReader(body))
	if first, _ := decoder.Token(); first != json.Delim('{') {
		return 0
	}
	for decoder.More() {
		if _, err := decoder.Token(); err != nil || decoder.Decode(&skipped{}) != nil {
			break
		}
		keys++
	}
	return keys
}

// skipped is a JSON value that is not wanted.
type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }

func Marshal(document any) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(document) // Only strings and parsed JSON get here.
	return bytes.TrimSpace(text.Bytes())
}

func (j JSONFields) Encode() []byte     { return Marshal(j) }
func (j JSONFields) Remove(name string) { delete(j, name) }

func (j JSONFields) Values(name string) []string {
	raw, ok := j[name]
	if !ok {
		return nil
	}
	var text string
	if json.Unmarshal(raw, &text) != nil {
		text = string(raw)
	}
	return []string{text}
}

func (j JSONFields) Rename(from, to string) {
	j[to] = j[from]
	delete(j, from)
}

func (j JSONFields) Add(name string, v filterspec.FieldValue) {
	added := json.RawMessage(v.Text)
	if v.JSONType == "" || v.JSONType == "string" {
		added = Marshal(v.Text)
	}
	if v.InList {
		// Kong drops a number or a boolean that it appends to.
		var list []json.RawMessage
		if existing := j[name]; json.Unmarshal(existing, &list) != nil && len(existing) > 0 && (existing[0] == '"' || existing[0] == '{') {
			list = []json.RawMessage{existing}
		}
		added = Marshal(append(list, added))
	}
	j[name] = added
}

// HeaderValues takes an underscore in the name for a hyphen if it finds nothing otherwise, as Kong does.
func HeaderValues(header *message.Header, name string) []string {
	if values := header.Values(name); len(values) > 0 {
		return values
	}
	return header.Values(strings.ReplaceAll(name, "_", "-"))
}

// SentValues is headerValues for a step that must see what the client sent, where the proxy has since written its own.
func SentValues(x *exchange.Exchange, name string) []string {
	switch canonical := http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-")); {
	case canonical == "Host":
		return []string{x.Authority}
	case canonical == "Content-Length" && x.Framed && x.Out.Length >= 0:
		return []string{strconv.FormatInt(x.Out.Length, 10)}
	case x.Claimed.Has(canonical):
		return x.Claimed.Values(canonical)
	default:
		return HeaderValues(x.Header, name)
	}
}
