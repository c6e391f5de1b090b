package gateway

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/internal/suites/gateway/policy"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/draft"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
)

// defaultRetries is for a retry policy that names no number.
const defaultRetries = 2

// HTTP translates an HTTPRoute.
func HTTP[P Plugins, N, K draft.Annotator](route *gatewayv1.HTTPRoute, in HTTPInputs[P, N, K]) *Route {
	rules := route.Spec.Rules
	if rules == nil {
		rules = make([]gatewayv1.HTTPRouteRule, 1)
	}
	return translate(layout.HTTPRoute, &route.ObjectMeta, route.Spec.ParentRefs, route.Spec.Hostnames, len(rules), in.Route, func(t *translation, placements []*placement) {
		t.nginx, t.kong = in.Nginx, in.Kong
		if !t.compileAhead(&route.ObjectMeta, httpExpressions(rules)) {
			return
		}
		for i := range rules {
			r := t.newRule(i)
			matches := rules[i].Matches
			if len(matches) == 0 {
				matches = make([]gatewayv1.HTTPRouteMatch, 1)
			}
			for j := range matches {
				r.httpMatch(&matches[j], indexed(r.field+".matches", j))
			}
			r.serve(&rules[i], placements)
		}
	})
}

// rule is one rule of an HTTPRoute or GRPCRoute being translated.
type rule struct {
	*translation
	index int
	field string
	// routes have only their Match, Rank and Field so far.
	routes []routing.Route
	// paths has the path of each of the routes, as it was written.
	paths  []gatewayv1.HTTPPathMatch
	policy *routing.Policy
	// named are the policies in the rule's ExtensionRef filters.
	named []*policy.Policy
	// broken is set if the rule's requests must fail. closed is set if the cause is an access control that cannot be applied.
	broken bool
	closed string
}

func (t *translation) newRule(index int) *rule {
	return &rule{translation: t, index: index, field: indexed("spec.rules", index), policy: &routing.Policy{Plugins: slices.Clip(t.plugins)}}
}

// fail makes the rule's requests fail. It keeps its matches, so that no wider rule takes them.
func (r *rule) fail(f *fault) {
	r.broken = true
	f.Finding.Message += ", so the rule's requests fail"
	r.invalidate(r.index, f)
}

// dropMatch reports a match that no request can be tested against.
func (r *rule) dropMatch(field string, err error) {
	r.invalidate(r.index, unsupported(field, "this match takes no requests: %v", err).Fix("correct it; regular expressions use RE2's syntax"))
}

func (r *rule) httpMatch(spec *gatewayv1.HTTPRouteMatch, field string) {
	var (
		match routing.Match
		err   error
	)
	if r.tooCostly != nil {
		spec = withoutExpressions(spec)
	}
	path := ptr.Deref(spec.Path, gatewayv1.HTTPPathMatch{})
	if r.compatibility.Enabled && isExpression(path.Type) {
		// The product's own translation says what it means.
		match.Path = routing.PathMatch{Type: routing.PathStringPrefix, Value: ptr.Deref(path.Value, "/")}
	} else if match.Path, err = pathMatch(path); err != nil {
		r.dropMatch(field+".path", err)
		return
	}
	if spec.Method != nil {
		match.Methods = []string{string(*spec.Method)}
	}
	for i, header := range spec.Headers {
		match.Headers, err = withValue(match.Headers, http.CanonicalHeaderKey(string(header.Name)), header.Type, header.Value)
		if err != nil {
			r.dropMatch(indexed(field+".headers", i), err)
			return
		}
	}
	for i, parameter := range spec.QueryParams {
		match.Query, err = withValue(match.Query, string(parameter.Name), parameter.Type, parameter.Value)
		if err != nil {
			r.dropMatch(indexed(field+".queryParams", i), err)
			return
		}
	}
	r.routes = append(r.routes, routing.Route{Match: match, Field: field})
	r.paths = append(r.paths, path)
}

type unknownType string

func (u unknownType) Error() string { return "the type " + string(u) + " is unknown" }

func pathMatch(spec gatewayv1.HTTPPathMatch) (match routing.PathMatch, err error) {
	value := ptr.Deref(spec.Value, "/")
	switch kind := ptr.Deref(spec.Type, gatewayv1.PathMatchPathPrefix); kind {
	case gatewayv1.PathMatchRegularExpression:
		return routing.RegexPath(value, routing.RegexOptions{Whole: true})
	case gatewayv1.PathMatchExact:
		match.Type = routing.PathExact
	case gatewayv1.PathMatchPathPrefix:
	default:
		return match, unknownType(kind)
	}
	match.Value, _, err = routing.CleanPath(value)
	return match, err
}

// withValue adds a condition on a header or query parameter. Only the first for a name counts.
func withValue[T ~string](matches []routing.ValueMatch, name string, kind *T, value string) ([]routing.ValueMatch, error) {
	if slices.ContainsFunc(matches, func(m routing.ValueMatch) bool { return m.Name == name }) {
		return matches, nil
	}
	switch kind := gatewayv1.HeaderMatchType(ptr.Deref(kind, "")); kind {
	case "", gatewayv1.HeaderMatchExact:
		return append(matches, routing.ValueMatch{Name: name, Values: []string{value}}), nil
	case gatewayv1.HeaderMatchRegularExpression:
		whole, err := routing.RegexPath(value, routing.RegexOptions{Whole: true})
		return append(matches, routing.ValueMatch{Name: name, Regexp: whole.Regexp.Linear()}), err
	default:
		return nil, unknownType(kind)
	}
}

// serve gives the rule's matches their filters and backends, on every listener and host.
func (r *rule) serve(spec *gatewayv1.HTTPRouteRule, placements []*placement) {
	r.backendPolicies = nil
	r.policy.Filters, r.policy.FiltersBeforePlugins = r.filters(spec.Filters, r.field+".filters", &r.policy.Plugins)
	if onlyBackendsHaveExtensions(spec) {
		r.policy.FiltersBeforePlugins = len(r.policy.Filters)
	}
	r.timeouts(spec.Timeouts)
	r.retry(spec.Retry)
	if spec.SessionPersistence != nil {
		if _, err := policy.Affinity(spec.SessionPersistence, ""); err != nil {
			r.fail(unsupported(r.field+".sessionPersistence", "%v", err).Fix("correct it"))
		}
	}
	backends := make([]routing.Backend, len(spec.BackendRefs))
	for i := range spec.BackendRefs {
		field := indexed(r.field+".backendRefs", i)
		backends[i] = r.backend(&spec.BackendRefs[i].BackendRef, field, false)
		ofRule := len(r.named)
		backends[i].Filters, backends[i].FiltersBeforePlugins = r.filters(spec.BackendRefs[i].Filters, field+".filters", &backends[i].Plugins)
		if len(r.named) > ofRule {
			r.fail(unsupported(field+".filters", "a RoutePolicy cannot apply to one backend alone").Fix("name it in the rule's own filters"))
		}
	}
	r.policy.Sources = r.backendPolicies
	switch {
	case r.broken:
		r.policy, backends = &routing.Policy{}, []routing.Backend{{Weight: 1, FailStatus: r.failure()}}
	case len(backends) == 0 && r.key.Kind == layout.GRPCRoute:
		backends = []routing.Backend{{Weight: 1, FailStatus: http.StatusNotFound}} // Clients read it as UNIMPLEMENTED.
	}
	ofRoute := r.policiesOfRule(r.key, string(ptr.Deref(spec.Name, "")))
	if len(r.named) > 0 {
		ofRoute.targets = append(ofRoute.targets, r.named)
	}
	for _, p := range placements {
		r.serveAt(p, spec, backends, ofRoute)
	}
}

func (r *rule) duration(text *gatewayv1.Duration, field string) time.Duration {
	duration, err := layout.Duration(text)
	if err != nil {
		r.fail(unsupported(r.field+field, "%v", err).Fix("write it like 500ms or 1m30s"))
	}
	return duration
}

func (r *rule) timeouts(spec *gatewayv1.HTTPRouteTimeouts) {
	if spec == nil || cmp.Or(spec.Request, spec.BackendRequest) == nil {
		return
	}
	// The proxy's own limit on silence must not cut short a longer time-out, or one that is switched off.
	r.policy.Timeouts = routing.Timeouts{
		Request: r.duration(spec.Request, ".timeouts.request"), Attempt: r.duration(spec.BackendRequest, ".timeouts.backendRequest"), Read: routing.NoTimeout,
	}
}

func (r *rule) retry(spec *gatewayv1.HTTPRouteRetry) {
	if spec == nil {
		return
	}
	r.policy.Retry = &routing.Retry{
		Tries: 1 + max(0, ptr.Deref(spec.Attempts, defaultRetries)), Backoff: r.duration(spec.Backoff, ".retry.backoff"), OnError: true, OnTimeout: true,
	}
	for _, code := range spec.Codes {
		r.policy.Retry.OnStatus = append(r.policy.Retry.OnStatus, int(code))
	}
}
