package gateway

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	gatewayxv1alpha1 "sigs.k8s.io/gateway-api/apisx/v1alpha1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/gateway/policy"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
	"github.com/signalbox-dev/signalbox/pkg/mirror"
	"github.com/signalbox-dev/signalbox/pkg/read"
)

const trafficPolicyKind = "XBackendTrafficPolicy"

type trafficPolicy = gatewayxv1alpha1.XBackendTrafficPolicy

var trafficPoliciesByTarget = layout.ByTarget(func(object *trafficPolicy) (refs []layout.TargetRef) {
	for _, ref := range object.Spec.TargetRefs {
		if ref.Group == "" {
			refs = append(refs, layout.TargetRef{LocalPolicyTargetReference: ref})
		}
	}
	return refs
})

// trafficPoliciesOf lists a Service's, oldest first. They guard nothing, so those that cannot be read are left out.
func trafficPoliciesOf(policies read.Reader[trafficPolicy], namespace, service string) []*trafficPolicy {
	found, _ := layout.PoliciesOn(policies, trafficPoliciesByTarget, layout.Target{Key: layout.Key{Kind: serviceKind, Namespace: namespace, Name: service}})
	return found
}

type trafficSettings struct {
	affinity *routing.Affinity
	budget   *routing.RetryBudget
}

func readTrafficPolicy(object *trafficPolicy, service string) (s trafficSettings, invalid *fault) {
	var err error
	if spec := object.Spec.SessionPersistence; spec != nil {
		s.affinity, err = policy.Affinity(spec, object.Namespace+"/"+service)
		if err != nil {
			return s, layout.Faultf(gatewayv1.PolicyReasonInvalid, "spec.sessionPersistence", "%v, so the policy is ignored", err).Fix("correct it")
		}
		// The session is the Service's, whichever route leads there.
		s.affinity.Path = "/"
	}
	if spec := object.Spec.RetryConstraint; spec != nil {
		s.budget, err = retryBudget(spec)
		if err != nil {
			return s, layout.Faultf(gatewayv1.PolicyReasonInvalid, "spec.retryConstraint", "%v, so the policy is ignored", err).Fix("correct it")
		}
	}
	return s, nil
}

func retryBudget(spec *gatewayxv1alpha1.RetryConstraint) (*routing.RetryBudget, error) {
	budget := ptr.Deref(spec.Budget, gatewayxv1alpha1.BudgetDetails{})
	floor := ptr.Deref(spec.MinRetryRate, gatewayxv1alpha1.RequestRate{})
	interval, err := layout.Duration(budget.Interval)
	minInterval, minErr := layout.Duration(floor.Interval)
	return &routing.RetryBudget{
		Percent: ptr.Deref(budget.Percent, 20), Interval: cmp.Or(interval, 10*time.Second),
		MinRetries: ptr.Deref(floor.Count, 10), MinInterval: cmp.Or(minInterval, time.Second),
	}, cmp.Or(err, minErr)
}

func (t *translation) applyTrafficPolicy(b *routing.Backend) {
	for i, object := range trafficPoliciesOf(t.in.Traffic, b.Service.Namespace, b.Service.Name) {
		t.Marks = append(t.Marks, appliesThrough(layout.Key{Kind: trafficPolicyKind, Namespace: object.Namespace, Name: object.Name}, t.gateway))
		settings, invalid := readTrafficPolicy(object, b.Service.Name)
		if i > 0 || invalid != nil {
			continue
		}
		t.noteBackendPolicy(trafficPolicyKind, object)
		b.RetryBudget = settings.budget
		if settings.affinity != nil {
			b.Balancing = &routing.Balancing{Affinity: settings.affinity}
		}
	}
}

func (t *translation) noteBackendPolicy(kind string, object metav1.Object) {
	name := layout.Key{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()}.String()
	if !slices.Contains(t.backendPolicies, name) {
		t.backendPolicies = append(t.backendPolicies, name)
	}
}

// TrafficPolicyInputs is what checking an XBackendTrafficPolicy reads.
type TrafficPolicyInputs struct {
	Parents  ParentInputs
	Services read.Reader[corev1.Service]
	Policies read.Reader[gatewayxv1alpha1.XBackendTrafficPolicy]
}

// TrafficPolicyServed reports whether a Gateway of ours could use the policy, or once did.
func TrafficPolicyServed(object *gatewayxv1alpha1.XBackendTrafficPolicy, in ParentInputs) bool {
	return in.servesPolicy(&object.Status)
}

// TrafficPolicy checks an XBackendTrafficPolicy and its targets.
func TrafficPolicy(object *gatewayxv1alpha1.XBackendTrafficPolicy, in TrafficPolicyInputs) *AttachedPolicy {
	p := in.Parents.newAttachedPolicy(trafficPolicyKind, object)
	_, invalid := readTrafficPolicy(object, "")
	p.refused = note(&p.Config, invalid)
	for i, ref := range object.Spec.TargetRefs {
		target, field := layout.TargetOf(object.Namespace, layout.TargetRef{LocalPolicyTargetReference: ref}), indexed("spec.targetRefs", i)
		if ref.Group != "" || ref.Kind != serviceKind {
			refuseKindOfTarget(p, target, field, "a Service")
			continue
		}
		_, err := in.Services.Get(target.Namespace, target.Name)
		in.Parents.checkTarget(p, target, field, nil, err)
		if others := trafficPoliciesOf(in.Policies, target.Namespace, target.Name); len(others) > 0 && others[0].Name != object.Name {
			older := layout.Faultf(gatewayv1.PolicyReasonConflicted, field, "the older %s %s has the same target", trafficPolicyKind, others[0].Name).Fix("keep one of the two")
			p.refused = cmp.Or(p.refused, note(&p.Config, older))
		}
	}
	return p
}

// TrafficPolicyStatus gives the policy's conditions for each Gateway that has a route to one of its targets.
func TrafficPolicyStatus(object *gatewayxv1alpha1.XBackendTrafficPolicy, outcome mirror.Outcome[*AttachedPolicy], in CountInputs) (gatewayv1.PolicyStatus, bool) {
	return outcome.Result.status(object.Generation, in.Counter)
}
