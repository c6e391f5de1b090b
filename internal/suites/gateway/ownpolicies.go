package gateway

import (
	"slices"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/suites/gateway/policy"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/certs"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
	"github.com/signalbox-dev/signalbox/pkg/apis/signalbox/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/mirror"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

// RoutePolicyInputs is what checking a RoutePolicy reads.
type RoutePolicyInputs struct {
	Parents  ParentInputs
	Attached policy.Inputs
	HTTP     read.Reader[gatewayv1.HTTPRoute]
	GRPC     read.Reader[gatewayv1.GRPCRoute]
	TLS      read.Reader[gatewayv1.TLSRoute]
	TCP      read.Reader[gatewayv1.TCPRoute]
	UDP      read.Reader[gatewayv1.UDPRoute]
}

// RoutePolicyServed reports whether a Gateway of ours could use the policy, or once did.
func RoutePolicyServed(object *v1alpha1.RoutePolicy, in ParentInputs) bool {
	return in.servesPolicy(&object.Status)
}

var secretReasons = []string{certs.ReasonSecretNotFound, certs.ReasonSecretUnreadable, policy.ReasonInvalidSecret}

// RoutePolicy checks a policy and its targets.
func RoutePolicy(object *v1alpha1.RoutePolicy, in RoutePolicyInputs) *AttachedPolicy {
	p := in.Parents.newAttachedPolicy(v1alpha1.RoutePolicyKind, object)
	own, err := in.Attached.Get(object.Namespace, object.Name)
	if err != nil {
		return p // It has just changed, and will be translated again.
	}
	p.Findings.Add(own.Findings...)
	if refusal := own.Refusal; refusal != nil {
		p.refused = &fault{Reason: string(gatewayv1.PolicyReasonInvalid), Finding: *refusal}
		if slices.Contains(secretReasons, refusal.Reason) {
			p.unresolved = &fault{Reason: refusal.Reason, Finding: *refusal}
		}
	}
	for i, ref := range object.Spec.TargetRefs {
		target, field := layout.TargetOf(object.Namespace, ref), indexed("spec.targetRefs", i)
		sections, err := in.sections(p, target, field)
		in.Parents.checkTarget(p, target, field, sections, err)
		others, _ := layout.PoliciesOn(in.Attached.Policies, policy.ByTarget, target) // This policy came from the same list.
		for _, other := range others {
			if layout.CompareAge(other, object) < 0 {
				checkConflict(p, &object.Spec.Settings, &other.Spec.Settings, other.Name)
			}
		}
	}
	return p
}

func (in RoutePolicyInputs) sections(p *AttachedPolicy, target layout.Target, field string) ([]string, error) {
	switch target.Kind {
	case layout.GatewayKind, layout.ListenerSetKind:
		return in.Parents.listenerNames(p, target)
	case layout.HTTPRoute:
		return sectionsOf(in.HTTP, target, func(r *gatewayv1.HTTPRoute) []gatewayv1.HTTPRouteRule { return r.Spec.Rules },
			func(rule gatewayv1.HTTPRouteRule) *gatewayv1.SectionName { return rule.Name })
	case layout.GRPCRoute:
		return sectionsOf(in.GRPC, target, func(r *gatewayv1.GRPCRoute) []gatewayv1.GRPCRouteRule { return r.Spec.Rules },
			func(rule gatewayv1.GRPCRouteRule) *gatewayv1.SectionName { return rule.Name })
	case layout.TLSRoute:
		return sectionsOf(in.TLS, target, func(r *gatewayv1.TLSRoute) []gatewayv1.TLSRouteRule { return r.Spec.Rules },
			func(rule gatewayv1.TLSRouteRule) *gatewayv1.SectionName { return rule.Name })
	case layout.TCPRoute:
		return sectionsOf(in.TCP, target, func(r *gatewayv1.TCPRoute) []gatewayv1.TCPRouteRule { return r.Spec.Rules },
			func(rule gatewayv1.TCPRouteRule) *gatewayv1.SectionName { return rule.Name })
	case layout.UDPRoute:
		return sectionsOf(in.UDP, target, func(r *gatewayv1.UDPRoute) []gatewayv1.UDPRouteRule { return r.Spec.Rules },
			func(rule gatewayv1.UDPRouteRule) *gatewayv1.SectionName { return rule.Name })
	default:
		refuseKindOfTarget(p, target, field, "a Gateway, a ListenerSet or a route")
		return []string{target.Section}, nil
	}
}

func refuseKindOfTarget(p *AttachedPolicy, target layout.Target, field, kinds string) {
	p.refused = note(&p.Config, layout.Faultf(gatewayv1.PolicyReasonInvalid, field, "the policy does not apply to the kind %s", target.Kind).Fix("name %s", kinds))
}

// RoutePolicyStatus gives the policy's conditions for each Gateway through which it applies.
func RoutePolicyStatus(object *v1alpha1.RoutePolicy, outcome mirror.Outcome[*AttachedPolicy], in CountInputs) (gatewayv1.PolicyStatus, bool) {
	return outcome.Result.status(object.Generation, in.Counter)
}

// ListenerPolicyServed reports whether a Gateway of ours could use the policy, or once did.
func ListenerPolicyServed(object *v1alpha1.ListenerPolicy, in ParentInputs) bool {
	return in.servesPolicy(&object.Status)
}

// ListenerPolicy checks a policy and its targets.
func ListenerPolicy(object *v1alpha1.ListenerPolicy, in ParentInputs) *AttachedPolicy {
	p := in.newAttachedPolicy(v1alpha1.ListenerPolicyKind, object)
	_, invalid := layout.ReadListenerPolicy(&object.Spec)
	p.refused = note(&p.Config, invalid)
	for i, ref := range object.Spec.TargetRefs {
		target, field := layout.TargetOf(object.Namespace, ref), indexed("spec.targetRefs", i)
		if target.Kind != layout.GatewayKind && target.Kind != layout.ListenerSetKind {
			refuseKindOfTarget(p, target, field, "a Gateway or a ListenerSet")
			continue
		}
		sections, err := in.listenerNames(p, target)
		in.checkTarget(p, target, field, sections, err)
		others, _ := layout.PoliciesOn(in.Layout.Policies, layout.ListenerPoliciesByTarget, target) // This policy came from the same list.
		for _, other := range others {
			if layout.CompareAge(other, object) < 0 {
				checkConflict(p, &object.Spec, &other.Spec, other.Name)
			}
		}
	}
	return p
}

// ListenerPolicyStatus gives the policy's conditions for each Gateway through which it applies.
func ListenerPolicyStatus(object *v1alpha1.ListenerPolicy, outcome mirror.Outcome[*AttachedPolicy], in CountInputs) (gatewayv1.PolicyStatus, bool) {
	return outcome.Result.status(object.Generation, in.Counter)
}
