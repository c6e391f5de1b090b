package nginx

import (
	"cmp"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/block"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/draft"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// addImplicitRoots gives each host the location / that ingress-nginx does: this Ingress's guards, then 404.
func (t *translation) addImplicitRoots() {
	if !t.inNginxClass() || t.isCanary() || slices.ContainsFunc(t.Rules, func(r draft.Rule) bool { return r.Fallback }) {
		return
	}
	for _, host := range t.Hosts {
		if host != "" {
			t.Rules = append(t.Rules, draft.Rule{Path: "/", Route: routing.Route{
				Host: host, Field: "spec.rules", Fallback: true, Implicit: true, Policy: t.Policy,
				Match:    routing.Match{Path: routing.PathMatch{Type: routing.PathPrefix, Value: "/"}},
				Backends: []routing.Backend{t.in.defaultBackend()},
			}})
		}
	}
}

// locate reads a rule as ingress-nginx does, to which ImplementationSpecific means Prefix.
func locate(rule *draft.Rule) {
	path := &rule.Match.Path
	rule.Nginx = &routing.NginxLocation{Path: cmp.Or(rule.Path, "/"), Exact: path.Type == routing.PathExact, Untyped: rule.Untyped}
	if path.Type != routing.PathExact {
		path.Type = routing.PathPrefix
		if len(path.Value) > 1 && strings.HasSuffix(path.Value, "/") {
			path.Type = routing.PathStringPrefix
		}
	}
}

// addSlashRedirect sends /docs to /docs/, as nginx does for a plain location that ends in a slash. The answer has that location's headers.
func (t *translation) addSlashRedirect(rule *draft.Rule, b *block.Block, outer []routing.Filter) {
	bare, ok := strings.CutSuffix(rule.Match.Path.Value, "/")
	if !ok || bare == "" || rule.Nginx == nil || rule.Nginx.Regex {
		return
	}
	filters := slices.Concat(outer, b.ResponseFilters())
	if b.Backend.BodyLimit > 0 {
		filters = append(filters, &filterspec.BodyLimit{Bytes: b.Backend.BodyLimit})
	}
	t.Config.Routes = append(t.Config.Routes, routing.Route{
		Host: rule.Host, Field: rule.Field, Implicit: true, Nginx: &routing.NginxLocation{Path: bare, Exact: true, ToExact: rule.Nginx.Exact},
		Match:  routing.Match{Path: routing.PathMatch{Type: routing.PathExact, Value: bare}},
		Policy: t.policy(b, append(filters, b.SlashRedirect(rule.Match.Path.Value))),
	})
}

// looksLikeRegex overlooks the dot, which plain paths have too.
func looksLikeRegex(path string) bool { return strings.ContainsAny(path, `()[]{}*+?|^$\`) }

// regexMatch is the rule's path as an expression, or as it is if that would match the same requests.
func regexMatch(rule *draft.Rule) (routing.PathMatch, error) {
	exact := rule.Match.Path.Type == routing.PathExact
	switch {
	case rule.Path == "" || rule.Path == "/":
		return rule.Match.Path, nil
	case rule.Nginx != nil:
		return routing.NginxRegex(rule.Path)
	case exact && !looksLikeRegex(rule.Path):
		return rule.Match.Path, nil
	default:
		return routing.RegexPath(rule.Path, routing.RegexOptions{IgnoreCase: true, Whole: exact, Backtracking: true})
	}
}

// rewrites is false for a rewrite-target that equals the path, which does nothing in ingress-nginx.
func (t *translation) rewrites(rule *draft.Rule) bool {
	return t.Paths.Target != nil && t.Paths.TargetText != cmp.Or(rule.Path, "/")
}

func (t *translation) applyPaths() {
	for i := range t.Rules {
		rule := &t.Rules[i]
		regex := t.Paths.Regex || t.rewrites(rule)
		if t.inNginxClass() {
			locate(rule)
			rule.Nginx.Regex = regex
		}
		if !regex {
			continue
		}
		match, err := regexMatch(rule)
		if err != nil {
			match = widestMeaning(rule.Path)
			finding := report.Refusef(reason.InvalidPath, rule.Field+".path", "%q is not a regular expression that can be used (%v), so paths that start with %q answer 503",
				parse.Clip(rule.Path), err, parse.Clip(match.Value)).Fix("correct it")
			t.Config.Findings.Add(finding)
			rule.Close(finding)
		}
		rule.Match.Path = match
	}
}

// widestMeaning covers whatever an expression that cannot be compiled was meant
// to match. It is no longer than its stem, so narrower routes keep their requests.
func widestMeaning(expr string) routing.PathMatch {
	stem := routing.PlainStart(expr)
	if len(stem) > 1 {
		return routing.PrefixIgnoringCase(stem)
	}
	return routing.PathMatch{Type: routing.PathPrefix, Value: "/"}
}
