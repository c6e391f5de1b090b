package plugin

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

// template is the part of Kong's Lua templates that reads the request:
// $(headers.x), $(query_params["x"]) and $(uri_captures[1]), joined by "or", and quoted text.
// Each element is a list of alternatives.
type template [][]term

// term is literal text if source is empty.
type term struct{ source, text string }

// snapshot is a request before a transformer's edits.
type snapshot struct {
	values *routing.Values
	header http.Header
	query  *formFields
}

var termForm = regexp.MustCompile(`^\s*(?:(headers|query_params|uri_captures)(?:\.(\w+)|\[\s*(?:(\d+)|"([^"\\]*)"|'([^'\\]*)')\s*\])|"([^"\\]*)"|'([^'\\]*)')\s*(\)|or\b)`)

// parseTemplate returns nil for plain text, and false for Lua that is not supported.
func parseTemplate(text string) (parsed template, ok bool) {
	for {
		before, rest, found := strings.Cut(text, "$(")
		if !found {
			if parsed != nil {
				parsed = append(parsed, []term{{text: text}})
			}
			return parsed, true
		}
		var alternatives []term
		for end := ""; end != ")"; {
			m := termForm.FindStringSubmatch(rest)
			if m == nil {
				return nil, false
			}
			alternatives = append(alternatives, term{m[1], strings.Join(m[2:8], "")})
			end, rest = m[8], rest[len(m[0]):]
		}
		parsed, text = append(parsed, []term{{text: before}}, alternatives), rest
	}
}

// expand keeps the client's escapes in a path, and decodes captures anywhere else.
func (t template) expand(original *snapshot, inPath bool) string {
	var built strings.Builder
	for _, alternatives := range t {
		for _, term := range alternatives {
			if text := term.read(original, inPath); text != "" {
				built.WriteString(text)
				break
			}
		}
	}
	return built.String()
}

func (t term) read(original *snapshot, inPath bool) string {
	var values []string
	switch t.source {
	case "headers":
		if values = headerValues(original.header, t.text); strings.EqualFold(t.text, "host") {
			values = []string{original.values.Authority}
		}
	case "query_params":
		values = original.query.values(t.text)
	case "uri_captures":
		capture := original.values.Capture(t.text)
		if decoded, err := url.PathUnescape(capture); err == nil && !inPath {
			return decoded
		}
		return capture
	default:
		return t.text
	}
	switch {
	case len(values) == 0:
		return ""
	case inPath:
		return strings.ReplaceAll(url.PathEscape(values[0]), "%2F", "/")
	default:
		return values[0]
	}
}

// headerValues takes an underscore in the name for a hyphen if it finds nothing otherwise, as Kong does.
func headerValues(header http.Header, name string) []string {
	if values := header.Values(name); len(values) > 0 {
		return values
	}
	return header.Values(strings.ReplaceAll(name, "_", "-"))
}
