package gateway

import (
	"cmp"
	"maps"
	"slices"
	"strings"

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
	Plugins    P
	Costly     costly.Inputs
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
}

type parentResult struct {
	ref     gatewayv1.ParentReference
	refused *fault
}

// translation is a Route being built.
type translation struct {
	*Route
	in  RouteInputs[Plugins]
	key layout.Key
	// plugins are those of the route's annotation.
	plugins []routing.Plugin
	// tooCostly is set if the route's expressions are not to be compiled.
	tooCostly *report.Finding
	// gateway is the one whose listeners are being filled. It is zero while rules are only checked.
	gateway types.NamespacedName
}

// fill adds a route's rules to listeners of one Gateway. With none, it only checks them.
type fill func(t *translation, listeners []attachment)

func translate[P Plugins](kind string, meta *metav1.ObjectMeta, refs []gatewayv1.ParentReference, hostnames []gatewayv1.Hostname, rules int, in RouteInputs[P], fill fill) *Route {
	t := &translation{Route: &Route{controller: in.Parents.Layout.Settings.Controller(), invalid: make([]*fault, rules)}, key: layout.Key{Kind: kind, Namespace: meta.Namespace, Name: meta.Name}}
	t.in = RouteInputs[Plugins]{in.Parents, in.Conflicts, in.References, in.Services, in.Policies, in.Plugins, in.Costly}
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
		if note(&t.Config, refused, lost); len(found) == 0 {
			refused = cmp.Or(refused, lost)
		}
		t.parents = append(t.parents, parentResult{refs[i], refused})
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

	t.readAnnotations(meta.Annotations)
	if len(gateways) == 0 {
		fill(t, nil)
	}
	// Once for each Gateway, since each may show backends its own certificate.
	for _, t.gateway = range gateways {
		fill(t, attached[t.gateway])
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
	if len(annotations) == 0 {
		return
	}
	t.plugins = t.pluginsOf(annotations, "")
	for _, name := range slices.Sorted(maps.Keys(annotations)) {
		if name != pluginsAnnotation && strings.HasPrefix(name, "konghq.com/") {
			t.Findings.Add(report.Warnf(ReasonIgnored, report.AnnotationField(name), "this annotation has no effect on a %s", t.key.Kind).
				Fix("say it with the route's own matches and filters"))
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
		if t.Findings.Add(finding); finding.Severity == report.Refusal {
			t.reportUnresolved(&fault{Reason: finding.Reason, Finding: finding})
		}
	}
}

func statusOfRoute[S routeStatus](generation int64, outcome mirror.Outcome[*Route]) (S, bool) {
	r := outcome.Result
	invalid, unresolved := slices.Clone(r.invalid), r.unresolved
	for _, finding := range dataPlaneRefusals(outcome.Findings, r.Findings) {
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
	for _, f := range invalid {
		if f != nil {
			dropped = append(dropped, f.Finding.String())
		}
	}
	var status gatewayv1.RouteStatus
	for _, parent := range r.parents {
		c, refused := conditions{generation: generation}, cmp.Or(parent.refused, whollyInvalid(invalid))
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
