package convert

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strings"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/draft"
)

// The API's limits.
const (
	maxRules, maxMatchesOfRule, maxMatches = 16, 64, 128
	maxHostnames, maxPath                  = 16, 1024
)

var pathCharacters = regexp.MustCompile(`^/(?:[-A-Za-z0-9/._~!$&'()*+,;=:@]|%[0-9a-fA-F]{2})*$`)

// isPlainPath is true of a value that the API takes for PathPrefix and Exact.
func isPlainPath(path string) bool {
	isOdd := func(part string) bool { return strings.Contains(path+"/", part) }
	return pathCharacters.MatchString(path) && !strings.Contains(path, "//") && !slices.ContainsFunc([]string{"/./", "/../", "%2f", "%2F"}, isOdd)
}

// pathMatch is nil for a path that the Gateway API cannot write.
func (b *behaviour) pathMatch(rule *routing.Route, h *host) *gatewayv1.HTTPPathMatch {
	path, match := rule.WrittenPath(), &rule.Match.Path
	kind := gatewayv1.PathMatchPathPrefix
	switch {
	case rule.Nginx != nil:
		isExpression := rule.Nginx.Regex && (!rule.Nginx.Exact || draft.LooksLikeRegex(path)) || h.regex && !isPlainPath(path)
		if isExpression {
			kind = gatewayv1.PathMatchRegularExpression
		} else if rule.Nginx.Exact {
			kind = gatewayv1.PathMatchExact
		}
	case match.Type == routing.PathRegex && match.IgnoreCase:
		// The annotation that made it an expression stays, and anchors the end of an Exact one.
		kind = gatewayv1.PathMatchRegularExpression
		if strings.HasSuffix(match.Regexp.String(), ")$") {
			path += "$"
		}
	case match.Type == routing.PathRegex:
		kind = gatewayv1.PathMatchRegularExpression
		if !draft.LooksLikeRegex(path) {
			path = "/~" + path
		}
	case match.Type == routing.PathStringPrefix:
		kind = gatewayv1.PathMatchRegularExpression
		if draft.LooksLikeRegex(path) {
			path = regexp.QuoteMeta(path)
		}
	case match.Type == routing.PathExact:
		kind, path = gatewayv1.PathMatchExact, routing.EscapeURL(path)
	default:
		path = routing.EscapeURL(path)
	}
	if len(path) > maxPath || kind != gatewayv1.PathMatchRegularExpression && !isPlainPath(path) {
		return nil
	}
	return &gatewayv1.HTTPPathMatch{Type: &kind, Value: &path}
}

func backendRef(b *routing.Backend) gatewayv1.HTTPBackendRef {
	return gatewayv1.HTTPBackendRef{BackendRef: gatewayv1.BackendRef{
		BackendObjectReference: gatewayv1.BackendObjectReference{Name: gatewayv1.ObjectName(b.Service.Name), Port: new(b.Service.Port)},
	}}
}

// hasServicePort reports a backend that a backendRef cannot name.
func hasServicePort(ingress *Ingress, rule *routing.Route) bool {
	switch service := rule.Backends[0].Service; {
	case service.Name == "":
		ingress.differs("%s has a backend that is no Service, so its rule is printed without one", rule.Field)
	case service.Port == 0:
		ingress.differs("%s names its port, and the input has no Service %s with that name, so its rule is printed without a backend; add the Service to the input", rule.Field, service.Name)
	default:
		return true
	}
	return false
}

// rulesOf gives the HTTPRoute's rules for one of the Ingress's. With the Kong annotation methods gone, it has a match for each method.
func (c *conversion) rulesOf(ingress *Ingress, b *behaviour, rule *routing.Route, byMethod bool) []gatewayv1.HTTPRouteRule {
	path := b.pathMatch(rule, c.host(rule.Host))
	if path == nil {
		ingress.differs("%s has a path that the Gateway API cannot write, so it is left out", rule.Field)
		if !rule.Guarded {
			return nil
		}
		// No wider rule may take the guarded requests.
		folder := routing.PlainStart(rule.WrittenPath())
		folder = folder[:strings.LastIndexByte(folder, '/')+1]
		if !isPlainPath(folder) {
			folder = "/"
		}
		ingress.differs("since %s has a guard, the paths under %s are closed", rule.Field, folder)
		closed := &gatewayv1.HTTPPathMatch{Type: new(gatewayv1.PathMatchRegularExpression), Value: new(folder + "(.*)")}
		return []gatewayv1.HTTPRouteRule{{Matches: []gatewayv1.HTTPRouteMatch{{Path: closed}}}}
	}
	converted := gatewayv1.HTTPRouteRule{Matches: []gatewayv1.HTTPRouteMatch{{Path: path}}, Filters: b.filters(rule)}
	if byMethod {
		converted.Matches = nil
		for _, method := range rule.Match.Methods {
			converted.Matches = append(converted.Matches, gatewayv1.HTTPRouteMatch{Path: path, Method: new(gatewayv1.HTTPMethod(method))})
		}
	}
	if c.withheldOn(ingress, rule.Host) != "" || !hasServicePort(ingress, rule) {
		converted.Filters = nil
		return []gatewayv1.HTTPRouteRule{converted}
	}
	converted.BackendRefs = []gatewayv1.HTTPBackendRef{backendRef(&rule.Backends[0])}
	if canary := c.served[ruleKey{ingress.Namespace, ingress.Name, rule.Host, rule.Field}].Canary; canary != nil {
		return c.withCanary(converted, ingress, canary)
	}
	return []gatewayv1.HTTPRouteRule{converted}
}

// withCanary puts the rules for its header first, then those for its cookie, then the split by weight.
func (c *conversion) withCanary(main gatewayv1.HTTPRouteRule, ingress *Ingress, entry *routeEntry) (rules []gatewayv1.HTTPRouteRule) {
	branch := c.Ingresses[slices.IndexFunc(c.Ingresses, func(other *Ingress) bool { return owns(other, entry) })]
	switch {
	case branch.withheld != "":
		return []gatewayv1.HTTPRouteRule{main}
	case branch.Namespace != ingress.Namespace:
		branch.differs("it is a canary of %s, in another namespace, so it is left out; add its backend to that route, with a ReferenceGrant", ingress)
		return []gatewayv1.HTTPRouteRule{main}
	case !hasServicePort(branch, entry.Spec):
		return []gatewayv1.HTTPRouteRule{main}
	}
	checkCanary(branch, ingress)
	canary, ref := entry.Spec.Canary, backendRef(&entry.Spec.Backends[0])
	when := func(header gatewayv1.HTTPHeaderMatch, to gatewayv1.HTTPBackendRef) {
		rule := *main.DeepCopy()
		rule.BackendRefs = []gatewayv1.HTTPBackendRef{to}
		for i := range rule.Matches {
			rule.Matches[i].Headers = []gatewayv1.HTTPHeaderMatch{header}
		}
		rules = append(rules, rule)
	}
	name, expression := gatewayv1.HTTPHeaderName(canary.Header), new(gatewayv1.HeaderMatchRegularExpression)
	switch match := canary.HeaderMatch; {
	case name == "":
	case match == nil:
		when(gatewayv1.HTTPHeaderMatch{Name: name, Value: "always"}, ref)
		when(gatewayv1.HTTPHeaderMatch{Name: name, Value: "never"}, main.BackendRefs[0])
	case match.Regexp != nil:
		when(gatewayv1.HTTPHeaderMatch{Name: name, Type: expression, Value: ".*(?:" + match.Regexp.String() + ").*"}, ref)
	default:
		when(gatewayv1.HTTPHeaderMatch{Name: name, Value: match.Values[0]}, ref)
	}
	if canary.Cookie != "" {
		cookie := func(value string) gatewayv1.HTTPHeaderMatch {
			return gatewayv1.HTTPHeaderMatch{Name: "Cookie", Type: expression, Value: "(.*; *)?" + regexp.QuoteMeta(canary.Cookie) + "=" + value + "(;.*)?"}
		}
		when(cookie("always"), ref)
		when(cookie("never"), main.BackendRefs[0])
	}
	if canary.Weight > 0 {
		const maxWeight = 1_000_000
		total := cmp.Or(canary.WeightTotal, 100)
		weight, scale := min(canary.Weight, total), (total-1)/maxWeight+1
		own := main.BackendRefs[0]
		own.Weight, ref.Weight = new(int32((total-weight)/scale)), new(int32(weight/scale)) //nolint:gosec // Both are scaled to fit.
		main.BackendRefs = []gatewayv1.HTTPBackendRef{own, ref}
	}
	return append(rules, main)
}

// checkCanary names the settings that a canary has for its own backend, since a rule has one for all.
func checkCanary(branch, main *Ingress) {
	own, theirs := annotationsOf(branch), annotationsOf(main)
	for _, key := range []string{"affinity", "affinity-canary-behavior", "upstream-hash-by", "load-balance", "service-upstream", "proxy-ssl-secret", "proxy-ssl-name"} {
		if own[key] != "" && own[key] != theirs[key] {
			branch.differs("as one of a rule's backends it follows %s, and not its own %s", main, key)
		}
	}
}

// joined makes one rule of neighbours that differ only in their matches.
func joined(rules []gatewayv1.HTTPRouteRule) (fewer []gatewayv1.HTTPRouteRule) {
	for _, rule := range rules {
		if len(fewer) > 0 {
			last := &fewer[len(fewer)-1]
			alike := reflect.DeepEqual(last.BackendRefs, rule.BackendRefs) && reflect.DeepEqual(last.Filters, rule.Filters) && last.Name == nil && rule.Name == nil
			if alike && len(last.Matches)+len(rule.Matches) <= maxMatchesOfRule {
				last.Matches = append(last.Matches, rule.Matches...)
				continue
			}
		}
		fewer = append(fewer, rule)
	}
	return fewer
}

// chunks each fit in an HTTPRoute.
func chunks(rules []gatewayv1.HTTPRouteRule) (all [][]gatewayv1.HTTPRouteRule) {
	matches := 0
	for _, rule := range rules {
		if len(all) == 0 || len(all[len(all)-1]) == maxRules || matches+len(rule.Matches) > maxMatches {
			all, matches = append(all, nil), 0
		}
		all[len(all)-1] = append(all[len(all)-1], rule)
		matches += len(rule.Matches)
	}
	return all
}
