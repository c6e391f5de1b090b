package gateway

import (
	"cmp"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/backend"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
	"github.com/signalbox-dev/signalbox/pkg/mirror"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// ReasonBackendTLS is the reason of a finding about a backend that cannot be reached securely.
const ReasonBackendTLS = "BackendTLSUnusable"

type target = gatewayv1.LocalPolicyTargetReferenceWithSectionName

func isService(ref target) bool { return ref.Group == "" && ref.Kind == serviceKind }

var policiesOfService = &read.Index[gatewayv1.BackendTLSPolicy]{Keys: func(policy *gatewayv1.BackendTLSPolicy) (names []string) {
	for _, ref := range policy.Spec.TargetRefs {
		if isService(ref) {
			names = append(names, string(ref.Name))
		}
	}
	return names
}}

// oldestFor returns the oldest policy that names exactly this port, or for "" the whole Service.
func oldestFor(policies []*gatewayv1.BackendTLSPolicy, service, port string) (oldest *gatewayv1.BackendTLSPolicy) {
	for _, policy := range policies {
		if (oldest == nil || layout.CompareAge(policy, oldest) < 0) && slices.ContainsFunc(policy.Spec.TargetRefs, func(ref target) bool {
			return isService(ref) && string(ref.Name) == service && string(ptr.Deref(ref.SectionName, "")) == port
		}) {
			oldest = policy
		}
	}
	return oldest
}

// policyFor returns the policy for a Service's port, or nil.
func policyFor(policies []*gatewayv1.BackendTLSPolicy, service, port string) *gatewayv1.BackendTLSPolicy {
	return cmp.Or(oldestFor(policies, service, port), oldestFor(policies, service, ""))
}

type tlsOf types.NamespacedName

// sharedTLS is backendTLS for routes, which need not parse the same bundles again.
func (in ReferenceInputs) sharedTLS(memo read.Memo, policies read.Reader[gatewayv1.BackendTLSPolicy], policy *gatewayv1.BackendTLSPolicy) *routing.BackendTLS {
	return read.Shared(memo, tlsOf{Namespace: policy.Namespace, Name: policy.Name}, in, func(key tlsOf, in ReferenceInputs) *routing.BackendTLS {
		policy, err := policies.Get(key.Namespace, key.Name)
		if err != nil {
			return nil
		}
		settings, _, _ := in.backendTLS(policy)
		return settings
	})
}

// backendTLS returns a policy's settings, or else why it is refused, and its broken references.
func (in ReferenceInputs) backendTLS(policy *gatewayv1.BackendTLSPolicy) (settings *routing.BackendTLS, refused *fault, unresolved []*fault) {
	validation := &policy.Spec.Validation
	settings = &routing.BackendTLS{ServerName: string(validation.Hostname), SendSNI: true, Verify: true}
	for _, name := range validation.SubjectAltNames {
		settings.Names = append(settings.Names, cmp.Or(string(name.Hostname), string(name.URI)))
	}
	if len(validation.CACertificateRefs) == 0 {
		if ptr.Deref(validation.WellKnownCACertificates, "") != gatewayv1.WellKnownCACertificatesSystem {
			return nil, layout.Faultf(gatewayv1.PolicyReasonInvalid, "spec.validation", "no known CA certificates are named, so requests for the Service fail").
				Fix("add caCertificateRefs, or set wellKnownCACertificates to System"), nil
		}
		return settings, nil, nil
	}
	var refs []reference
	for i, ref := range validation.CACertificateRefs {
		refs = append(refs, refer(layout.Key{Kind: "BackendTLSPolicy", Namespace: policy.Namespace}, indexed("spec.validation.caCertificateRefs", i), ref.Group, ref.Kind, nil, ref.Name))
	}
	settings.Roots, unresolved = in.authorities(refs, string(gatewayv1.BackendTLSPolicyReasonInvalidKind))
	if settings.Roots == nil {
		refused = &fault{Reason: string(gatewayv1.BackendTLSPolicyReasonNoValidCACertificate), Finding: unresolved[0].Finding}
		return nil, refused, unresolved
	}
	return settings, nil, unresolved
}

// PolicyInputs is what translating a BackendTLSPolicy reads.
type PolicyInputs struct {
	Parents    ParentInputs
	References ReferenceInputs
	Services   read.Reader[corev1.Service]
	Policies   read.Reader[gatewayv1.BackendTLSPolicy]
}

// Policy is the translation of a BackendTLSPolicy. Routes carry it out, so it has only a status.
type Policy struct {
	routing.Config
	controller          gatewayv1.GatewayController
	gateways            []types.NamespacedName
	targets             []policyTarget
	refused, unresolved *fault
}

type policyTarget struct {
	service types.NamespacedName
	refused *fault
}

// PolicyServed reports whether a Gateway of ours could use the policy, or once did.
func PolicyServed(policy *gatewayv1.BackendTLSPolicy, in ParentInputs) bool {
	return in.servesPolicy(&policy.Status)
}

// BackendTLSPolicy checks a policy. It learns which Gateways use it from counts, so that it reads no route.
func BackendTLSPolicy(policy *gatewayv1.BackendTLSPolicy, in PolicyInputs) *Policy {
	p := &Policy{controller: in.Parents.Layout.Settings.Controller(), gateways: in.Parents.ours()}
	_, refused, unresolved := in.References.backendTLS(policy)
	p.refused, p.unresolved = note(&p.Config, refused), note(&p.Config, unresolved...)
	if len(policy.Spec.Options) > 0 {
		p.Findings.Add(report.Warnf(ReasonIgnored, "spec.options", "Signalbox has no TLS options").Fix("remove them"))
	}
	for i, ref := range policy.Spec.TargetRefs {
		field := indexed("spec.targetRefs", i)
		if !isService(ref) {
			p.Findings.Add(report.Warnf(ReasonIgnored, field, "Signalbox applies this policy only to Services").Fix("name a Service"))
			continue
		}
		service := types.NamespacedName{Namespace: policy.Namespace, Name: string(ref.Name)}
		p.targets = append(p.targets, policyTarget{service, note(&p.Config, in.refuseTarget(policy, service, string(ptr.Deref(ref.SectionName, "")), field))})
		for _, gateway := range p.gateways {
			p.Observes = append(p.Observes, usedBy(service, gateway))
		}
	}
	return p
}

func (in PolicyInputs) refuseTarget(policy *gatewayv1.BackendTLSPolicy, name types.NamespacedName, port, field string) *fault {
	policies, _ := in.Policies.Find(policiesOfService, name.Namespace, name.Name) // This policy came from the same list.
	if oldest := oldestFor(policies, name.Name, port); oldest != nil && oldest.Name != policy.Name {
		return layout.Faultf(gatewayv1.PolicyReasonConflicted, field, "the older BackendTLSPolicy %s has the same target", oldest.Name).Fix("keep one of the two")
	}
	service, err := in.Services.Get(name.Namespace, name.Name)
	if errors.Is(err, read.ErrNotFound) {
		absent := layout.Faultf(gatewayv1.PolicyReasonTargetNotFound, field, "Service %s does not exist", name).Fix("create it, or correct the name")
		absent.Finding.Reason = backend.ReasonServiceNotFound
		return absent
	}
	if err == nil && port != "" && !slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Name == port }) {
		return layout.Faultf(gatewayv1.PolicyReasonTargetNotFound, field, "Service %s has no port named %s", name, port).Fix("correct the sectionName")
	}
	return nil
}

// PolicyStatus gives the policy's conditions for each Gateway that has a route to one of its targets.
func PolicyStatus(policy *gatewayv1.BackendTLSPolicy, outcome mirror.Outcome[*Policy], in CountInputs) (status gatewayv1.PolicyStatus, write bool) {
	p := outcome.Result
	for _, gateway := range p.gateways {
		used, refused := false, p.refused
		for _, target := range p.targets {
			if in.Counter.Count(usedBy(target.service, gateway)) > 0 {
				used, refused = true, cmp.Or(refused, target.refused)
			}
		}
		if !used {
			continue
		}
		c := conditions{generation: policy.Generation}
		c.setTrueUnless(accepted, refused)
		c.setTrueUnless(resolvedRefs, p.unresolved)
		status.Ancestors = append(status.Ancestors, gatewayv1.PolicyAncestorStatus{ControllerName: p.controller, Conditions: c.list, AncestorRef: gatewayv1.ParentReference{
			Group: new(gatewayv1.Group(gatewayv1.GroupName)), Kind: new(gatewayv1.Kind(layout.GatewayKind)),
			Namespace: new(gatewayv1.Namespace(gateway.Namespace)), Name: gatewayv1.ObjectName(gateway.Name),
		}})
	}
	if len(status.Ancestors) == 0 {
		status.Ancestors = noAncestors(p.controller)
	}
	return status, true
}
