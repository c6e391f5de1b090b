package routing

import (
	"cmp"
	"maps"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/signalbox-dev/signalbox/internal/message"
)

// Values are what templates and path changes read of a request.
type Values struct {
	Request
	// RawPath is the second result of [CleanPath].
	RawPath string
	// RequestURI is the path and query as the client sent them.
	RequestURI string
	// Authority is the Host header as the client sent it.
	Authority string
	// Scheme and Port are as the client sees them.
	Scheme     string
	Port       string
	Client     netip.Addr
	RequestID  string
	ConsumerID string
	// Matched is the path condition of the route that took the request.
	Matched *PathMatch
	// ForwardedHost is a trusted peer's word for Authority, or empty.
	ForwardedHost string
	// Original, if the route keeps them, are the headers as the client sent them.
	Original *message.Header
	// Details may be nil.
	Details Details

	// captures, once a script has matched something, take the place of the route's.
	captures      []string
	variables     map[string]string
	variableBytes int
	depth         uint8
}

// SetTarget fills in the path and query from a request target such as /a?b.
func (v *Values) SetTarget(requestURI string) error {
	path, query, _ := strings.Cut(requestURI, "?")
	v.RequestURI, v.RawQuery = requestURI, query
	if strings.IndexByte(query, ' ') >= 0 {
		return ErrMalformedPath
	}
	return v.SetPath(path)
}

// SetPath takes a path with its escapes.
func (v *Values) SetPath(path string) (err error) {
	v.Path, v.RawPath, err = CleanPath(path)
	v.KongPath, v.KeepsEscapes = "", false
	if strings.IndexByte(v.RawPath, '%') >= 0 {
		if cleaned := KongPath(v.RawPath); cleaned != v.Path {
			v.KongPath = cleaned
		}
	}
	return err
}

// Capture returns a group of the expression that matched last, by number or name, with the client's escapes.
func (v *Values) Capture(group string) string {
	index, err := strconv.Atoi(group)
	if err == nil && v.captures != nil {
		if index < 0 || index >= len(v.captures) {
			return ""
		}
		return v.captures[index]
	}
	if v.Matched == nil || v.Matched.Regexp == nil {
		return ""
	}
	if err != nil {
		index = slices.Index(v.Matched.Regexp.GroupNames(), group)
	}
	spans := v.matchedSpans()
	if group == "" || index < 0 || index >= len(spans)/2 || spans[2*index] < 0 {
		return ""
	}
	return v.RawPath[v.rawOffset(spans[2*index]):v.rawOffset(spans[2*index+1])]
}

func (v *Values) matchedSpans() []int {
	spans, err := v.Matched.Regexp.Find(v.Path, v.Backtracker)
	v.Failed = v.Failed || err != nil
	return spans
}

// Rematched forgets the captures of scripts, for a request that has been given another route.
func (v *Values) Rematched(path *PathMatch) {
	v.Matched = path
	if path.Regexp != nil {
		v.captures = nil
	}
}

// SplitMatched cuts the raw path after the part that the route matched.
func (v *Values) SplitMatched() (matched, rest string) {
	length := 0
	switch m := v.Matched; {
	case m == nil:
	case m.Type == PathPrefix:
		length = len(strings.TrimRight(m.Value, "/"))
	case m.Type == PathRegex:
		if spans := v.matchedSpans(); spans != nil {
			length = spans[1]
		}
	default:
		length = len(m.Value)
	}
	at := v.rawOffset(length)
	return v.RawPath[:at], v.RawPath[at:]
}

// Cookie returns the first cookie of that name, or "".
func (v *Values) Cookie(name string) string {
	for line := range v.Header.Each("Cookie") {
		for pair := range strings.SplitSeq(line, ";") {
			if key, value, _ := strings.Cut(strings.TrimSpace(pair), "="); key == name {
				return strings.Trim(value, `"`)
			}
		}
	}
	return ""
}

func (v *Values) queryParam(name string) string {
	for pair := range strings.SplitSeq(v.RawQuery, "&") {
		if key, value, _ := strings.Cut(pair, "="); strings.EqualFold(key, name) {
			return value
		}
	}
	return ""
}

func (v *Values) header(name string) string {
	if strings.EqualFold(name, "Host") {
		return v.Authority
	}
	if v.Original != nil {
		return v.Original.Joined(name)
	}
	return v.Header.Joined(name)
}

func (v *Values) of(part TemplatePart) string {
	switch part.Variable {
	case Literal:
		return part.Text
	case VarScheme:
		return v.Scheme
	case VarHost:
		return v.Host
	case VarMethod:
		return v.Method
	case VarPath:
		return v.Path
	case VarRequestURI:
		return v.RequestURI
	case VarEscapedURI:
		return url.QueryEscape(v.RequestURI)
	case VarQuery:
		return v.RawQuery
	case VarQueryMark:
		return "?"[:min(1, len(v.RawQuery))]
	case VarClientAddress:
		return v.Client.String()
	case VarServerPort:
		return v.Port
	case VarRequestID:
		return v.RequestID
	case VarConsumer:
		return v.ConsumerID
	case VarHeader:
		return v.header(part.Text)
	case VarCookie:
		return v.Cookie(part.Text)
	case VarQueryParam:
		return v.queryParam(part.Text)
	case VarCapture:
		return v.Capture(part.Text)
	case VarCustom:
		return v.custom(part.Custom)
	default:
		return v.rare(part)
	}
}

func (v *Values) rare(part TemplatePart) string {
	connection := [...]string{"https", "on", "443"}
	if v.PlainText {
		connection = [...]string{"http", "", "80"}
	}
	switch part.Variable {
	case VarConnectionScheme:
		return connection[0]
	case VarHTTPS:
		return connection[1]
	case VarListenerPort:
		return connection[2]
	case VarForwardedHost:
		return cmp.Or(v.ForwardedHost, v.Authority)
	case VarSNI:
		return v.SNI
	case VarTimeLocal:
		return time.Now().Format("02/Jan/2006:15:04:05 -0700")
	case VarTimeISO:
		return time.Now().Format("2006-01-02T15:04:05-07:00")
	case VarTimeUnix:
		return strconv.FormatFloat(float64(time.Now().UnixMilli())/1000, 'f', 3, 64)
	case VarHostname:
		return hostname()
	}
	if v.Details == nil {
		return ""
	}
	return v.Details.Detail(part.Variable, part.Text)
}

var hostname = sync.OnceValue(func() string {
	name, _ := os.Hostname() // Without one, the variable is empty.
	return name
})

// maxExpansion keeps a template that repeats a long variable from filling the memory.
const maxExpansion = 256 << 10

// Raw returns the template's text with nothing escaped.
func (t Template) Raw(v *Values) string {
	if len(t) == 1 {
		return v.of(t[0])
	}
	var built strings.Builder
	for _, part := range t {
		built.WriteString(v.of(part))
		if built.Len() > maxExpansion {
			v.Failed = true
			return ""
		}
	}
	return built.String()
}

// Expand returns the template's text, fit for a header: control characters are escaped.
func (t Template) Expand(v *Values) string {
	text := t.Raw(v)
	return escapeWhere(text, func(i int) bool { return text[i] < ' ' || text[i] == 0x7f })
}

// ExpandURL returns the template's text, fit for a URL. The path keeps the
// client's escapes, and no header, cookie or parameter can start a query or fragment.
func (t Template) ExpandURL(v *Values) string {
	var built strings.Builder
	for _, part := range t {
		value := v.of(part)
		if built.Len() > maxExpansion {
			v.Failed = true
			return ""
		}
		switch part.Variable {
		case VarPath:
			built.WriteString(v.RawPath)
		case VarHeader, VarCookie, VarQueryParam, VarRequestID:
			built.WriteString(escapeWhere(value, func(i int) bool { return value[i] == '?' || value[i] == '#' }))
		default:
			built.WriteString(value)
		}
	}
	return EscapeURL(built.String())
}

// RawPathFrom is the raw path from a byte of the cleaned one.
func (v *Values) RawPathFrom(cleaned int) string { return v.RawPath[v.rawOffset(cleaned):] }

// Detached returns a copy that shares no text with the request, and that another goroutine may use after that has ended. It has no Details.
func (v *Values) Detached() Values {
	c := *v
	c.Backtracker, c.Details = nil, nil
	c.Header, c.Original = v.Header.Clone(), v.Original.Clone()
	for _, text := range []*string{
		&c.Host, &c.Path, &c.Method, &c.RawQuery, &c.KongPath, &c.RawPath, &c.RequestURI, &c.Authority, &c.Scheme, &c.Port, &c.RequestID, &c.ForwardedHost,
	} {
		*text = strings.Clone(*text)
	}
	c.captures = slices.Clone(v.captures)
	for i, capture := range c.captures {
		c.captures[i] = strings.Clone(capture)
	}
	c.variables = maps.Clone(v.variables)
	for name, value := range c.variables {
		c.variables[name] = strings.Clone(value)
	}
	return c
}
