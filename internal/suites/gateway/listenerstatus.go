package gateway

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
	"github.com/signalbox-dev/signalbox/pkg/mirror"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// CountInputs is what a status with counts reads.
type CountInputs struct {
	Counter routing.Counter
}

// Status gives a Gateway's conditions, addresses and listeners.
func Status(gateway *gatewayv1.Gateway, outcome mirror.Outcome[*Listeners], in CountInputs) (status gatewayv1.GatewayStatus, write bool) {
	l := outcome.Result
	if l.parent == nil {
		return status, false
	}
	c, listeners := in.conditionsOf(gateway.Generation, outcome)
	var unresolved *fault
	if at := slices.IndexFunc(l.listeners, func(one listener) bool { return one.unresolved != nil }); at >= 0 {
		unresolved = &fault{Reason: string(gatewayv1.GatewayReasonListenersNotResolved), Finding: l.listeners[at].unresolved.Finding}
	}
	c.setTrueUnless(resolvedRefs, l.unresolved, unresolved)
	if l.insecure {
		c.set(insecureFrontend, metav1.ConditionTrue, string(gatewayv1.GatewayReasonConfigurationChanged), "Clients without a valid certificate are admitted")
	}
	return gatewayv1.GatewayStatus{
		Addresses: l.addresses, Conditions: c.list, Listeners: listeners, AttachedListenerSets: new(int32(in.Counter.Count(setsOf(l.parent.Gateway)))),
	}, true
}

// ListenerSetStatus gives a ListenerSet's conditions and listeners.
func ListenerSetStatus(set *gatewayv1.ListenerSet, outcome mirror.Outcome[*Listeners], in CountInputs) (status gatewayv1.ListenerSetStatus, write bool) {
	if outcome.Result.parent == nil {
		return status, false
	}
	c, listeners := in.conditionsOf(set.Generation, outcome)
	for _, one := range listeners {
		status.Listeners = append(status.Listeners, gatewayv1.ListenerEntryStatus(one))
	}
	status.Conditions = c.list
	return status, true
}

// conditionsOf gives the conditions Accepted and Programmed, and each listener's status.
func (in CountInputs) conditionsOf(generation int64, outcome mirror.Outcome[*Listeners]) (c conditions, statuses []gatewayv1.ListenerStatus) {
	l := outcome.Result
	c.generation = generation
	var (
		refused, others []string
		idle            *fault
		serving         bool
	)
	for _, one := range l.listeners {
		one.refused = cmp.Or(one.refused, unopened(outcome, one.Field))
		if one.refused != nil {
			refused = append(refused, string(one.Name))
		} else {
			others = append(others, string(one.Name))
		}
		unprogrammed := one.unprogrammed(outcome)
		idle, serving = cmp.Or(idle, unprogrammed), serving || unprogrammed == nil
		statuses = append(statuses, one.status(generation, unprogrammed, in.Counter))
	}

	if l.refused == nil && len(refused) > 0 {
		c.set(accepted, metav1.ConditionTrue, string(gatewayv1.GatewayReasonListenersNotValid),
			"These listeners are not accepted: "+strings.Join(refused, ", ")+". These are: "+cmp.Or(strings.Join(others, ", "), "none"))
	} else {
		c.setTrueUnless(accepted, l.refused)
	}
	if serving {
		idle = nil
	}
	c.setTrueUnless(programmed, l.unprogrammed, idle)
	return c, statuses
}

// dataPlaneRefusals are the refusals that came after the translation.
func dataPlaneRefusals(all, translated []report.Finding) (refusals []report.Finding) {
	for _, finding := range all {
		if finding.Severity == report.Refusal && !slices.Contains(translated, finding) {
			refusals = append(refusals, finding)
		}
	}
	return refusals
}

// unopened is why the data plane does not serve the listener at a field, or nil.
func unopened(outcome mirror.Outcome[*Listeners], field string) *fault {
	for _, finding := range dataPlaneRefusals(outcome.Findings, outcome.Result.Findings) {
		if finding.Field == field {
			return &fault{Reason: string(gatewayv1.ListenerReasonPortUnavailable), Finding: finding}
		}
	}
	return nil
}

func (l *listener) unprogrammed(outcome mirror.Outcome[*Listeners]) *fault {
	switch invalid := cmp.Or(l.refused, l.invalid); {
	case l.Conflicted:
		return invalid
	case invalid != nil:
		return &fault{Reason: string(gatewayv1.ListenerReasonInvalid), Finding: invalid.Finding}
	case l.pending == nil && !outcome.Served && len(dataPlaneRefusals(outcome.Findings, outcome.Result.Findings)) == 0:
		return layout.Faultf(gatewayv1.ListenerReasonPending, l.Field, "the data plane has yet to open the listener")
	default:
		return l.pending
	}
}

func (l *listener) status(generation int64, unprogrammed *fault, counter routing.Counter) gatewayv1.ListenerStatus {
	c := conditions{generation: generation}
	c.setTrueUnless(accepted, l.refused)
	c.setTrueUnless(resolvedRefs, l.unresolved)
	c.setTrueUnless(programmed, unprogrammed)
	if l.Conflicted {
		c.set(conflicted, metav1.ConditionTrue, l.refused.Reason, l.refused.Finding.String())
	}
	if l.Overlaps {
		c.set(overlapping, metav1.ConditionTrue, string(gatewayv1.ListenerReasonOverlappingHostnames),
			"Another listener on this port covers some of the same names; a request on a connection made for the other gets 421")
	}
	kinds := make([]gatewayv1.RouteGroupKind, len(l.Kinds))
	for i, kind := range l.Kinds {
		kinds[i] = gatewayv1.RouteGroupKind{Group: new(gatewayv1.Group(gatewayv1.GroupName)), Kind: gatewayv1.Kind(kind)}
	}
	return gatewayv1.ListenerStatus{Name: l.Name, SupportedKinds: kinds, AttachedRoutes: int32(counter.Count(attachedTo(l.Listener))), Conditions: c.list}
}
