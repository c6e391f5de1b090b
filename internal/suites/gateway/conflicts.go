package gateway

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// ReasonHostnameConflict is given to a route whose hostname belongs, on a listener, to a route of the other kind.
const ReasonHostnameConflict = "HostnameConflict"

// ConflictInputs is what deciding between an HTTPRoute and a GRPCRoute for one hostname reads.
type ConflictInputs struct {
	Parents ParentInputs
	HTTP    read.Reader[gatewayv1.HTTPRoute]
	GRPC    read.Reader[gatewayv1.GRPCRoute]
}

// hostnameRoute is an HTTPRoute or a GRPCRoute.
type hostnameRoute struct {
	kind      string
	meta      *metav1.ObjectMeta
	refs      []gatewayv1.ParentReference
	hostnames []gatewayv1.Hostname
}

func fromHTTP(route *gatewayv1.HTTPRoute) hostnameRoute {
	return hostnameRoute{layout.HTTPRoute, &route.ObjectMeta, route.Spec.ParentRefs, route.Spec.Hostnames}
}

func fromGRPC(route *gatewayv1.GRPCRoute) hostnameRoute {
	return hostnameRoute{layout.GRPCRoute, &route.ObjectMeta, route.Spec.ParentRefs, route.Spec.Hostnames}
}

func (c hostnameRoute) key() layout.Key {
	return layout.Key{Kind: c.kind, Namespace: c.meta.Namespace, Name: c.meta.Name}
}

func (c hostnameRoute) describe() *report.Object {
	return &report.Object{ID: report.ID{Kind: c.kind, Namespace: c.meta.Namespace, Name: c.meta.Name}, Created: c.meta.CreationTimestamp.Time}
}

func (c hostnameRoute) hosts() []string {
	hosts := make([]string, len(c.hostnames))
	for i, hostname := range c.hostnames {
		hosts[i] = strings.ToLower(string(hostname))
	}
	return hosts
}

var (
	httpByHost = &read.Index[gatewayv1.HTTPRoute]{Keys: func(route *gatewayv1.HTTPRoute) []string { return fromHTTP(route).hosts() }}
	grpcByHost = &read.Index[gatewayv1.GRPCRoute]{Keys: func(route *gatewayv1.GRPCRoute) []string { return fromGRPC(route).hosts() }}
)

// naming lists the routes of a kind that name a host. Those that cannot be read are not served either.
func (in ConflictInputs) naming(kind, host string) (found []hostnameRoute) {
	if kind == layout.HTTPRoute {
		routes, _ := in.HTTP.Find(httpByHost, "", host)
		for _, route := range routes {
			found = append(found, fromHTTP(route))
		}
		return found
	}
	routes, _ := in.GRPC.Find(grpcByHost, "", host)
	for _, route := range routes {
		found = append(found, fromGRPC(route))
	}
	return found
}

type oldestOf struct{ kind, host string }

// oldest gives, for each listener, the oldest attached route of a kind that names the host.
func (in ConflictInputs) oldest(kind, host string) map[routing.Scope]*report.Object {
	return read.Shared(in.Parents.Memo, oldestOf{kind, host}, in, func(key oldestOf, in ConflictInputs) (oldest map[routing.Scope]*report.Object) {
		for _, route := range in.naming(key.kind, key.host) {
			object := route.describe()
			for _, scope := range in.Parents.scopesOf(route, key.host) {
				if oldest == nil {
					oldest = map[routing.Scope]*report.Object{}
				}
				if oldest[scope] == nil || report.CompareAge(object, oldest[scope]) < 0 {
					oldest[scope] = object
				}
			}
		}
		return oldest
	})
}

func (in ParentInputs) scopesOf(route hostnameRoute, host string) (scopes []routing.Scope) {
	for i := range route.refs {
		if parent := in.named(&route.refs[i], route.meta.Namespace); parent != nil {
			found, _ := in.attach(route.key(), []gatewayv1.Hostname{gatewayv1.Hostname(host)}, parent, &route.refs[i], "")
			for _, one := range found {
				scopes = append(scopes, one.Scope)
			}
		}
	}
	return scopes
}

var otherKinds = map[string]string{layout.HTTPRoute: layout.GRPCRoute, layout.GRPCRoute: layout.HTTPRoute}

// owner returns the route of the other kind to which a host belongs on a listener, or nil.
func (in ConflictInputs) owner(route hostnameRoute, host string, scope routing.Scope) *report.Object {
	otherKind := otherKinds[route.kind]
	// Most hosts are named by one kind only, and need no shared result.
	if otherKind == "" || len(in.naming(otherKind, host)) == 0 {
		return nil
	}
	theirs := in.oldest(otherKind, host)[scope]
	if theirs == nil || report.CompareAge(cmp.Or(in.oldest(route.kind, host)[scope], route.describe()), theirs) < 0 {
		return nil
	}
	return theirs
}

// dropConflicts takes from a route's listeners each hostname that is the other kind's there. It returns
// the listeners that still have a host, and the first loss.
func (in ConflictInputs) dropConflicts(route hostnameRoute, listeners []attachment) (kept []attachment, lost *fault) {
	for _, listener := range listeners {
		var own []gatewayv1.Hostname
		for i, host := range route.hosts() {
			if owner := in.owner(route, host, listener.Scope); owner == nil {
				own = append(own, route.hostnames[i])
			} else if lost == nil {
				lost = layout.Faultf(ReasonHostnameConflict, indexed("spec.hostnames", i), "on listener %s, %s belongs to the older %s", listener.Name, host, owner).
					Fix("use another hostname, or write both as HTTPRoutes")
			}
		}
		if len(own) == 0 && len(route.hostnames) > 0 {
			continue
		}
		listener.hosts = intersect(listener.Host, own)
		if len(listener.hosts) > 0 {
			kept = append(kept, listener)
		}
	}
	return kept, lost
}
