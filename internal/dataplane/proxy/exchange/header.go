package exchange

import (
	"net/http"
	"net/textproto"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

// First returns a header's first value. The name is in canonical form.
func First(header http.Header, name string) string {
	if values := header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// DropHeader removes a header, and the spellings with underscores that CGI-style backends take for it.
func DropHeader(header http.Header, name string) {
	for key := range header {
		if len(key) == len(name) && strings.EqualFold(strings.ReplaceAll(key, "_", "-"), strings.ReplaceAll(name, "_", "-")) {
			delete(header, key)
		}
	}
}

// SetOrDelete sets a header, or removes it if the value is empty.
func SetOrDelete(header http.Header, name, value string) {
	if value == "" {
		header.Del(name)
	} else {
		header.Set(name, value)
	}
}

// IsMisread is true of the names that CGI-style backends take for something else: X.User for X-User,
// and Proxy for the variable HTTP_PROXY. nginx, and so Kong, passes on none of them.
func IsMisread(name string) bool {
	for i := range len(name) {
		if c := name[i]; c != '-' && c != '_' && (c < '0' || c > '9') && (c|0x20 < 'a' || c|0x20 > 'z') {
			return true
		}
	}
	return name == "Proxy"
}

// DropNamedByConnection removes the headers that their sender says describe one connection. keep has names in canonical form.
func DropNamedByConnection(header http.Header, keep ...string) {
	for _, line := range header["Connection"] {
		for name := range strings.SplitSeq(line, ",") {
			name = textproto.TrimString(name)
			if name == "keep-alive" {
				continue
			}
			name = http.CanonicalHeaderKey(name)
			if !slices.Contains(keep, name) {
				delete(header, name)
			}
		}
	}
}

// CopyEndToEnd copies all but the headers that describe one connection.
func CopyEndToEnd(to, from http.Header) {
	DropNamedByConnection(from)
	for name, values := range from {
		if !routing.IsHopByHop(name) {
			to[name] = values
		}
	}
}
