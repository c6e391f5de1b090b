// Package kong serves Kong Ingress Controller's kinds and annotations.
package kong

import (
	"cmp"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/suites/kong/plugin"

	"github.com/signalbox-dev/signalbox/internal/suites/shared/costly"

	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	gatewayv1beta1 "sigs.k8s.io/gateway-api/apis/v1beta1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/certs"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/class"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/draft"
	kongv1 "github.com/signalbox-dev/signalbox/pkg/apis/kong/v1"
	kongv1alpha1 "github.com/signalbox-dev/signalbox/pkg/apis/kong/v1alpha1"
	kongv1beta1 "github.com/signalbox-dev/signalbox/pkg/apis/kong/v1beta1"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// AnnotationInputs is what Annotate reads.
type AnnotationInputs struct {
	Plugins    PluginInputs
	Services   read.Reader[corev1.Service]
	Certs      certs.Inputs
	Overrides  read.Optional[kongv1.KongIngress]
	Policies   read.Optional[kongv1beta1.KongUpstreamPolicy]
	ConfigMaps read.Optional[corev1.ConfigMap]
	Parameters read.Optional[kongv1alpha1.IngressClassParameters]
	Costly     costly.Inputs
}

// PluginInputs is what resolving konghq.com/plugins reads.
type PluginInputs struct {
	Plugins        read.Optional[kongv1.KongPlugin]
	ClusterPlugins read.Optional[kongv1.KongClusterPlugin]
	Grants         read.Optional[gatewayv1beta1.ReferenceGrant]
	Classes        read.Optional[netv1.IngressClass]
	Class          class.Settings
	Vault          plugin.Vault
	Secrets        read.Reader[corev1.Secret]
	Memo           read.Memo
}

// Annotate applies the konghq.com/ annotations of an Ingress and its Services, and in Kong's dialect, Kong's defaults.
func (in AnnotationInputs) Annotate(d *draft.Draft) {
	native := d.Policy.Dialect == routing.Kong
	annotated := hasAnnotations(d.Annotations)
	if !native && !annotated && !slices.ContainsFunc(d.Rules, in.reachesAnnotations) {
		return
	}
	own := &annotations{
		owner:  report.ID{Group: netv1.GroupName, Kind: "Ingress", Namespace: d.Namespace, Name: d.Name},
		values: d.Annotations, findings: &d.Config.Findings,
	}
	t := annotating{
		Draft: d, in: in, own: own, native: native, route: in.readRoute(own, native),
		services: map[*corev1.Service]*serviceSettings{}, policies: map[policyKey]*routing.Policy{},
	}
	t.readParameters()
	if !t.compileAhead(native || annotated) {
		return
	}
	rules := make([]draft.Rule, 0, len(d.Rules))
	for _, rule := range d.Rules {
		rule.Closed = cmp.Or(rule.Closed, own.closed)
		rule.Kong = t.kongRoute(&rule)
		forms := []draft.Rule{rule}
		if (native || annotated) && !rule.Implicit {
			forms = t.match(rule)
		}
		for _, host := range t.route.hostsOf(&rule) {
			for _, form := range forms {
				form.Host = host
				t.send(&form)
				rules = append(rules, form)
			}
		}
	}
	d.Rules = rules
}

func (in AnnotationInputs) reachesAnnotations(rule draft.Rule) bool {
	if len(rule.Backends) > 1 {
		return slices.ContainsFunc(in.splitServices(&rule), func(s *corev1.Service) bool { return hasAnnotations(s.Annotations) })
	}
	return rule.Service != nil && hasAnnotations(rule.Service.Annotations)
}

func (in AnnotationInputs) splitServices(rule *draft.Rule) (services []*corev1.Service) {
	for _, backend := range rule.Backends {
		if service, err := in.Services.Get(backend.Service.Namespace, backend.Service.Name); err == nil {
			services = append(services, service)
		}
	}
	return services
}

// annotating is one call of Annotate.
type annotating struct {
	*draft.Draft
	in     AnnotationInputs
	own    *annotations
	native bool
	// tooCostly keeps the paths from being compiled.
	tooCostly  bool
	route      *routeSettings
	parameters kongv1alpha1.IngressClassParametersSpec
	services   map[*corev1.Service]*serviceSettings
	policies   map[policyKey]*routing.Policy
}

type policyKey struct {
	base    *routing.Policy
	service *serviceSettings
}

func (t *annotating) kongRoute(rule *draft.Rule) *routing.KongRoute {
	kong := t.route.kong
	kong.Name = t.Namespace + "." + t.Name
	if !rule.Fallback {
		kong.Name += "." + rule.Ref.Name + "." + strings.ReplaceAll(rule.Host, "*", "_") + "." + rule.Ref.Port.String()
	}
	return &kong
}

// send settles how the rule's requests reach its backend.
func (t *annotating) send(rule *draft.Rule) {
	service := rule.Service
	if len(rule.Backends) != 1 {
		service = nil
		t.checkSplit(rule)
	}
	settings := t.services[service]
	if settings == nil {
		settings = t.in.readService(service, t.native, false, t.own.findings)
		settings.byName = settings.byName || t.parameters.ServiceUpstream
		t.services[service] = settings
	}
	rule.Closed = cmp.Or(rule.Closed, settings.closed)
	if service != nil {
		host := rule.Host
		if !t.route.preserveHost {
			host = settings.hostHeader
		}
		rule.Backends = []routing.Backend{settings.backend(rule.Backends[0], rule.Ref, host)}
	}

	key := policyKey{rule.Policy, settings}
	if t.policies[key] == nil {
		t.policies[key] = rule.OwnPolicy()
		t.route.apply(rule.Policy, settings)
		settings.apply(rule.Policy)
	}
	rule.Policy = t.policies[key]
	rule.Guarded = rule.Guarded || len(t.route.plugins)+len(settings.plugins) > 0
}

// checkSplit closes a route with several backends if one has a plugin that the route lacks, since plugins run before the split.
func (t *annotating) checkSplit(rule *draft.Rule) {
	for _, service := range t.in.splitServices(rule) {
		theirs := serviceAnnotationsOf(service, t.own.findings)
		if theirs.misspeltPlugins() != nil {
			rule.Closed = cmp.Or(rule.Closed, theirs.closed)
		}
		names, field := theirs.pluginNames()
		if own, _ := t.own.pluginNames(); slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(own, name) }) {
			finding := report.Refusef(ReasonInvalidAnnotation, field, "a Service's plugins cannot apply to its share of a split, so the route answers 503").
				Fix("name the plugins on the Ingress too")
			t.own.findings.Add(finding)
			rule.Close(finding)
		}
	}
}
