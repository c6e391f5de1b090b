package kong

import (
	"cmp"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/draft"
)

// conditions are what annotations add to a route's match.
type conditions struct {
	methods, snis, aliases []string
	headers                []routing.ValueMatch
	writtenHeaders         map[string][]string
	regexPrefix            string
}

var methodForm = regexp.MustCompile(`^[A-Z]+$`)

func readConditions(a *annotations, inheritedHeaders map[string][]string) conditions {
	c := conditions{regexPrefix: a.get("regex-prefix"), snis: readSNIs(a)}
	for _, method := range split(strings.ToUpper(a.get("methods")), ",") {
		if methodForm.MatchString(method) {
			c.methods = append(c.methods, method)
		} else {
			a.refuse("methods", method, "methods with commas between, such as GET,POST")
		}
	}
	for _, alias := range split(strings.ToLower(a.get("host-aliases")), ",") {
		if isHost(strings.TrimPrefix(alias, "*.")) {
			c.aliases = append(c.aliases, alias)
		} else {
			// A rule with no host is confined to its aliases.
			a.refuse("host-aliases", alias, "host names with commas between, such as a.example.com,*.example.org")
		}
	}
	c.readHeaders(a, inheritedHeaders)
	return c
}

func isHost(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

func readSNIs(a *annotations) (names []string) {
	for _, name := range split(strings.ToLower(a.get("snis")), ",") {
		if isHost(name) {
			names = append(names, name)
		} else {
			a.refuse("snis", name, "host names with commas between")
		}
	}
	return names
}

func (c *conditions) readHeaders(a *annotations, inherited map[string][]string) {
	written := map[string][]string{}
	separator := cmp.Or(a.values[prefix+"headers-separator"], ",")
	for name, value := range a.values {
		if header, ok := strings.CutPrefix(name, prefix+headerPrefix); ok {
			written[header] = split(value, separator)
		}
	}
	if len(written) == 0 {
		written = inherited
		for name := range inherited {
			a.inherited[headerPrefix+name] = name
		}
	}
	for _, name := range slices.Sorted(maps.Keys(written)) {
		match, want := headerMatch(name, written[name])
		if _, twice := c.writtenHeaders[match.Name]; twice {
			want = "one annotation for each header"
		}
		if want != "" {
			a.refuse(headerPrefix+name, name+": "+strings.Join(written[name], separator), want)
			continue
		}
		if c.writtenHeaders == nil {
			c.writtenHeaders = map[string][]string{}
		}
		c.headers = append(c.headers, match)
		c.writtenHeaders[match.Name] = written[name]
	}
}

// headerMatch says what it wants instead, if the condition is malformed.
func headerMatch(name string, values []string) (match routing.ValueMatch, want string) {
	match = routing.ValueMatch{Name: http.CanonicalHeaderKey(name), IgnoreCase: true}
	if !httpguts.ValidHeaderFieldName(name) || match.Name == "Host" || len(values) == 0 {
		return match, "a header other than Host, with at least one value"
	}
	var expressions []string
	for _, value := range values {
		expression, isExpression := strings.CutPrefix(value, "~*")
		if !isExpression {
			match.Values = append(match.Values, value)
			continue
		}
		if _, err := routing.CompileRE2(expression); err != nil {
			return match, "an RE2 expression after ~*"
		}
		expressions = append(expressions, "(?i:"+expression+")")
	}
	var err error
	if len(expressions) > 0 {
		match.Regexp, err = routing.CompileRE2(strings.Join(expressions, "|"))
		if err != nil {
			return match, "an RE2 expression after ~*"
		}
	}
	return match, ""
}

// hostsOf gives the rule's host and its aliases. A rule with no host keeps only the aliases.
func (c *conditions) hostsOf(rule *draft.Rule) []string {
	if len(c.aliases) == 0 || rule.Implicit || rule.Scope != routing.Public {
		return []string{rule.Host}
	}
	if rule.Host == "" || slices.Contains(c.aliases, rule.Host) {
		return c.aliases
	}
	return append([]string{rule.Host}, c.aliases...)
}
