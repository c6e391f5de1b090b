package gateway

import (
	"cmp"
	"net/http"
	"regexp"

	"github.com/signalbox-dev/signalbox/internal/suites/shared/draft"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
)

// GRPC translates a GRPCRoute.
func GRPC[P Plugins, N, K draft.Annotator](route *gatewayv1.GRPCRoute, in HTTPInputs[P, N, K]) *Route {
	rules := route.Spec.Rules
	return translate(layout.GRPCRoute, &route.ObjectMeta, route.Spec.ParentRefs, route.Spec.Hostnames, len(rules), in.Route, func(t *translation, placements []*placement) {
		t.nginx, t.kong = in.Nginx, in.Kong
		if !t.compileAhead(&route.ObjectMeta, grpcExpressions(rules)) {
			return
		}
		for i := range rules {
			r := t.newRule(i)
			matches := rules[i].Matches
			if len(matches) == 0 {
				matches = make([]gatewayv1.GRPCRouteMatch, 1)
			}
			for j := range matches {
				r.grpcMatch(&matches[j], indexed(r.field+".matches", j))
			}
			asHTTP := &gatewayv1.HTTPRouteRule{Name: rules[i].Name, Filters: httpFilters(rules[i].Filters), SessionPersistence: rules[i].SessionPersistence}
			for _, ref := range rules[i].BackendRefs {
				asHTTP.BackendRefs = append(asHTTP.BackendRefs, gatewayv1.HTTPBackendRef{BackendRef: ref.BackendRef, Filters: httpFilters(ref.Filters)})
			}
			r.serve(asHTTP, placements)
		}
	})
}

func httpFilters(filters []gatewayv1.GRPCRouteFilter) (converted []gatewayv1.HTTPRouteFilter) {
	for _, f := range filters {
		converted = append(converted, gatewayv1.HTTPRouteFilter{
			Type: gatewayv1.HTTPRouteFilterType(f.Type), RequestHeaderModifier: f.RequestHeaderModifier, ResponseHeaderModifier: f.ResponseHeaderModifier,
			RequestMirror: f.RequestMirror, ExtensionRef: f.ExtensionRef,
		})
	}
	return converted
}

func (r *rule) grpcMatch(spec *gatewayv1.GRPCRouteMatch, field string) {
	if r.tooCostly != nil {
		spec = grpcWithoutExpressions(spec)
	}
	method := ptr.Deref(spec.Method, gatewayv1.GRPCMethodMatch{})
	service, name := ptr.Deref(method.Service, ""), ptr.Deref(method.Method, "")
	// The longer service comes first, then the longer method.
	route := routing.Route{Field: field, Rank: int64(len(service))<<16 | int64(len(name))}
	var err error
	route.Match.Path, err = methodPath(ptr.Deref(method.Type, gatewayv1.GRPCMethodMatchExact), service, name)
	if err != nil {
		r.dropMatch(field+".method", err)
		return
	}
	for i, header := range spec.Headers {
		route.Match.Headers, err = withValue(route.Match.Headers, http.CanonicalHeaderKey(string(header.Name)), header.Type, header.Value)
		if err != nil {
			r.dropMatch(indexed(field+".headers", i), err)
			return
		}
	}
	r.routes = append(r.routes, route)
}

// methodPath matches /service/method, either of which may be empty for any.
func methodPath(kind gatewayv1.GRPCMethodMatchType, service, method string) (routing.PathMatch, error) {
	const anySegment = "[^/]+"
	whole := routing.RegexOptions{Whole: true}
	switch {
	case kind == gatewayv1.GRPCMethodMatchRegularExpression:
		path := ""
		for _, part := range []string{service, method} {
			if _, err := routing.CompileRE2(part); err != nil {
				return routing.PathMatch{}, err
			}
			path += "/(?:" + cmp.Or(unanchored(part), anySegment) + ")"
		}
		return routing.RegexPath(path, whole)
	case kind != gatewayv1.GRPCMethodMatchExact:
		return routing.PathMatch{}, unknownType(kind)
	case method == "":
		return routing.PathMatch{Type: routing.PathPrefix, Value: "/" + service}, nil
	case service == "":
		return routing.RegexPath("/"+anySegment+"/"+regexp.QuoteMeta(method), whole)
	default:
		return routing.PathMatch{Type: routing.PathExact, Value: "/" + service + "/" + method}, nil
	}
}

var anchors = regexp.MustCompile(`^\^|([^\\])\$$`)

// unanchored drops the anchors at an expression's ends, which could not match in the middle of a path.
func unanchored(expression string) string { return anchors.ReplaceAllString(expression, "$1") }
