package kongnode

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// Match returns the routes of highest rank that take an HTTP request. Several mean a tie, which Kong may break either way.
func (c Config) Match(method, host, path string, header http.Header) (best []Entity) {
	var bestRank []int
	for _, route := range c["routes"] {
		if route["destinations"] != nil || !admits(route, method, host, header) {
			continue
		}
		for _, own := range Texts(route, "paths") {
			rank := rankOf(route, own, path)
			switch order := slices.Compare(rank, bestRank); {
			case rank == nil:
			case order > 0:
				best, bestRank = []Entity{route}, rank
			case order == 0 && best[len(best)-1]["id"] != route["id"]:
				best = append(best, route)
			}
		}
	}
	return best
}

func admits(route Entity, method, host string, header http.Header) bool {
	anyOf := func(values []string, matches func(string) bool) bool {
		return values == nil || slices.ContainsFunc(values, matches)
	}
	headers := object(route, "headers")
	for name := range headers {
		sent := strings.ToLower(header.Get(name))
		if !anyOf(Texts(headers, name), func(want string) bool {
			expression, isExpression := strings.CutPrefix(strings.ToLower(want), "~*")
			return sent == expression || isExpression && regexp.MustCompile(expression).MatchString(sent)
		}) {
			return false
		}
	}
	return anyOf(Texts(route, "methods"), func(want string) bool { return want == method }) &&
		anyOf(Texts(route, "hosts"), func(want string) bool { return want == host || want[0] == '*' && strings.HasSuffix(host, want[1:]) })
}

// rankOf is nil if the route's path does not match.
func rankOf(route Entity, own, path string) []int {
	conditions, plainHosts := 0, 1
	for _, field := range []string{"hosts", "paths", "methods", "headers", "snis"} {
		if route[field] != nil {
			conditions++
		}
	}
	if route["hosts"] == nil || slices.ContainsFunc(Texts(route, "hosts"), func(host string) bool { return host[0] == '*' }) {
		plainHosts = 0
	}
	rank := []int{conditions, plainHosts, len(object(route, "headers"))}
	switch expression, isExpression := strings.CutPrefix(own, "~"); {
	case isExpression && regexp.MustCompile("^"+expression).MatchString(path):
		return append(rank, 1, number(route, "regex_priority"))
	case !isExpression && strings.HasPrefix(path, own):
		return append(rank, 0, len(own))
	default:
		return nil
	}
}
