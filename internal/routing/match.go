package routing

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/message"
)

// PathType says how a path is compared.
type PathType uint8

const (
	// PathPrefix compares whole segments and ignores a final slash.
	PathPrefix PathType = iota
	// PathStringPrefix compares bytes: /a matches /ab.
	PathStringPrefix
	// PathRegex is built by [RegexPath].
	PathRegex
	// PathExact is the whole path.
	PathExact
)

func (t PathType) String() string {
	return [...]string{"Prefix", "StringPrefix", "Regex", "Exact"}[t]
}

// PathMatch is a condition on the cleaned path. The zero value matches every path.
type PathMatch struct {
	Type PathType
	// Value is decoded, like the path that it is compared with.
	Value  string
	Regexp *Expression
	// IgnoreCase is true for an expression that does.
	IgnoreCase bool
	// Every path that an expression matches begins with start and holds literal. Both are lower-case.
	start, Literal string
	// shared keeps the compiled form available to other routes with this expression.
	shared *PathMatch
}

// Matches reports whether the cleaned path satisfies the condition.
func (p *PathMatch) Matches(path string) bool { return p.matches(&Request{Path: path}) }

func (p *PathMatch) matches(r *Request) bool {
	switch path := r.Path; p.Type {
	case PathExact:
		return path == p.Value
	case PathStringPrefix:
		return strings.HasPrefix(path, p.Value)
	case PathRegex:
		if r.Failed {
			return false
		}
		matches, err := p.Regexp.Matches(path, r.Backtracker)
		r.Failed = err != nil
		return matches
	default:
		rest, ok := strings.CutPrefix(path, strings.TrimRight(p.Value, "/"))
		return ok && (rest == "" || rest[0] == '/')
	}
}

// Stem is lower-case text that every matching path starts with, ignoring case.
func (p *PathMatch) Stem() string {
	switch p.Type {
	case PathRegex:
		return p.start
	case PathPrefix:
		return lowerASCII(strings.TrimRight(p.Value, "/"))
	default:
		return lowerASCII(p.Value)
	}
}

// ValueMatch is a condition on a header or a query parameter. One of Values,
// or else Regexp, must match.
type ValueMatch struct {
	// Name is in canonical form for a header.
	Name       string
	Values     []string
	IgnoreCase bool
	Regexp     *regexp.Regexp
}

// Matches reports whether value satisfies the condition.
func (v *ValueMatch) Matches(value string) bool {
	for _, want := range v.Values {
		if value == want || v.IgnoreCase && strings.EqualFold(value, want) {
			return true
		}
	}
	return v.Regexp != nil && v.Regexp.MatchString(value)
}

func (v *ValueMatch) matchesAny(header *message.Header) bool {
	for value := range header.Each(v.Name) {
		if v.Matches(value) {
			return true
		}
	}
	return false
}

func (v *ValueMatch) String() string {
	text := fmt.Sprintf("%s=%q", v.Name, v.Values)
	if v.Regexp != nil {
		text += fmt.Sprintf("~%q", v.Regexp)
	}
	if v.IgnoreCase {
		text += "i"
	}
	return text
}

// Match is what a request must satisfy, beside the host.
type Match struct {
	Path    PathMatch
	Methods []string
	Headers []ValueMatch
	Query   []ValueMatch
	SNIs    []string
	// DeepWildcard lets a wildcard host cover any number of labels, not just one.
	DeepWildcard bool
	Transport    Transport
}

// Transport confines a route to the connections with or without TLS, where one scope has both.
type Transport uint8

// The transports.
const (
	AnyTransport Transport = iota
	OnlyPlainText
	OnlyTLS
)

func (t Transport) String() string { return [...]string{"HTTP and HTTPS", "HTTP", "HTTPS"}[t] }

// Request is what routing needs to know of an HTTP request.
type Request struct {
	Scope Scope
	// Host is lower-case, without a port or a final dot.
	Host string
	// Path is the cleaned path: decoded, with slashes merged and dot segments resolved.
	Path     string
	Method   string
	RawQuery string
	Header   *message.Header
	SNI      string
	// PlainText is true without TLS, where conditions on the SNI do not count.
	PlainText bool
	// RegexHost is set by matching, if ingress-nginx would read all the paths of the route's host as expressions.
	RegexHost bool
	// Failed is set when an expression has taken too long, or variables have grown too large. The request must then be refused.
	Failed bool
	// Backtracker is nil for a request that no client sent.
	Backtracker Backtracker

	// KongPath is the path as Kong matches it, where that differs. keepsEscapes is true once Path is in that form.
	KongPath     string
	KeepsEscapes bool
}

// Mismatch names the first condition that the request fails, or is empty.
func (m *Match) Mismatch(r *Request) string {
	switch {
	case m.Transport != AnyTransport && r.PlainText != (m.Transport == OnlyPlainText):
		return "protocol"
	case !m.Path.matches(r):
		return "path"
	case len(m.Methods) > 0 && !slices.Contains(m.Methods, r.Method):
		return "method"
	case len(m.SNIs) > 0 && !r.PlainText && !slices.Contains(m.SNIs, r.SNI):
		return "SNI"
	}
	for i := range m.Headers {
		if !m.Headers[i].matchesAny(r.Header) {
			return "header"
		}
	}
	if len(m.Query) == 0 {
		return ""
	}
	query, _ := url.ParseQuery(r.RawQuery) // The well-formed pairs still count.
	for i := range m.Query {
		if values := query[m.Query[i].Name]; len(values) == 0 || !m.Query[i].Matches(values[0]) {
			return "query"
		}
	}
	return ""
}

// Conditions is equal for two matches that differ at most in their path.
func (m *Match) Conditions() string {
	var parts []string
	for _, method := range m.Methods {
		parts = append(parts, "method "+method)
	}
	for i := range m.Headers {
		parts = append(parts, "header "+m.Headers[i].String())
	}
	for i := range m.Query {
		parts = append(parts, "query "+m.Query[i].String())
	}
	for _, sni := range m.SNIs {
		parts = append(parts, "sni "+sni)
	}
	if m.Transport != AnyTransport {
		parts = append(parts, "over "+m.Transport.String())
	}
	slices.Sort(parts)
	return strings.Join(parts, "\n")
}

func LowerByte(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

func lowerASCII(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return 'A' <= r && r <= 'Z' }) {
		return s
	}
	lowered := []byte(s)
	for i, c := range lowered {
		lowered[i] = LowerByte(c)
	}
	return string(lowered)
}
