package kong

import (
	"cmp"
	"maps"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/draft"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// ReasonInvalidPath is given for an expression that cannot be used.
const ReasonInvalidPath = "InvalidPath"

const standardRegexPrefix = "/~"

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
	written, separator := map[string][]string{}, cmp.Or(a.values[prefix+"headers-separator"], ",")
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
		c.headers, c.writtenHeaders[match.Name] = append(c.headers, match), written[name]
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
		if _, err := regexp.Compile(expression); err != nil {
			return match, "an RE2 expression after ~*"
		}
		expressions = append(expressions, "(?i:"+expression+")")
	}
	var err error
	if len(expressions) > 0 {
		if match.Regexp, err = regexp.Compile(strings.Join(expressions, "|")); err != nil {
			return match, "an RE2 expression after ~*"
		}
	}
	return match, ""
}

// match narrows the rule, and ranks it as Kong would.
func (c *conditions) match(rule *draft.Rule, native bool, findings *report.Findings) {
	match := &rule.Match
	match.DeepWildcard = match.DeepWildcard || native
	match.Methods = append(slices.Clip(match.Methods), c.methods...)
	match.SNIs = append(slices.Clip(match.SNIs), c.snis...)
	match.Headers = append(slices.Clip(match.Headers), c.headers...)

	expression, isExpression := strings.CutPrefix(rule.Path, cmp.Or(c.regexPrefix, standardRegexPrefix))
	// Outside Kong's dialect, /~user is an ordinary path.
	isExpression = isExpression && match.Path.Type == routing.PathStringPrefix && (native || strings.HasPrefix(expression, "/"))
	if isExpression {
		setExpression(rule, expression, findings)
	}
	ours := isExpression || match.Path.Type != routing.PathRegex && (native || len(c.methods)+len(c.snis)+len(c.headers) > 0)
	if ours && rule.Rank == 0 {
		rule.Rank, rule.Kong.OwnRank = rank(match, rule.Kong.RegexPriority), true
	}
}

func setExpression(rule *draft.Rule, expression string, findings *report.Findings) {
	path, err := routing.RegexPath(expression, routing.RegexOptions{})
	if err == nil && strings.HasPrefix(expression, "/") {
		rule.Match.Path = path
		return
	}
	fault := "it does not start with /"
	if err != nil {
		fault = err.Error()
	}
	// The route keeps its claim on whatever the expression may have meant.
	literal := strings.TrimPrefix(expression, "^")
	if end := strings.IndexAny(literal, `\.+*?()|[]{}^$`); end >= 0 {
		literal = literal[:end]
	}
	literal = "/" + strings.TrimPrefix(literal, "/")
	rule.Match.Path = routing.PathMatch{Type: routing.PathStringPrefix, Value: literal}
	finding := report.Refusef(ReasonInvalidPath, rule.Field+".path", "%q is not a usable expression (%s), so paths that start with %s answer 503", expression, fault, literal).
		Fix("use RE2 syntax, which has no look-around or back-references")
	findings.Add(finding)
	rule.Close(finding)
}

// rank packs Kong's order into one number: more sorts of condition, more headers, then expressions by their priority.
// A plain prefix with no other condition has zero, like the routes of other dialects.
func rank(match *routing.Match, regexPriority int32) int64 {
	sorts := min(len(match.Methods), 1) + min(len(match.Headers), 1) + min(len(match.SNIs), 1)
	packed := int64(sorts)<<48 | int64(min(len(match.Headers), 255))<<40
	if match.Path.Type == routing.PathRegex || match.Path.Type == routing.PathExact {
		packed |= 1<<32 | (int64(regexPriority) - math.MinInt32)
	}
	return packed
}

// hostsOf gives the rule's host and its aliases. A rule with no host keeps only the aliases.
func (c *conditions) hostsOf(rule *draft.Rule) []string {
	if len(c.aliases) == 0 || rule.Scope != routing.Public {
		return []string{rule.Host}
	}
	if rule.Host == "" || slices.Contains(c.aliases, rule.Host) {
		return c.aliases
	}
	return append([]string{rule.Host}, c.aliases...)
}
