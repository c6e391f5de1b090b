package gateway

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
)

// The types of condition that this controller writes. Every kind spells them alike.
const (
	accepted         = string(gatewayv1.GatewayConditionAccepted)
	programmed       = string(gatewayv1.GatewayConditionProgrammed)
	resolvedRefs     = string(gatewayv1.GatewayConditionResolvedRefs)
	insecureFrontend = string(gatewayv1.GatewayConditionInsecureFrontendValidationMode)
	conflicted       = string(gatewayv1.ListenerConditionConflicted)
	overlapping      = string(gatewayv1.ListenerConditionOverlappingTLSConfig)
	partiallyInvalid = string(gatewayv1.RouteConditionPartiallyInvalid)
)

var ownConditions = []string{accepted, programmed, resolvedRefs, insecureFrontend, conflicted, overlapping, partiallyInvalid}

var whenTrue = map[string]string{
	accepted:     "Accepted by " + layout.Controller,
	programmed:   "Served by " + layout.Controller,
	resolvedRefs: "All references are resolved",
}

// maxMessage is well within what the API takes, whatever a user's text adds.
const maxMessage = 4096

// conditions builds the list for one generation of an object.
type conditions struct {
	generation int64
	list       []metav1.Condition
}

func (c *conditions) set(kind string, status metav1.ConditionStatus, reason, message string) {
	if len(message) > maxMessage {
		message = string([]rune(message[:maxMessage]))
	}
	c.list = append(c.list, metav1.Condition{Type: kind, Status: status, Reason: reason, Message: message, ObservedGeneration: c.generation})
}

// setTrueUnless sets a condition to True, or else to False with the first fault.
func (c *conditions) setTrueUnless(kind string, faults ...*fault) {
	if first := cmp.Or(faults...); first != nil {
		c.set(kind, metav1.ConditionFalse, first.Reason, first.Finding.String())
	} else {
		c.set(kind, metav1.ConditionTrue, kind, whenTrue[kind])
	}
}

// note reports the faults that are not nil, and returns the first.
func note(config *routing.Config, faults ...*fault) *fault {
	for _, f := range faults {
		if f != nil {
			config.Findings.Add(f.Finding)
		}
	}
	return cmp.Or(faults...)
}

// mergeConditions keeps transition times, the stored order, and conditions of other controllers' types.
func mergeConditions(current, desired []metav1.Condition) []metav1.Condition {
	merged := slices.DeleteFunc(slices.Clone(current), func(c metav1.Condition) bool {
		return slices.Contains(ownConditions, c.Type) && meta.FindStatusCondition(desired, c.Type) == nil
	})
	for _, condition := range desired {
		meta.SetStatusCondition(&merged, condition)
	}
	return merged
}

// mergeEntries replaces our entries of a list where they stand, so that two
// controllers never fight over its order. It returns no nil, which the API refuses.
func mergeEntries[E any](current, desired []E, ours func(*E) bool, same func(a, b *E) bool, conditionsOf func(*E) *[]metav1.Condition) []E {
	merged, left := make([]E, 0, len(current)+len(desired)), slices.Clone(desired)
	add := func(entry E, stored []metav1.Condition) {
		*conditionsOf(&entry) = mergeConditions(stored, *conditionsOf(&entry))
		merged = append(merged, entry)
	}
	for i := range current {
		if stored := &current[i]; !ours(stored) {
			merged = append(merged, *stored)
		} else if at := slices.IndexFunc(left, func(entry E) bool { return same(stored, &entry) }); at >= 0 {
			add(left[at], *conditionsOf(stored))
			left = slices.Delete(left, at, at+1)
		}
	}
	for _, entry := range left {
		add(entry, nil)
	}
	return merged
}

func mergeListeners[L gatewayv1.ListenerStatus | gatewayv1.ListenerEntryStatus](current, desired []L) (merged []L) {
	for _, entry := range desired {
		listener := gatewayv1.ListenerStatus(entry)
		var stored []metav1.Condition
		if at := slices.IndexFunc(current, func(l L) bool { return gatewayv1.ListenerStatus(l).Name == listener.Name }); at >= 0 {
			stored = gatewayv1.ListenerStatus(current[at]).Conditions
		}
		listener.Conditions = mergeConditions(stored, listener.Conditions)
		merged = append(merged, L(listener))
	}
	return merged
}

// pendingConditions returns the conditions for an object that is no longer ours, or nil
// if the stored ones make no claim of ours, as when its new controller has written.
func pendingConditions(current []metav1.Condition) []metav1.Condition {
	if !slices.ContainsFunc(current, func(c metav1.Condition) bool {
		return c.Message == whenTrue[accepted] || c.Message == whenTrue[programmed]
	}) {
		return nil
	}
	var c conditions
	for _, kind := range []string{accepted, programmed} {
		c.set(kind, metav1.ConditionUnknown, string(gatewayv1.GatewayReasonPending), "Waiting for controller")
	}
	return c.list
}

// MergeClass keeps transition times and others' conditions.
func MergeClass(current, desired gatewayv1.GatewayClassStatus) gatewayv1.GatewayClassStatus {
	desired.Conditions = mergeConditions(current.Conditions, desired.Conditions)
	return desired
}

// MergeGateway keeps transition times and others' conditions.
func MergeGateway(current, desired gatewayv1.GatewayStatus) gatewayv1.GatewayStatus {
	if desired.Conditions == nil {
		desired.Conditions = pendingConditions(current.Conditions)
		if desired.Conditions == nil {
			return current
		}
	}
	desired.Conditions, desired.Listeners = mergeConditions(current.Conditions, desired.Conditions), mergeListeners(current.Listeners, desired.Listeners)
	return desired
}

// MergeListenerSet keeps transition times and others' conditions.
func MergeListenerSet(current, desired gatewayv1.ListenerSetStatus) gatewayv1.ListenerSetStatus {
	if desired.Conditions == nil {
		desired.Conditions = pendingConditions(current.Conditions)
		if desired.Conditions == nil {
			return current
		}
	}
	desired.Conditions, desired.Listeners = mergeConditions(current.Conditions, desired.Conditions), mergeListeners(current.Listeners, desired.Listeners)
	return desired
}

// routeStatus is the status of any kind of route.
type routeStatus interface {
	gatewayv1.HTTPRouteStatus | gatewayv1.GRPCRouteStatus | gatewayv1.TLSRouteStatus | gatewayv1.TCPRouteStatus | gatewayv1.UDPRouteStatus
}
