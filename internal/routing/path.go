package routing

import (
	"errors"
	"net/url"
	"strconv"
	"strings"
)

// Why a path is refused.
var (
	ErrMalformedPath    = errors.New("the path is malformed")
	ErrHiddenDotSegment = errors.New("the path hides a dot segment")
)

// CleanPath takes a path as the client sent it. It returns the path that
// routing and guards match, and the one that backends get, which keeps the
// client's escapes. The first is derived from the second, so they cannot disagree.
func CleanPath(sent string) (cleaned, raw string, err error) {
	if sent == "" || sent[0] != '/' {
		return "", "", ErrMalformedPath
	}
	plain := true
	for i := 1; i < len(sent); i++ {
		switch c := sent[i]; {
		case c <= ' ' || c == 0x7f || c == '#' || c == '?':
			return "", "", ErrMalformedPath
		case c == '%' || c == '\\':
			plain = false
		case sent[i-1] == '/' && (c == '/' || c == '.'):
			plain = false
		}
	}
	if plain {
		return sent, sent, nil
	}
	raw = resolveDots(sent)
	decoded, err := DecodePath(raw)
	if err != nil {
		return "", "", err
	}
	return mergeSlashes(decoded), raw, nil
}

// DecodePath refuses whatever some backend would still read as a dot segment:
// one behind an escape, beside a backslash, or with a ";parameter".
// It resolves the "./" of "/.%2F", which climbs nowhere, and is how some APIs take a file's relative path.
func DecodePath(raw string) (string, error) {
	decoded, err := url.PathUnescape(withoutIdleDots(raw))
	if err != nil || strings.IndexByte(decoded, 0) >= 0 {
		return "", ErrMalformedPath
	}
	for segment := range strings.FieldsFuncSeq(decoded, func(r rune) bool { return r == '/' || r == '\\' }) {
		if name, _, _ := strings.Cut(segment, ";"); name == "." || name == ".." {
			return "", ErrHiddenDotSegment
		}
	}
	return decoded, nil
}

func startsWithEscapedSlash(raw string) bool {
	return strings.HasPrefix(raw, "%2f") || strings.HasPrefix(raw, "%2F")
}

// startsWithIdleDot is for what follows a slash.
func startsWithIdleDot(raw string) bool {
	return strings.HasPrefix(raw, ".") && startsWithEscapedSlash(raw[1:])
}

// withoutIdleDots drops each dot that stands between a slash, escaped or not, and an escaped one.
func withoutIdleDots(raw string) string {
	if !strings.Contains(raw, ".%2") {
		return raw
	}
	kept := make([]byte, 0, len(raw))
	for i := range len(raw) {
		followsSlash := strings.HasSuffix(raw[:i], "/") || (i >= 3 && startsWithEscapedSlash(raw[i-3:]))
		if !followsSlash || !startsWithIdleDot(raw[i:]) {
			kept = append(kept, raw[i])
		}
	}
	return string(kept)
}

func resolveDots(path string) string {
	if !strings.Contains(path, "/.") {
		return path
	}
	segments := strings.Split(path[1:], "/")
	kept := make([]string, 0, len(segments))
	for i, segment := range segments {
		if segment != "." && segment != ".." {
			kept = append(kept, segment)
			continue
		}
		if segment == ".." && len(kept) > 0 {
			kept = kept[:len(kept)-1]
		}
		if i == len(segments)-1 {
			kept = append(kept, "")
		}
	}
	return "/" + strings.Join(kept, "/")
}

func mergeSlashes(path string) string {
	if !strings.Contains(path, "//") {
		return path
	}
	merged := make([]byte, 0, len(path))
	for i := range len(path) {
		if i == 0 || path[i] != '/' || path[i-1] != '/' {
			merged = append(merged, path[i])
		}
	}
	return string(merged)
}

// kongReserved are the bytes whose escapes Kong leaves as they are.
const kongReserved = "!*'();:@&=+$,/?%#[]"

// KongPath is a path in the form that Kong matches: slashes merged, and all but the reserved escapes decoded.
func KongPath(raw string) string {
	cleaned := make([]byte, 0, len(raw))
	for i := 0; i < len(raw); i++ {
		c, escaped := escapeAt(raw[i:])
		switch {
		case !escaped:
			cleaned = append(cleaned, raw[i])
			continue
		case strings.IndexByte(kongReserved, c) >= 0:
			cleaned = append(cleaned, strings.ToUpper(raw[i:i+3])...)
		default:
			cleaned = append(cleaned, c)
		}
		i += 2
	}
	return mergeSlashes(string(cleaned))
}

// escapeAt decodes the escape that text starts with, if it does.
func escapeAt(text string) (c byte, ok bool) {
	if len(text) < 3 || text[0] != '%' {
		return 0, false
	}
	value, err := strconv.ParseUint(text[1:3], 16, 8)
	return byte(value), err == nil
}

// rawOffset finds where a byte of the cleaned path starts in the raw one.
func (v *Values) rawOffset(cleaned int) int {
	raw, at := v.RawPath, 0
	for ; cleaned > 0 && at < len(raw); cleaned-- {
		c, escaped := escapeAt(raw[at:])
		switch {
		case v.slashWidth(raw[at:]) > 0:
			for v.slashWidth(raw[at:]) > 0 {
				at += v.slashWidth(raw[at:])
				if !v.KeepsEscapes && startsWithIdleDot(raw[at:]) {
					at++
				}
			}
		case escaped && (!v.KeepsEscapes || strings.IndexByte(kongReserved, c) < 0):
			at += 3
		default:
			at++
		}
	}
	return min(at, len(raw))
}

// slashWidth is the length of what raw starts with, if that counts as a slash.
func (v *Values) slashWidth(raw string) int {
	switch {
	case strings.HasPrefix(raw, "/"):
		return 1
	case !v.KeepsEscapes && startsWithEscapedSlash(raw):
		return 3
	default:
		return 0
	}
}

// SplitHost takes a Host header or an SNI. It returns the name as [Request.Host]
// wants it, and the port, which may be empty.
func SplitHost(authority string) (host, port string) {
	host = authority
	if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') {
		host, port = host[:colon], host[colon+1:]
	}
	return lowerASCII(strings.TrimSuffix(host, ".")), port
}

// EscapeURL escapes the bytes that cannot stand in a URL, and leaves escapes as they are.
func EscapeURL(text string) string {
	return escapeWhere(text, func(i int) bool {
		c := text[i]
		if c == '%' {
			return i+2 >= len(text) || !isHex(text[i+1]) || !isHex(text[i+2])
		}
		return c <= ' ' || c >= 0x7f || strings.IndexByte("\"<>\\^`{|}", c) >= 0
	})
}

func isHex(c byte) bool { return '0' <= c && c <= '9' || 'a' <= LowerByte(c) && LowerByte(c) <= 'f' }

func escapeWhere(text string, unsafe func(i int) bool) string {
	const digits = "0123456789ABCDEF"
	var escaped []byte
	for i := range len(text) {
		switch c := text[i]; {
		case unsafe(i):
			if escaped == nil {
				escaped = append(make([]byte, 0, len(text)+8), text[:i]...)
			}
			escaped = append(escaped, '%', digits[c>>4], digits[c&0xf])
		case escaped != nil:
			escaped = append(escaped, c)
		}
	}
	if escaped == nil {
		return text
	}
	return string(escaped)
}
