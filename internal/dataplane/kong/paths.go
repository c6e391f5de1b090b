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
func kongPaths(path *routing.PathMatch, asExpressions bool) []string {
	value := keepEscaped.Replace(path.Value)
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
	if value = strings.TrimRight(rooted(value), "/"); value == "" {
		return []string{startingWith("/")}
	}
	return []string{startingWith(value + "/"), exactly(value)}
}

func rooted(path string) string { return "/" + strings.TrimPrefix(path, "/") }

func expression(path *routing.PathMatch) string {
	compiled := path.Regexp.String()
	if compiled == "^(?s:"+path.Value+")" && strings.HasPrefix(path.Value, "/") && !hasBareAlternative(path.Value) {
		return "~" + path.Value
	}
	// Kong wants a slash first, and this one matches nothing.
	return "~/{0}" + strings.TrimPrefix(compiled, "^")
}

// hasBareAlternative is true of "/a|/b", whose second half Kong would not anchor.
func hasBareAlternative(expression string) bool {
	depth := 0
	for i := 0; i < len(expression); i++ {
		switch expression[i] {
		case '\\':
			i++
		case '(':
			depth++
		case ')':
			depth--
		case '|':
			if depth <= 0 {
				return true
			}
		}
	}
	return false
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
