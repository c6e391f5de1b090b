package gateway

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
)

// attachment is a listener that takes a route, for these hosts.
type attachment struct {
	*layout.Listener
	parent *layout.Parent
	hosts  []string
}

// named returns the parent that a route in a namespace refers to, or nil unless it is ours.
func (in ParentInputs) named(ref *gatewayv1.ParentReference, namespace string) *layout.Parent {
	kind := string(ptr.Deref(ref.Kind, layout.GatewayKind))
	if ptr.Deref(ref.Group, gatewayv1.GroupName) != gatewayv1.GroupName || kind != layout.GatewayKind && kind != layout.ListenerSetKind {
		return nil
	}
	return in.parent(layout.Key{Kind: kind, Namespace: cmp.Or(string(ptr.Deref(ref.Namespace, "")), namespace), Name: string(ref.Name)})
}

// servesRoute is also true while a route has a status of ours, which must go
// even if its Gateway went while no controller ran.
func (in ParentInputs) servesRoute(namespace string, refs []gatewayv1.ParentReference, stored []gatewayv1.RouteParentStatus) bool {
	return slices.ContainsFunc(refs, func(ref gatewayv1.ParentReference) bool { return in.named(&ref, namespace) != nil }) ||
		slices.ContainsFunc(stored, func(entry gatewayv1.RouteParentStatus) bool {
			return entry.ControllerName == in.Layout.Settings.Controller()
		})
}

// attach finds the listeners of a parent that take a route, or says why none does.
func (in ParentInputs) attach(route layout.Key, hostnames []gatewayv1.Hostname, parent *layout.Parent, ref *gatewayv1.ParentReference, field string) ([]attachment, *fault) {
	if parent.Refused != nil && parent.Key.Kind == layout.ListenerSetKind {
		return nil, layout.Faultf(gatewayv1.RouteReasonNoMatchingParent, field, "%s is not accepted", parent.Key).Fix("see its status")
	}
	var (
		found          []attachment
		named, allowed bool
	)
	for _, listener := range parent.Listeners {
		if ptr.Deref(ref.SectionName, listener.Name) != listener.Name || ptr.Deref(ref.Port, listener.Port.Number) != listener.Port.Number {
			continue
		}
		named = true
		if !slices.Contains(listener.Kinds, route.Kind) || !in.Layout.AllowsRoutes(parent, listener, route.Namespace) {
			continue
		}
		allowed = true
		if hosts := intersect(listener.Host, hostnames); len(hosts) > 0 {
			found = append(found, attachment{listener, parent, hosts})
		}
	}
	switch {
	case !named:
		return nil, layout.Faultf(gatewayv1.RouteReasonNoMatchingParent, field, "%s has no listener with this sectionName and port", parent.Key).Fix("correct them, or leave them out")
	case !allowed:
		return nil, layout.Faultf(gatewayv1.RouteReasonNotAllowedByListeners, field, "no selected listener of %s takes %ss from namespace %s", parent.Key, route.Kind, route.Namespace).
			Fix("select another listener, or have its owner change allowedRoutes")
	case len(found) == 0:
		return nil, layout.Faultf(gatewayv1.RouteReasonNoMatchingListenerHostname, field, "no selected listener of %s covers any of spec.hostnames", parent.Key).
			Fix("use a hostname that a listener covers")
	default:
		return found, nil
	}
}

// intersect returns, for each of a route's hostnames that meets the listener's, the narrower of the two.
func intersect(listener string, hostnames []gatewayv1.Hostname) (hosts []string) {
	if len(hostnames) == 0 {
		return []string{listener}
	}
	for _, hostname := range hostnames {
		host := strings.ToLower(string(hostname))
		if covers(host, listener) {
			host = listener
		}
		if covers(listener, host) && !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// covers reports whether every name that narrow stands for is one of wide's.
func covers(wide, narrow string) bool {
	suffix, wildcard := strings.CutPrefix(wide, "*")
	return wide == "" || wide == narrow || wildcard && strings.HasSuffix(narrow, suffix)
}
