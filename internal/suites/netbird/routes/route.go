package routes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	gatewayv1alpha2 "sigs.k8s.io/gateway-api/apis/v1alpha2"

	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const (
	httpKind, tcpKind = "HTTPRoute", "TCPRoute"
	unsupportedValue  = "UnsupportedValue"
)

// route is an HTTPRoute or a TCPRoute, as far as NetBird can express it.
type route struct {
	metav1.Object
	kind      gatewayv1.Kind
	parents   []gatewayv1.ParentReference
	status    []gatewayv1.RouteParentStatus
	hostnames []gatewayv1.Hostname
	backends  []backend
	// unsupported refuses the whole route: ignoring a match or a filter would serve more than was asked.
	unsupported *report.Finding
	// narrowed tells of the paths that are published for fewer requests than they match.
	narrowed report.Findings
}

// backend is where the requests under a path go. A TCPRoute's has no path.
type backend struct {
	gatewayv1.BackendObjectReference
	service     types.NamespacedName
	path, field string
}

func valueOr[T ~string](value *T, fallback string) string {
	if value == nil {
		return fallback
	}
	return string(*value)
}

func (r *route) add(ref gatewayv1.BackendRef, field string, paths ...string) (added bool) {
	if ref.Weight != nil && *ref.Weight == 0 {
		return false
	}
	service := types.NamespacedName{Namespace: valueOr(ref.Namespace, r.GetNamespace()), Name: string(ref.Name)}
	for _, path := range paths {
		// Of two rules with one path, the first wins.
		if path == "" || !slices.ContainsFunc(r.backends, func(b backend) bool { return b.path == path }) {
			r.backends = append(r.backends, backend{BackendObjectReference: ref.BackendObjectReference, service: service, path: path, field: field})
		}
	}
	return true
}

func (r *route) refuse(field, what string) {
	r.unsupported = cmp.Or(r.unsupported, refusal(unsupportedValue, field, "use PathPrefix matches alone, no filters, and one backend in each rule", "NetBird cannot carry out %s", what))
}

func fromHTTP(object *gatewayv1.HTTPRoute) *route {
	r := &route{Object: object, kind: httpKind, parents: object.Spec.ParentRefs, status: object.Status.Parents, hostnames: object.Spec.Hostnames}
	for i, rule := range object.Spec.Rules {
		field, paths := fmt.Sprintf("spec.rules[%d]", i), []string{"/"}
		if len(rule.Matches) > 0 {
			paths = nil
		}
		for _, match := range rule.Matches {
			path := cmp.Or(match.Path, &gatewayv1.HTTPPathMatch{})
			if valueOr(path.Type, "PathPrefix") != "PathPrefix" || match.Method != nil || len(match.Headers)+len(match.QueryParams) > 0 {
				r.refuse(field+".matches", "this match")
			}
			// NetBird compares text and not segments, so without the slash /api would publish /api-internal.
			value := valueOr(path.Value, "/")
			paths = append(paths, strings.TrimRight(value, "/")+"/")
			if !strings.HasSuffix(value, "/") {
				r.narrowed.Add(report.Warnf("PathNarrowed", field+".matches", "NetBird cannot match %[1]s without all that starts alike, so only %[1]s/ and what is under it goes to this backend", value).
					Fix("write %s/, or publish a wider path", value))
			}
		}
		filters, backends := len(rule.Filters), 0
		for j, ref := range rule.BackendRefs {
			filters += len(ref.Filters)
			if r.add(ref.BackendRef, fmt.Sprintf("%s.backendRefs[%d]", field, j), paths...) {
				backends++
			}
		}
		if filters > 0 {
			r.refuse(field, "filters")
		}
		if backends != 1 {
			r.refuse(field+".backendRefs", fmt.Sprintf("a rule with %d backends", backends))
		}
	}
	if len(r.backends) == 0 {
		r.refuse("spec.rules", "a route with no backend")
	}
	return r
}

func fromTCP(object *gatewayv1.TCPRoute) *route {
	r := &route{Object: object, kind: tcpKind, parents: object.Spec.ParentRefs, status: object.Status.Parents}
	for i, rule := range object.Spec.Rules {
		for j, ref := range rule.BackendRefs {
			r.add(ref, fmt.Sprintf("spec.rules[%d].backendRefs[%d]", i, j), "")
		}
	}
	return r
}

// FromAlpha converts a TCPRoute of the older version.
func FromAlpha(old *gatewayv1alpha2.TCPRoute) []*gatewayv1.TCPRoute {
	converted := &gatewayv1.TCPRoute{
		ObjectMeta: old.ObjectMeta, Spec: gatewayv1.TCPRouteSpec{CommonRouteSpec: old.Spec.CommonRouteSpec}, Status: gatewayv1.TCPRouteStatus(old.Status),
	}
	for _, rule := range old.Spec.Rules {
		converted.Spec.Rules = append(converted.Spec.Rules, gatewayv1.TCPRouteRule(rule))
	}
	return []*gatewayv1.TCPRoute{converted}
}

func (r *route) serviceKeys() (keys []string) {
	for _, b := range r.backends {
		keys = append(keys, b.service.String())
	}
	return keys
}

func gatewayOf(ref gatewayv1.ParentReference, routeNamespace string) (key types.NamespacedName, isGateway bool) {
	return types.NamespacedName{Namespace: valueOr(ref.Namespace, routeNamespace), Name: string(ref.Name)},
		valueOr(ref.Group, gatewayv1.GroupName) == gatewayv1.GroupName && valueOr(ref.Kind, "Gateway") == "Gateway"
}

// heldKeys names the Gateways for which a route has an entry of ours.
func heldKeys(namespace string, status gatewayv1.RouteStatus) (keys []string) {
	for _, entry := range status.Parents {
		if key, ok := gatewayOf(entry.ParentRef, namespace); ok && entry.ControllerName == controllerName {
			keys = append(keys, key.String())
		}
	}
	return keys
}

var (
	httpByService = &read.Index[gatewayv1.HTTPRoute]{Keys: func(r *gatewayv1.HTTPRoute) []string { return fromHTTP(r).serviceKeys() }}
	tcpByService  = &read.Index[gatewayv1.TCPRoute]{Keys: func(r *gatewayv1.TCPRoute) []string { return fromTCP(r).serviceKeys() }}
	httpByGateway = &read.Index[gatewayv1.HTTPRoute]{Keys: func(r *gatewayv1.HTTPRoute) []string { return heldKeys(r.Namespace, r.Status.RouteStatus) }}
	tcpByGateway  = &read.Index[gatewayv1.TCPRoute]{Keys: func(r *gatewayv1.TCPRoute) []string { return heldKeys(r.Namespace, r.Status.RouteStatus) }}
)

// Routes finds routes of both kinds.
type Routes struct {
	HTTP read.Reader[gatewayv1.HTTPRoute]
	TCP  read.Reader[gatewayv1.TCPRoute]
}

func (in Routes) to(service types.NamespacedName) (all []*route, err error) {
	httpRoutes, httpErr := in.HTTP.Find(httpByService, "", service.String())
	tcpRoutes, tcpErr := in.TCP.Find(tcpByService, "", service.String())
	for _, r := range httpRoutes {
		all = append(all, fromHTTP(r))
	}
	for _, r := range tcpRoutes {
		all = append(all, fromTCP(r))
	}
	return slices.DeleteFunc(all, func(r *route) bool { return r.GetDeletionTimestamp() != nil }), cmp.Or(httpErr, tcpErr)
}

// entriesFor returns our status entry in each route that has one for the Gateway.
func (in Routes) entriesFor(gateway *gatewayv1.Gateway) (entries []gatewayv1.RouteParentStatus, err error) {
	key := types.NamespacedName{Namespace: gateway.Namespace, Name: gateway.Name}
	collect := func(namespace string, status gatewayv1.RouteStatus) {
		for _, entry := range status.Parents {
			if parent, _ := gatewayOf(entry.ParentRef, namespace); parent == key && entry.ControllerName == controllerName {
				entries = append(entries, entry)
				return
			}
		}
	}
	httpRoutes, httpErr := in.HTTP.Find(httpByGateway, "", key.String())
	tcpRoutes, tcpErr := in.TCP.Find(tcpByGateway, "", key.String())
	for _, r := range httpRoutes {
		collect(r.Namespace, r.Status.RouteStatus)
	}
	for _, r := range tcpRoutes {
		collect(r.Namespace, r.Status.RouteStatus)
	}
	return entries, cmp.Or(httpErr, tcpErr)
}
