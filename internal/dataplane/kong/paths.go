package kong

import (
	"regexp"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

// keepEscaped undoes the decoding of what Kong leaves escaped when it normalises a path.
var keepEscaped = strings.NewReplacer("%", "%25", "?", "%3F", "#", "%23")

// kongPaths gives the paths that together match what the condition does. Kong ranks each expression
// above every plain prefix, so asExpressions is for routes that must be ranked among expressions.
func kongPaths(route *routing.Route, asExpressions bool) []string {
	path := &route.Match.Path
	value := path.Value
	if route.Policy.Dialect != routing.Kong {
		value = keepEscaped.Replace(value)
	}
	exactly := func(text string) string { return "~" + regexp.QuoteMeta(text) + "$" }
	startingWith := func(text string) string {
		if asExpressions {
			return "~" + regexp.QuoteMeta(text)
		}
		return text
	}
	switch path.Type {
	case routing.PathExact:
		return []string{exactly(rooted(value))}
	case routing.PathStringPrefix:
		return []string{startingWith(rooted(value))}
	case routing.PathRegex:
		return []string{expression(path)}
	}
	value = strings.TrimRight(rooted(value), "/")
	if value == "" {
		return []string{startingWith("/")}
	}
	return []string{startingWith(value + "/"), exactly(value)}
}

func rooted(path string) string { return "/" + strings.TrimPrefix(path, "/") }

func expression(path *routing.PathMatch) string {
	compiled := path.Regexp.String()
	asWritten := compiled == "(?s:^"+path.Value+")" || compiled == "^(?s:"+path.Value+")" && !routing.HasBareAlternative(path.Value)
	if asWritten && strings.HasPrefix(path.Value, "/") {
		return "~" + path.Value
	}
	if !strings.HasPrefix(compiled, "^") {
		compiled = ".*" + compiled // Only its first alternative is anchored, and Kong would anchor them all.
	}
	// Kong wants a slash first, and this one matches nothing.
	return "~/{0}" + strings.TrimPrefix(compiled, "^")
}

// literalStart is a plain prefix of every path that the condition matches, which Kong cannot refuse.
func literalStart(path *routing.PathMatch) string {
	start := strings.TrimPrefix(path.Value, "^")
	if end := strings.IndexFunc(start, func(r rune) bool { return r != '/' && r != '-' && !plainWord.MatchString(string(r)) || r == '.' }); end >= 0 {
		start = start[:end]
	}
	start, _, _ = strings.Cut(rooted(start), "//")
	return rooted(start)
}
