package gateway

import (
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/pkg/mirror"
)

// The type table takes no generic functions, so each kind of route has its own three.

// HTTPServed reports whether the route has a parent of ours.
func HTTPServed(route *gatewayv1.HTTPRoute, in ParentInputs) bool {
	return in.servesRoute(route.Namespace, route.Spec.ParentRefs, route.Status.Parents)
}

// HTTPStatus gives the route's conditions for each parent of ours.
func HTTPStatus(route *gatewayv1.HTTPRoute, outcome mirror.Outcome[*Route], _ struct{}) (gatewayv1.HTTPRouteStatus, bool) {
	return statusOfRoute[gatewayv1.HTTPRouteStatus](route.Generation, outcome)
}

// MergeHTTP keeps other controllers' entries and transition times.
func MergeHTTP(current, desired gatewayv1.HTTPRouteStatus) gatewayv1.HTTPRouteStatus {
	return mergeRoute(current, desired)
}

// GRPCServed reports whether the route has a parent of ours.
func GRPCServed(route *gatewayv1.GRPCRoute, in ParentInputs) bool {
	return in.servesRoute(route.Namespace, route.Spec.ParentRefs, route.Status.Parents)
}

// GRPCStatus gives the route's conditions for each parent of ours.
func GRPCStatus(route *gatewayv1.GRPCRoute, outcome mirror.Outcome[*Route], _ struct{}) (gatewayv1.GRPCRouteStatus, bool) {
	return statusOfRoute[gatewayv1.GRPCRouteStatus](route.Generation, outcome)
}

// MergeGRPC keeps other controllers' entries and transition times.
func MergeGRPC(current, desired gatewayv1.GRPCRouteStatus) gatewayv1.GRPCRouteStatus {
	return mergeRoute(current, desired)
}

// TLSServed reports whether the route has a parent of ours.
func TLSServed(route *gatewayv1.TLSRoute, in ParentInputs) bool {
	return in.servesRoute(route.Namespace, route.Spec.ParentRefs, route.Status.Parents)
}

// TLSStatus gives the route's conditions for each parent of ours.
func TLSStatus(route *gatewayv1.TLSRoute, outcome mirror.Outcome[*Route], _ struct{}) (gatewayv1.TLSRouteStatus, bool) {
	return statusOfRoute[gatewayv1.TLSRouteStatus](route.Generation, outcome)
}

// MergeTLS keeps other controllers' entries and transition times.
func MergeTLS(current, desired gatewayv1.TLSRouteStatus) gatewayv1.TLSRouteStatus {
	return mergeRoute(current, desired)
}

// TCPServed reports whether the route has a parent of ours.
func TCPServed(route *gatewayv1.TCPRoute, in ParentInputs) bool {
	return in.servesRoute(route.Namespace, route.Spec.ParentRefs, route.Status.Parents)
}

// TCPStatus gives the route's conditions for each parent of ours.
func TCPStatus(route *gatewayv1.TCPRoute, outcome mirror.Outcome[*Route], _ struct{}) (gatewayv1.TCPRouteStatus, bool) {
	return statusOfRoute[gatewayv1.TCPRouteStatus](route.Generation, outcome)
}

// MergeTCP keeps other controllers' entries and transition times.
func MergeTCP(current, desired gatewayv1.TCPRouteStatus) gatewayv1.TCPRouteStatus {
	return mergeRoute(current, desired)
}

// UDPServed reports whether the route has a parent of ours.
func UDPServed(route *gatewayv1.UDPRoute, in ParentInputs) bool {
	return in.servesRoute(route.Namespace, route.Spec.ParentRefs, route.Status.Parents)
}

// UDPStatus gives the route's conditions for each parent of ours.
func UDPStatus(route *gatewayv1.UDPRoute, outcome mirror.Outcome[*Route], _ struct{}) (gatewayv1.UDPRouteStatus, bool) {
	return statusOfRoute[gatewayv1.UDPRouteStatus](route.Generation, outcome)
}

// MergeUDP keeps other controllers' entries and transition times.
func MergeUDP(current, desired gatewayv1.UDPRouteStatus) gatewayv1.UDPRouteStatus {
	return mergeRoute(current, desired)
}
