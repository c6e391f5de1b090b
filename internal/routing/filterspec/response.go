package filterspec

import (
	"strconv"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

// BackendHeaders edits a backend's response, before anything else sees it.
type BackendHeaders struct {
	Hide []string
	// Redirects change Location and Refresh. In each list the first that matches counts.
	Redirects, CookieDomains, CookiePaths []Substitution
	CookieFlags                           []CookieFlags
}

// Substitution replaces text that starts with From, or all of a text that matches Pattern.
type Substitution struct {
	From    routing.Template
	Pattern *routing.Expression
	To      routing.Template
}

// CookieFlags adds attributes to the cookies of a name or pattern, and removes others.
type CookieFlags struct {
	Name        string
	Pattern     *routing.Expression
	Add, Remove []string
}

// EditHeaders applies rules to any response, in order.
type EditHeaders struct{ Rules []HeaderRule }

// HeaderRule replaces a header, or with Append adds to it. Replacing by nothing removes it, and then a final * in Name stands for any text.
type HeaderRule struct {
	HeaderTemplate
	// The rule applies to these statuses and media types. Empty means all.
	Statuses []int
	Types    []string
}

// Expires sets Expires and Cache-Control on a successful response.
type Expires struct {
	// Value is nginx's: a time, epoch, max or off.
	Value routing.Template
	// Modified counts from Last-Modified.
	Modified bool
}

// Charset names a character set in the Content-Type of text that names none.
type Charset struct{ Name string }

// ReplaceText replaces text in a response's body, ignoring case.
type ReplaceText struct {
	Pairs []TextPair
	// Types are media types, or "*".
	Types []string
	// Once replaces each text only where it first stands.
	Once             bool
	KeepLastModified bool
}

// TextPair is one replacement.
type TextPair struct{ From, To routing.Template }

// Compress encodes responses for the clients that accept it. Brotli comes first.
type Compress struct {
	Gzip, Brotli *Encoding
	// Vary says so to caches.
	Vary bool
	// NotFor matches the User-Agent of clients that get no gzip.
	NotFor *routing.Expression
}

// Encoding is when and how hard to compress.
type Encoding struct {
	Level     int
	MinLength int64
	// Types are media types, or "*".
	Types []string
}

// LimitRate slows a response's body down, after its first bytes.
type LimitRate struct{ BytesPerSecond, After int64 }

// ParseNginxTime reads a time such as 90, 30s or 1d12h.
func ParseNginxTime(text string) (total time.Duration, ok bool) {
	const day = 24 * time.Hour
	units := map[string]time.Duration{"": time.Second, "ms": time.Millisecond, "s": time.Second, "m": time.Minute, "h": time.Hour, "d": day, "w": 7 * day, "M": 30 * day, "y": 365 * day}
	for rest := text; rest != ""; rest = strings.TrimLeft(rest, " ") {
		digits := strings.TrimLeft(rest, "0123456789")
		number, err := strconv.ParseInt(rest[:len(rest)-len(digits)], 10, 32)
		rest = strings.TrimLeft(digits, "smhdwMy")
		unit := units[digits[:len(digits)-len(rest)]]
		if err != nil || unit == 0 || time.Duration(number) > (100*units["y"]-total)/unit {
			return 0, false
		}
		total += time.Duration(number) * unit
	}
	return total, text != ""
}

// FilterName implements [Filter].
func (*BackendHeaders) FilterName() string { return "backend-headers" }

// FilterName implements [Filter].
func (*EditHeaders) FilterName() string { return "response-headers" }

// FilterName implements [Filter].
func (*Expires) FilterName() string { return "expires" }

// FilterName implements [Filter].
func (*Charset) FilterName() string { return "charset" }

// FilterName implements [Filter].
func (*ReplaceText) FilterName() string { return "replace-text" }

// FilterName implements [Filter].
func (*Compress) FilterName() string { return "compress" }

// FilterName implements [Filter].
func (*LimitRate) FilterName() string { return "limit-rate" }
