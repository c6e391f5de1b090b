package plugin

import (
	"regexp"
	"strings"
	"sync"

	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var termForm = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\s*(?:(headers|query_params|uri_captures)(?:\.(\w+)|\[\s*(?:(\d+)|"([^"\\]*)"|'([^'\\]*)')\s*\])|"([^"\\]*)"|'([^'\\]*)')\s*(\)|or\b)`)
})

var sources = map[string]filterspec.TermSource{"": filterspec.FromLiteral, "headers": filterspec.FromHeader, "query_params": filterspec.FromQuery, "uri_captures": filterspec.FromCapture}

// parseTemplate takes the part of Kong's Lua templates that reads the request: $(headers.x), $(query_params["x"])
// and $(uri_captures[1]), joined by "or", and quoted text. It returns nil for plain text, and false for Lua that is not supported.
func parseTemplate(text string) (parsed filterspec.KongTemplate, ok bool) {
	for {
		before, rest, found := strings.Cut(text, "$(")
		if !found {
			if parsed != nil {
				parsed = append(parsed, []filterspec.KongTerm{{Text: text}})
			}
			return parsed, true
		}
		var alternatives []filterspec.KongTerm
		for end := ""; end != ")"; {
			m := termForm().FindStringSubmatch(rest)
			if m == nil {
				return nil, false
			}
			alternatives = append(alternatives, filterspec.KongTerm{Source: sources[m[1]], Text: strings.Join(m[2:8], "")})
			end = m[8]
			rest = rest[len(m[0]):]
		}
		parsed = append(parsed, []filterspec.KongTerm{{Text: before}}, alternatives)
		text = rest
	}
}
