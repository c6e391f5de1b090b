package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const reasonUnknownPolicy = "UnknownPolicy"

// targetFields are where a policy's spec names its targets. The last is Envoy Gateway's.
var targetFields = []string{"targetRef", "targetRefs", "targetSelectors"}

// policy is an object of a kind that no row reads, which names others as its targets.
type policy struct {
	id      report.ID
	targets []policyTarget
}

// policyTarget has a name or a selector.
type policyTarget struct {
	Group       *string `json:"group"`
	Kind        string  `json:"kind"`
	Namespace   string  `json:"namespace"`
	Name        string  `json:"name"`
	SectionName string  `json:"sectionName"`
	// Namespaces is set if a selector reaches beyond the policy's namespace.
	Namespaces *struct {
		From string `json:"from"`
	} `json:"namespaces"`
	metav1.LabelSelector
}

// readPolicy returns nil for an object that has no target.
func readPolicy(id report.ID, fields map[string]any) *policy {
	spec, _ := fields["spec"].(map[string]any)
	found := &policy{id: id}
	for _, field := range targetFields {
		items, isList := spec[field].([]any)
		if !isList && spec[field] != nil {
			items = []any{spec[field]}
		}
		for _, item := range items {
			var target policyTarget
			encoded, _ := json.Marshal(item) // It was decoded from JSON or YAML.
			// Another kind's field of that name may have any shape, and what fits is still filled in.
			_ = json.Unmarshal(encoded, &target)
			if target.Kind != "" {
				found.targets = append(found.targets, target)
			}
		}
	}
	if len(found.targets) == 0 {
		return nil
	}
	return found
}

// names reports whether a target is the object. section is that of a listener, or empty for the whole object.
func (w *loaded) names(p *policy, target *policyTarget, id report.ID, section string) bool {
	sameGroup := target.Group == nil || *target.Group == id.Group || id.Group == "" && *target.Group == "core"
	sameSection := section == "" || target.SectionName == "" || target.SectionName == section
	anyNamespace := id.Namespace == "" || target.Namespaces != nil && target.Namespaces.From != "Same"
	sameNamespace := anyNamespace || cmp.Or(target.Namespace, p.id.Namespace, id.Namespace) == id.Namespace
	if !sameGroup || !sameSection || !sameNamespace {
		return false
	}
	if target.Name != "" {
		return target.Name == id.Name
	}
	selector, err := metav1.LabelSelectorAsSelector(&target.LabelSelector)
	object := w.byID[id]
	return err != nil || object == nil || selector.Matches(labels.Set(object.Object.GetLabels()))
}

// policyIndex finds targets by kind and name. Those with a selector have no name.
type policyIndex map[[2]string][]indexedTarget

type indexedTarget struct {
	policy *policy
	target *policyTarget
}

// policiesOn lists the policies that name an object.
func (w *loaded) policiesOn(index policyIndex, id report.ID, section string) (found []report.ID) {
	for _, candidate := range slices.Concat(index[[2]string{id.Kind, id.Name}], index[[2]string{id.Kind, ""}]) {
		if w.names(candidate.policy, candidate.target, id, section) && !slices.Contains(found, candidate.policy.id) {
			found = append(found, candidate.policy.id)
		}
	}
	return found
}

// policyFindings refuses each object that would be served without a policy that it has now.
func (w *loaded) policyFindings() map[report.ID]report.Findings {
	index := policyIndex{}
	for _, p := range w.policies {
		for i := range p.targets {
			key := [2]string{p.targets[i].Kind, p.targets[i].Name}
			index[key] = append(index[key], indexedTarget{p, &p.targets[i]})
		}
	}
	if len(index) == 0 {
		return nil
	}
	findings := map[report.ID]report.Findings{}
	for owner, config := range w.Configs() {
		// A Service is reported through the routes that lead to it.
		if owner.Kind == "Service" {
			continue
		}
		for _, under := range w.policyPlaces(owner.ID, config) {
			for _, name := range w.policiesOn(index, under.id, under.section) {
				findings[owner.ID] = appendNew(findings[owner.ID], []report.Finding{unknownPolicy(name, owner.ID, under.id)})
			}
		}
	}
	return findings
}

func unknownPolicy(policy, owner, target report.ID) report.Finding {
	what := "this object"
	if target != owner {
		what = shortID(target)
	}
	return report.Refusef(reasonUnknownPolicy, "", "%s (%s) applies to %s, and no running suite reads that kind, so its guards and settings would be lost", shortID(policy), policy.Group, what).
		Fix("say the same with filters or plugins that Signalbox has, and then remove that policy from the input")
}

// policyPlace is something whose policies apply to a route.
type policyPlace struct {
	id      report.ID
	section string
}

// policyPlaces lists the object itself, all that is above it up to the class, and its Services.
func (w *loaded) policyPlaces(id report.ID, config *routing.Config) []policyPlace {
	places := []policyPlace{{id: id}}
	for _, on := range attachmentsOf(config) {
		places = append(places, policyPlace{id: on.parent, section: on.listener})
		gateway := on.parent
		if set, isSet := w.object(on.parent).(*gatewayv1.ListenerSet); isSet {
			name := layout.GatewayOf(set)
			gateway = report.ID{Group: gatewayv1.GroupName, Kind: layout.GatewayKind, Namespace: name.Namespace, Name: name.Name}
			places = append(places, policyPlace{id: gateway, section: on.listener})
		}
		if object, isGateway := w.object(gateway).(*gatewayv1.Gateway); isGateway {
			places = append(places, policyPlace{id: report.ID{Group: gatewayv1.GroupName, Kind: "GatewayClass", Name: string(object.Spec.GatewayClassName)}})
		}
	}
	var backends []routing.Backend
	for i := range config.Routes {
		backends = append(backends, config.Routes[i].Backends...)
	}
	for i := range config.Streams {
		backends = append(backends, config.Streams[i].Backends...)
	}
	for i := range backends {
		if service := backends[i].Service; service.Name != "" {
			places = append(places, policyPlace{id: report.ID{Kind: "Service", Namespace: service.Namespace, Name: service.Name}})
		}
	}
	return places
}

// object is nil if the input lacks it.
func (w *loaded) object(id report.ID) runtime.Object {
	if found := w.byID[id]; found != nil {
		return found.Object
	}
	return nil
}

// listPolicies reads every custom kind whose schema has a field for targets, unless a row reads it.
func (w *loaded) listPolicies(ctx context.Context, api client.Reader, namespaces []string) error {
	definitions := &unstructured.UnstructuredList{}
	definitions.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinitionList"))
	if err := api.List(ctx, definitions); err != nil {
		return err
	}
	for _, item := range definitions.Items {
		var definition apiextensionsv1.CustomResourceDefinition
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &definition); err != nil {
			return err
		}
		kind, isPolicy := policyKind(&definition)
		if !isPolicy || w.reads(kind.GroupKind()) {
			continue
		}
		for _, namespace := range namespaces {
			list := &unstructured.UnstructuredList{}
			list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
			if err := api.List(ctx, list, client.InNamespace(namespace)); err != nil {
				return fmt.Errorf("%s: %w", definition.Name, err)
			}
			for _, object := range list.Items {
				id := report.ID{Group: kind.Group, Kind: kind.Kind, Namespace: object.GetNamespace(), Name: object.GetName()}
				if found := readPolicy(id, object.Object); found != nil {
					w.policies = append(w.policies, found)
				}
			}
		}
	}
	return nil
}

func (w *loaded) reads(kind schema.GroupKind) bool {
	for _, row := range w.Rows() {
		if row.Runs() && row.Kind.GroupVersionKind().GroupKind() == kind {
			return true
		}
	}
	return false
}

// policyKind also takes a kind whose spec has no schema, since that may hold anything.
func policyKind(definition *apiextensionsv1.CustomResourceDefinition) (kind schema.GroupVersionKind, isPolicy bool) {
	for _, version := range definition.Spec.Versions {
		if !version.Served || version.Schema == nil || version.Schema.OpenAPIV3Schema == nil {
			continue
		}
		root := version.Schema.OpenAPIV3Schema
		spec := root.Properties["spec"]
		schemaless := len(spec.Properties) == 0 && (spec.XPreserveUnknownFields != nil || root.XPreserveUnknownFields != nil)
		hasTargets := slices.ContainsFunc(targetFields, func(field string) bool { return spec.Properties[field].Type != "" })
		if schemaless || hasTargets {
			return schema.GroupVersionKind{Group: definition.Spec.Group, Version: version.Name, Kind: definition.Spec.Names.Kind}, true
		}
	}
	return kind, false
}
