package routes

import (
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/pkg/provision"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

// checkInView refuses a route that is served, and whose Gateway, class or backend is now out of view.
// That is not its owner's doing, so it must not look like the route being detached.
func (in Inputs) checkInView(r *route) error {
	const remedy = "until it is back, what NetBird has for this route stays as it is"
	for _, ref := range r.parents {
		key, isGateway := gatewayOf(ref, r.GetNamespace())
		if !isGateway || !r.isAcceptedBy(ref) {
			continue
		}
		if !in.Settings.Watched.Has(key.Namespace) {
			return provision.Terminal(*refusal("NotWatched", "spec.parentRefs", remedy, "the namespace of the Gateway %s is not watched", key))
		}
		gateway, err := in.Parents.Gateways.Get(key.Namespace, key.Name)
		if err != nil || gateway.DeletionTimestamp != nil {
			continue
		}
		if _, err := in.Parents.Classes.Get("", string(gateway.Spec.GatewayClassName)); errors.Is(err, read.ErrNotFound) {
			return provision.Terminal(*refusal("ClassMissing", "spec.parentRefs", remedy, "the GatewayClass of the Gateway %s is gone", key))
		}
		for _, b := range r.backends {
			if !in.Settings.Watched.Has(b.service.Namespace) && r.hasCondition(ref, resolvedRefs) {
				return provision.Terminal(*refusal("NotWatched", b.field, remedy, "the namespace of the Service %s is not watched", b.service))
			}
		}
	}
	return nil
}

func (r *route) isAcceptedBy(ref gatewayv1.ParentReference) bool {
	return r.hasCondition(ref, accepted)
}

// hasCondition counts only what was written for the present spec, so that the owner's edits take effect.
func (r *route) hasCondition(ref gatewayv1.ParentReference, kind string) bool {
	return slices.ContainsFunc(r.status, func(entry gatewayv1.RouteParentStatus) bool {
		condition := meta.FindStatusCondition(entry.Conditions, kind)
		isCurrent := condition != nil && condition.Status == "True" && condition.ObservedGeneration == r.GetGeneration()
		return isCurrent && entry.ControllerName == controllerName && equality.Semantic.DeepEqual(entry.ParentRef, ref)
	})
}
