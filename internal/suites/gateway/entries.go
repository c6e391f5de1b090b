package gateway

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// Several installations may have entries in one status, and a merge is given no settings.
// So it learns whose entries to replace from the desired ones. Where we want none,
// one entry without conditions names the controller, and is never stored.

func noParents(controller gatewayv1.GatewayController) []gatewayv1.RouteParentStatus {
	return []gatewayv1.RouteParentStatus{{ControllerName: controller}}
}

func noAncestors(controller gatewayv1.GatewayController) []gatewayv1.PolicyAncestorStatus {
	return []gatewayv1.PolicyAncestorStatus{{ControllerName: controller}}
}

// MergeRoute keeps other controllers' entries and transition times.
func MergeRoute[S routeStatus](current, desired S) S {
	wanted := gatewayv1.HTTPRouteStatus(desired).Parents
	// A route is served for as long as it has an entry of ours, so one that is not has none to remove.
	if len(wanted) == 0 {
		return current
	}
	controller := wanted[0].ControllerName
	wanted = slices.DeleteFunc(slices.Clone(wanted), func(p gatewayv1.RouteParentStatus) bool { return len(p.Conditions) == 0 })
	merged := mergeEntries(gatewayv1.HTTPRouteStatus(current).Parents, wanted,
		func(p *gatewayv1.RouteParentStatus) bool { return p.ControllerName == controller },
		func(a, b *gatewayv1.RouteParentStatus) bool {
			return equality.Semantic.DeepEqual(a.ParentRef, b.ParentRef)
		},
		func(p *gatewayv1.RouteParentStatus) *[]metav1.Condition { return &p.Conditions })
	return S{RouteStatus: gatewayv1.RouteStatus{Parents: merged}}
}

// MergePolicy keeps other controllers' ancestors, and adds none beyond the API's limit.
func MergePolicy(current, desired gatewayv1.PolicyStatus) gatewayv1.PolicyStatus {
	const maxAncestors = 16
	if len(desired.Ancestors) == 0 {
		return current
	}
	controller := desired.Ancestors[0].ControllerName
	wanted := slices.DeleteFunc(slices.Clone(desired.Ancestors), func(a gatewayv1.PolicyAncestorStatus) bool { return len(a.Conditions) == 0 })
	merged := mergeEntries(current.Ancestors, wanted,
		func(a *gatewayv1.PolicyAncestorStatus) bool { return a.ControllerName == controller },
		func(a, b *gatewayv1.PolicyAncestorStatus) bool {
			return equality.Semantic.DeepEqual(a.AncestorRef, b.AncestorRef)
		},
		func(a *gatewayv1.PolicyAncestorStatus) *[]metav1.Condition { return &a.Conditions })
	return gatewayv1.PolicyStatus{Ancestors: merged[:min(len(merged), maxAncestors)]}
}
