package gateway

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// AttachedPolicy is the translation of a policy that routes and listeners carry out, and that itself has only a status.
type AttachedPolicy struct {
	routing.Config
	key        layout.Key
	controller gatewayv1.GatewayController
	// gateways are all of ours. named are those that the policy names, by themselves or through a ListenerSet.
	gateways, named []types.NamespacedName
	missing         []missingTarget
	// conflict is set if an older policy has a setting of this one's.
	refused, unresolved, conflict *fault
}

type missingTarget struct {
	layout.Target
	fault *fault
}

// appliesThrough counts the routes of a Gateway that a policy applies to.
func appliesThrough(policy layout.Key, gateway types.NamespacedName) routing.Mark {
	return routing.Mark("policy/" + policy.String() + "/" + gateway.String())
}

// refusedThrough counts those of them that could not carry it out.
func refusedThrough(policy layout.Key, gateway types.NamespacedName) routing.Mark {
	return routing.Mark("refused-policy/" + policy.String() + "/" + gateway.String())
}

// servesPolicy reports whether a Gateway of ours could use a policy with this status, or once did.
func (in ParentInputs) servesPolicy(status *gatewayv1.PolicyStatus) bool {
	isOurs := func(ancestor gatewayv1.PolicyAncestorStatus) bool {
		return ancestor.ControllerName == in.Layout.Settings.Controller()
	}
	return in.Layout.Settings.Offline || len(in.ours()) > 0 || slices.ContainsFunc(status.Ancestors, isOurs)
}

// newAttachedPolicy learns which Gateways use the policy from counts, so that it need not follow routes.
func (in ParentInputs) newAttachedPolicy(kind string, object metav1.Object) *AttachedPolicy {
	p := &AttachedPolicy{
		key: layout.Key{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()}, controller: in.Layout.Settings.Controller(), gateways: in.ours(),
	}
	for _, gateway := range p.gateways {
		p.Observes = append(p.Observes, appliesThrough(p.key, gateway), refusedThrough(p.key, gateway))
	}
	return p
}

// listenerNames also notes the target's Gateway, if that is ours.
func (in ParentInputs) listenerNames(p *AttachedPolicy, target layout.Target) (names []string, err error) {
	if parent := in.parent(target.Key); parent != nil {
		p.named = append(p.named, parent.Gateway)
	}
	if target.Kind == layout.ListenerSetKind {
		return sectionsOf(in.Layout.Sets, target, func(set *gatewayv1.ListenerSet) []gatewayv1.ListenerEntry { return set.Spec.Listeners },
			func(listener gatewayv1.ListenerEntry) *gatewayv1.SectionName { return &listener.Name })
	}
	return sectionsOf(in.Gateways, target, func(gateway *gatewayv1.Gateway) []gatewayv1.Listener { return gateway.Spec.Listeners },
		func(listener gatewayv1.Listener) *gatewayv1.SectionName { return &listener.Name })
}

func sectionsOf[T, S any](objects read.Reader[T], target layout.Target, sections func(*T) []S, name func(S) *gatewayv1.SectionName) (names []string, err error) {
	object, err := objects.Get(target.Namespace, target.Name)
	if err != nil {
		return nil, err
	}
	for _, section := range sections(object) {
		names = append(names, string(ptr.Deref(name(section), "")))
	}
	return names, nil
}

// checkTarget takes the names of the target's listeners or rules, and the error in reading it.
func (in ParentInputs) checkTarget(p *AttachedPolicy, target layout.Target, field string, sections []string, err error) {
	const notFound = gatewayv1.PolicyReasonTargetNotFound
	var missing *fault
	switch {
	case errors.Is(err, read.ErrNotFound) && in.Layout.Settings.Offline:
		p.Findings.Add(report.Notef(string(notFound), field, "%s is not among these objects, so it was not checked", target.Key))
	case errors.Is(err, read.ErrNotFound):
		missing = waiting(notFound, field, "%s does not exist", target.Key).Fix("create it, or correct the name")
	case err == nil && target.Section != "" && !slices.Contains(sections, target.Section):
		missing = layout.Faultf(notFound, field, "%s has no listener or rule named %s, so the policy does not apply there", target.Key, target.Section).Fix("correct the sectionName")
	}
	if missing != nil {
		p.missing = append(p.missing, missingTarget{target, note(&p.Config, missing)})
	}
}

// checkConflict takes the settings of this policy, and those of an older one with the same target.
func checkConflict[S any](p *AttachedPolicy, own, older *S, olderName string) {
	theirs := fieldsOf(older)
	for _, field := range slices.Sorted(maps.Keys(fieldsOf(own))) {
		if theirs[field] != nil && field != "targetRefs" {
			conflict := waiting(gatewayv1.PolicyReasonConflicted, "spec."+field, "the older %s %s sets this for the same target, and comes first", p.key.Kind, olderName).
				Fix("keep it in one of the two")
			p.conflict = cmp.Or(p.conflict, note(&p.Config, conflict))
		}
	}
}

// fieldsOf has the fields that are set, by the names that users know.
func fieldsOf[S any](settings *S) (fields map[string]json.RawMessage) {
	// It is an API type, so neither can fail.
	encoded, _ := json.Marshal(settings)
	_ = json.Unmarshal(encoded, &fields)
	return fields
}

func (p *AttachedPolicy) status(generation int64, counter routing.Counter) (status gatewayv1.PolicyStatus, write bool) {
	add := func(target layout.Target, refused *fault) {
		c := conditions{generation: generation}
		c.setTrueUnless(accepted, p.refused, refused)
		c.setTrueUnless(resolvedRefs, p.unresolved)
		if p.conflict != nil {
			c.set(conflicted, metav1.ConditionTrue, p.conflict.Reason, p.conflict.Finding.String())
		}
		ref := gatewayv1.ParentReference{
			Group: new(gatewayv1.Group(gatewayv1.GroupName)), Kind: new(gatewayv1.Kind(target.Kind)),
			Namespace: new(gatewayv1.Namespace(target.Namespace)), Name: gatewayv1.ObjectName(target.Name),
		}
		if target.Kind == serviceKind {
			*ref.Group = ""
		}
		if target.Section != "" {
			ref.SectionName = new(gatewayv1.SectionName(target.Section))
		}
		status.Ancestors = append(status.Ancestors, gatewayv1.PolicyAncestorStatus{AncestorRef: ref, ControllerName: p.controller, Conditions: c.list})
	}
	for i, missing := range p.missing {
		if !slices.ContainsFunc(p.missing[:i], func(other missingTarget) bool { return other.Target == missing.Target }) {
			add(missing.Target, missing.fault)
		}
	}
	for _, gateway := range p.gateways {
		if counter.Count(appliesThrough(p.key, gateway)) == 0 && !slices.Contains(p.named, gateway) {
			continue
		}
		var refused *fault
		if counter.Count(refusedThrough(p.key, gateway)) > 0 {
			refused = layout.Faultf(gatewayv1.PolicyReasonInvalid, "spec.nginx", "this cannot be carried out, so its routes answer 503").Fix("see their status")
		}
		add(layout.Target{Key: layout.Key{Kind: layout.GatewayKind, Namespace: gateway.Namespace, Name: gateway.Name}}, refused)
	}
	if len(status.Ancestors) == 0 {
		status.Ancestors = noAncestors(p.controller)
	}
	return status, true
}
