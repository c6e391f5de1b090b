package message

import (
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"
)

// Class is what the proxy knows of a field's name. A name may be in several classes.
type Class uint16

const (
	// HopByHop fields describe one connection.
	HopByHop Class = 1 << iota
	// Framing fields say where a message ends.
	Framing
	// Identity fields are how the proxy tells a backend who is calling. No peer may send them.
	Identity
	// Forwarded fields are believed only from a trusted peer.
	Forwarded
	// Single fields may not be repeated, since a guard and a backend could each heed another value. The list is nginx's.
	Single
	// Accel fields are a backend's instructions to nginx.
	Accel
	// Misread names are taken for something else by CGI-style backends: X.User for X-User, and Proxy for the variable HTTP_PROXY.
	Misread
	// Underscore names are taken by those backends for the same name with hyphens.
	Underscore
	notToken
)

var namesByClass = map[Class][]string{
	HopByHop:           {"Connection", "Keep-Alive", "Proxy-Connection", "Te", "Trailer", "Upgrade"},
	HopByHop | Framing: {"Transfer-Encoding"},
	Framing:            {"Content-Length"},
	Identity: {
		"X-Consumer-Id", "X-Consumer-Username", "X-Consumer-Custom-Id", "X-Consumer-Groups", "X-Credential-Identifier",
		"X-Credential-Username", "X-Anonymous-Consumer", "X-Authenticated-Groups",
		"Ssl-Client-Verify", "Ssl-Client-Subject-Dn", "Ssl-Client-Issuer-Dn", "Ssl-Client-Cert",
	},
	Forwarded: {
		"Forwarded", "X-Real-Ip", "X-Scheme", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Port", "X-Forwarded-Proto",
		"X-Forwarded-Protocol", "X-Forwarded-Scheme", "X-Forwarded-Ssl", "X-Forwarded-Server", "X-Forwarded-Path", "X-Forwarded-Prefix",
		"X-Forwarded-Uri", "X-Forwarded-Method", "X-Forwarded-Client-Cert", "X-Original-Forwarded-For", "X-Original-Forwarded-Host",
	},
	Single:  {"Authorization", "Content-Range", "Expect", "If-Match", "If-Modified-Since", "If-None-Match", "If-Range", "If-Unmodified-Since"},
	Accel:   {"X-Pad", "X-Accel-Redirect", "X-Accel-Expires", "X-Accel-Limit-Rate", "X-Accel-Buffering", "X-Accel-Charset"},
	Misread: {"Proxy"},
}

// buckets is the number of bits in [Header.buckets].
const buckets = 64

// bucketOf is equal for names that are equal but for case, and differs for most others.
func bucketOf(name string) uint8 {
	if name == "" {
		return 0
	}
	const lowerCase = 0x20
	first, last := name[0]|lowerCase, name[len(name)-1]|lowerCase
	return (uint8(len(name))*7 + first*3 + last) % buckets
}

type knownName struct {
	name  string
	class Class
}

var knownNames = func() (byBucket [buckets][]knownName) {
	for class, names := range namesByClass {
		for _, name := range names {
			bucket := bucketOf(name)
			byBucket[bucket] = append(byBucket[bucket], knownName{name, class})
		}
	}
	return byBucket
}()

// byteClasses has the classes that a name is in for holding a byte.
var byteClasses = func() (classes [256]Class) {
	for c := range classes {
		isAlphanumeric := c < utf8.RuneSelf && (unicode.IsLetter(rune(c)) || unicode.IsDigit(rune(c)))
		switch {
		case isAlphanumeric || c == '-':
		case c == '_':
			classes[c] = Underscore
		case httpguts.IsTokenRune(rune(c)):
			classes[c] = Misread
		default:
			classes[c] = notToken
		}
	}
	return classes
}()

// ClassOf returns the classes of a name, in any case.
func ClassOf(name string) (class Class) {
	if name == "" {
		return notToken
	}
	for i := range len(name) {
		class |= byteClasses[name[i]]
	}
	for _, known := range knownNames[bucketOf(name)] {
		if sameName(known.name, name) {
			return known.class
		}
	}
	return class
}

// IsToken reports whether text can be a field's name or a method.
func IsToken(text string) bool {
	for i := range len(text) {
		if byteClasses[text[i]] == notToken {
			return false
		}
	}
	return text != ""
}

func sameName(a, b string) bool {
	return len(a) == len(b) && (a == b || equalFold(a, b))
}

// equalFold takes texts of one length. Unlike strings.EqualFold, it folds only ASCII.
func equalFold(a, b string) bool {
	for i := range len(a) {
		if lower(a[i]) != lower(b[i]) {
			return false
		}
	}
	return true
}

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

// isSign is true of the bytes that CGI-style backends all read as one.
func isSign(c byte) bool { return c == '-' || byteClasses[c]&(Underscore|Misread) != 0 }

// Hyphenated is the name that a CGI-style backend may take this one for.
func Hyphenated(name string) string {
	plain := []byte(name)
	for i, c := range plain {
		if isSign(c) {
			plain[i] = '-'
		}
	}
	return string(plain)
}

// alikeNames also takes an underscore or another sign for a hyphen.
func alikeNames(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range len(a) {
		bothJoin := isSign(a[i]) && isSign(b[i])
		if !bothJoin && lower(a[i]) != lower(b[i]) {
			return false
		}
	}
	return true
}
