package steps

import (
	"bytes"
	"encoding/json"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
)

// fields are named values that steps read and edit: headers, a query or a body.
type fields interface {
	values(name string) []string
	remove(name string)
	rename(from, to string)
	// add gives the name a further value.
	add(name string, v Value)
}

// Value is text, with the type that it has in a JSON body.
type Value struct {
	Text, JSONType string
	// listed puts the value in a JSON list even if it is the name's first.
	listed bool
}

type headerFields http.Header

func (h headerFields) values(name string) []string { return http.Header(h).Values(name) }
func (h headerFields) remove(name string)          { exchange.DropHeader(http.Header(h), name) }
func (h headerFields) add(name string, v Value) {
	http.Header(h).Add(name, exchange.HeaderText(v.Text))
}

func (h headerFields) rename(from, to string) {
	values := h.values(from)
	h.remove(from)
	h.remove(to)
	h[http.CanonicalHeaderKey(to)] = values
}

// formFields is a query or a form. Pairs that are not edited keep their order and escapes.
// It stays one text, so that a form of a million pairs costs no more than its size.
type formFields struct{ text string }

func parseForm(text string) *formFields { return &formFields{text} }

// pairs yields each name with its value, as written.
func (f *formFields) pairs() iter.Seq[string] {
	return strings.FieldsFuncSeq(f.text, func(r rune) bool { return r == '&' })
}

// edit puts what change returns in place of each pair. An empty result removes the pair.
func (f *formFields) edit(change func(pair string) string) {
	var edited strings.Builder
	edited.Grow(len(f.text))
	for pair := range f.pairs() {
		pair = change(pair)
		if pair != "" && edited.Len() > 0 {
			edited.WriteByte('&')
		}
		edited.WriteString(pair)
	}
	f.text = edited.String()
}

func (f *formFields) String() string { return f.text }
func (f *formFields) encode() []byte { return []byte(f.String()) }

func unescape(text string) string {
	if decoded, err := url.QueryUnescape(text); err == nil {
		return decoded
	}
	return text
}

func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// maxFormValues bounds the values of one name that are listed. It is more than a query has room for.
const maxFormValues = 1 << 16

func (f *formFields) values(name string) (values []string) {
	for pair := range f.pairs() {
		if key, text, _ := strings.Cut(pair, "="); unescape(key) == name {
			values = append(values, unescape(text))
		}
		if len(values) == maxFormValues {
			break
		}
	}
	return values
}

func (f *formFields) remove(name string) {
	f.edit(func(pair string) string {
		if key, _, _ := strings.Cut(pair, "="); unescape(key) == name {
			return ""
		}
		return pair
	})
}

func (f *formFields) rename(from, to string) {
	f.remove(to)
	f.edit(func(pair string) string {
		if key, _, _ := strings.Cut(pair, "="); unescape(key) == from {
			return escape(to) + pair[len(key):]
		}
		return pair
	})
}

func (f *formFields) add(name string, v Value) {
	pair := escape(name) + "=" + escape(v.Text)
	if f.text == "" || strings.HasSuffix(f.text, "&") {
		f.text += pair
	} else {
		f.text += "&" + pair
	}
}

// jsonFields are the top-level keys of an object. Values that are not edited keep their text.
type jsonFields map[string]json.RawMessage

// jsonKeyCost is the memory that a top-level key takes while its object is edited, beyond its text.
const jsonKeyCost = 160

// parseJSON returns nil for anything but an object. It fails with [exchange.ErrNoRoom].
func parseJSON(x *exchange.Exchange, body []byte) (object jsonFields, err error) {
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

func marshal(document any) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(document) // Only strings and parsed JSON get here.
	return bytes.TrimSpace(text.Bytes())
}

func (j jsonFields) encode() []byte     { return marshal(j) }
func (j jsonFields) remove(name string) { delete(j, name) }

func (j jsonFields) values(name string) []string {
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

func (j jsonFields) rename(from, to string) {
	j[to] = j[from]
	delete(j, from)
}

func (j jsonFields) add(name string, v Value) {
	added := json.RawMessage(v.Text)
	if v.JSONType == "" || v.JSONType == "string" {
		added = marshal(v.Text)
	}
	if v.listed {
		// Kong drops a number or a boolean that it appends to.
		var list []json.RawMessage
		if existing := j[name]; json.Unmarshal(existing, &list) != nil && len(existing) > 0 && (existing[0] == '"' || existing[0] == '{') {
			list = []json.RawMessage{existing}
		}
		added = marshal(append(list, added))
	}
	j[name] = added
}

// headerValues takes an underscore in the name for a hyphen if it finds nothing otherwise, as Kong does.
func headerValues(header http.Header, name string) []string {
	if values := header.Values(name); len(values) > 0 {
		return values
	}
	return header.Values(strings.ReplaceAll(name, "_", "-"))
}

// sentValues is headerValues for a step that must see what the client sent, where the proxy has since written its own.
func sentValues(x *exchange.Exchange, name string) []string {
	switch canonical := http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-")); {
	case canonical == "Host":
		return []string{x.Authority}
	case canonical == "Content-Length" && x.Framed && x.Out.Length >= 0:
		return []string{strconv.FormatInt(x.Out.Length, 10)}
	case len(x.Claimed[canonical]) > 0:
		return x.Claimed[canonical]
	default:
		return headerValues(x.Header, name)
	}
}
