package gateway

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	gatewayxv1alpha1 "sigs.k8s.io/gateway-api/apisx/v1alpha1"

	"github.com/signalbox-dev/signalbox/internal/suites/gateway/policy"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/draft"

	"github.com/signalbox-dev/signalbox/internal/suites/shared/costly"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/routetable"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
	"github.com/signalbox-dev/signalbox/pkg/mirror"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

const pluginsAnnotation = "konghq.com/plugins"

// Plugins resolves konghq.com/plugins. The table names the inputs struct that does it.
type Plugins interface {
	Of(owner report.ID, annotations map[string]string, findings *report.Findings) []routing.Plugin
	OfService(service *corev1.Service, findings *report.Findings) []routing.Plugin
}

// RouteInputs is what translating a route reads.
type RouteInputs[P Plugins] struct {
	Parents    ParentInputs
	Conflicts  ConflictInputs
	References ReferenceInputs
	Services   read.Reader[corev1.Service]
	Policies   read.Reader[gatewayv1.BackendTLSPolicy]
	Traffic    read.Reader[gatewayxv1alpha1.XBackendTrafficPolicy]
	Attached   policy.Inputs
	Plugins    P
	Costly     costly.Inputs
}

// HTTPInputs is what translating an HTTPRoute or a GRPCRoute reads. N and K apply the annotations of ingress-nginx and of Kong.
type HTTPInputs[P Plugins, N, K draft.Annotator] struct {
	Route RouteInputs[P]
	Nginx N
	Kong  K
}

// Route is the translation of a route of any kind.
type Route struct {
	routing.Config
	controller gatewayv1.GatewayController
	parents    []parentResult
	unresolved *fault
	// invalid has an entry for each rule, which is nil if the rule is valid.
	invalid []*fault
	// pluginFields are the places that name a plugin.
	pluginFields []string
	// sharedHosts are those that the route claims on the address of the Ingresses.
	sharedHosts map[string]bool
}

type parentResult struct {
	ref     gatewayv1.ParentReference
	refused *fault
	shared  bool
}

// translation is a Route being built.
type translation struct {
	*Route
	in   RouteInputs[Plugins]
	key  layout.Key
	meta *metav1.ObjectMeta
	// nginx and kong are nil for the kinds that are not HTTP.
	nginx, kong draft.Annotator
	// drafts counts those that have been given to them.
	drafts int
	// compatibility is the gateway's. It is zero for every kind but HTTPRoute.
	compatibility layout.Compatibility
	// backendPolicies name those of the rule's backends so far.
	backendPolicies []string
	// plugins are those of the route's annotation.
	plugins []routing.Plugin
	// tooCostly is set if the route's expressions are not to be compiled.
	tooCostly *report.Finding
	// gateway is the one whose listeners are being filled. It is zero while rules are only checked.
	gateway types.NamespacedName
}

// fill adds a route's rules to listeners of one Gateway. With none, it only checks them.
type fill func(t *translation, placements []*placement)

func translate[P Plugins](kind string, meta *metav1.ObjectMeta, refs []gatewayv1.ParentReference, hostnames []gatewayv1.Hostname, rules int, in RouteInputs[P], fill fill) *Route {
	t := &translation{Route: &Route{controller: in.Parents.Layout.Settings.Controller(), invalid: make([]*fault, rules)}, key: layout.Key{Kind: kind, Namespace: meta.Namespace, Name: meta.Name}}
	t.in = RouteInputs[Plugins]{in.Parents, in.Conflicts, in.References, in.Services, in.Policies, in.Traffic, in.Attached, in.Plugins, in.Costly}
	t.meta = meta
	var (
		gateways []types.NamespacedName
		attached = map[types.NamespacedName][]attachment{}
		marks    []routing.Mark
	)
	for i := range refs {
		parent := in.Parents.named(&refs[i], meta.Namespace)
		if parent == nil {
			continue
		}
		found, refused := in.Parents.attach(t.key, hostnames, parent, &refs[i], indexed("spec.parentRefs", i))
		found, lost := in.Conflicts.dropConflicts(hostnameRoute{kind, meta, refs, hostnames}, found)
		note(&t.Config, refused, lost)
		if len(found) == 0 {
			refused = cmp.Or(refused, lost)
		}
		t.parents = append(t.parents, parentResult{refs[i], refused, parent.Shared})
		for _, one := range found {
			mark := attachedTo(one.Listener)
			if slices.Contains(marks, mark) {
				continue
			}
			if attached[parent.Gateway] == nil {
				gateways = append(gateways, parent.Gateway)
			}
			marks, attached[parent.Gateway] = append(marks, mark), append(attached[parent.Gateway], one)
		}
	}
	if len(t.parents) == 0 {
		return t.Route
	}

	if len(gateways) == 0 {
		t.readAnnotations(meta.Annotations)
		fill(t, nil)
	}
	// Once for each Gateway, since each may show backends its own certificate.
	for _, t.gateway = range gateways {
		if kind == layout.HTTPRoute {
			t.compatibility = attached[t.gateway][0].parent.Compatibility
		}
		t.readAnnotations(meta.Annotations)
		fill(t, t.place(attached[t.gateway]))
	}
	t.closeIfUnguarded(meta, gateways)
	if whollyInvalid(t.invalid) == nil {
		t.Marks = append(t.Marks, marks...)
	}
	return t.Route
}

func whollyInvalid(rules []*fault) *fault {
	if slices.Contains(rules, nil) {
		return nil
	}
	return cmp.Or(rules...)
}

// reportUnresolved reports a reference that cannot be followed.
func (t *translation) reportUnresolved(f *fault) {
	t.unresolved = cmp.Or(t.unresolved, note(&t.Config, f))
}

// invalidate reports why a rule cannot be served as written.
func (t *translation) invalidate(rule int, f *fault) {
	t.invalid[rule] = cmp.Or(t.invalid[rule], note(&t.Config, f))
}

func unsupported(field, format string, args ...any) *fault {
	return layout.Faultf(gatewayv1.RouteReasonUnsupportedValue, field, format, args...)
}

func (t *translation) readAnnotations(annotations map[string]string) {
	t.plugins = nil
	// With compatibility, Kong's annotations are read as on an Ingress.
	if len(annotations) == 0 || t.compatibility.Enabled {
		return
	}
	t.plugins = t.pluginsOf(annotations, "")
	for _, name := range slices.Sorted(maps.Keys(annotations)) {
		if name != pluginsAnnotation && strings.HasPrefix(name, "konghq.com/") {
			t.Findings.Add(report.Warnf(ReasonIgnored, report.AnnotationField(name), "this annotation has no effect on a %s", t.key.Kind).
				Fix("say it with the route's own matches and filters, or give the Gateway parameters with compatibility: Kong"))
		}
	}
}

// pluginsOf resolves konghq.com/plugins. field, if set, is where the names really stand.
func (t *translation) pluginsOf(annotations map[string]string, field string) []routing.Plugin {
	var findings report.Findings
	plugins := t.in.Plugins.Of(report.ID{Group: gatewayv1.GroupName, Kind: t.key.Kind, Namespace: t.key.Namespace, Name: t.key.Name}, annotations, &findings)
	for i := range plugins {
		plugins[i].Field = cmp.Or(field, plugins[i].Field)
	}
	for i := range findings {
		findings[i].Field = cmp.Or(field, findings[i].Field)
	}
	t.notePlugins(plugins, findings)
	return plugins
}

func (t *translation) notePlugins(plugins []routing.Plugin, findings report.Findings) {
	for i := range plugins {
		if field := plugins[i].Field; !slices.Contains(t.pluginFields, field) {
			t.pluginFields = append(t.pluginFields, field)
		}
	}
	for _, finding := range findings {
		t.Findings.Add(finding)
		if finding.Severity == report.Refusal {
			t.reportUnresolved(&fault{Reason: finding.Reason, Finding: finding})
		}
	}
}

func statusOfRoute[S routeStatus](generation int64, outcome mirror.Outcome[*Route]) (S, bool) {
	r := outcome.Result
	invalid, unresolved := slices.Clone(r.invalid), r.unresolved
	var taken []*fault
	for _, finding := range dataPlaneRefusals(outcome.Findings, r.Findings) {
		if finding.Reason == routetable.ReasonHostTaken {
			taken = append(taken, &fault{Reason: finding.Reason, Finding: finding})
			continue
		}
		// A plugin is a reference. The route stays accepted, or DNS automation would delete its names.
		if slices.Contains(r.pluginFields, finding.Field) {
			unresolved = cmp.Or(unresolved, &fault{Reason: finding.Reason, Finding: finding})
			continue
		}
		for i := range invalid {
			// Losing a match to an older route is precedence, which leaves a route accepted.
			concerned := strings.HasPrefix(finding.Field, indexed("spec.rules", i)) || !strings.HasPrefix(finding.Field, "spec.rules")
			if concerned && finding.Reason != routetable.ReasonRouteConflict {
				invalid[i] = cmp.Or(invalid[i], &fault{Reason: string(gatewayv1.RouteReasonUnsupportedValue), Finding: finding})
			}
		}
	}
	var dropped []string
	for _, f := range slices.Concat(invalid, taken) {
		if f != nil {
			dropped = append(dropped, f.Finding.String())
		}
	}
	var status gatewayv1.RouteStatus
	for _, parent := range r.parents {
		c, refused := conditions{generation: generation}, cmp.Or(parent.refused, whollyInvalid(invalid))
		if parent.shared && len(taken) >= max(1, len(r.sharedHosts)) {
			refused = cmp.Or(refused, taken[0])
		}
		c.setTrueUnless(accepted, refused)
		c.setTrueUnless(resolvedRefs, unresolved)
		if refused == nil && len(dropped) > 0 {
			c.set(partiallyInvalid, metav1.ConditionTrue, string(gatewayv1.RouteReasonUnsupportedValue), "Dropped Rule "+strings.Join(dropped, ". Dropped Rule "))
		}
		status.Parents = append(status.Parents, gatewayv1.RouteParentStatus{ParentRef: parent.ref, ControllerName: r.controller, Conditions: c.list})
	}
	if len(status.Parents) == 0 {
		status.Parents = noParents(r.controller)
	}
	return S{RouteStatus: status}, outcome.Served || len(dropped) > 0
}
