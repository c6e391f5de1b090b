package convert

import (
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
	"github.com/signalbox-dev/signalbox/pkg/apis/signalbox/v1alpha1"
)

// route is what one Ingress has become.
type route struct {
	ingress    *Ingress
	configMaps []*corev1.ConfigMap
	policies   []*v1alpha1.RoutePolicy
	http       []*gatewayv1.HTTPRoute
	tls        []*gatewayv1.TLSRoute
	// regexHosts are those on which its plain paths are read as expressions.
	regexHosts []string
}

// hostGroup is the hosts on which an Ingress does the same.
type hostGroup struct {
	hostnames []gatewayv1.Hostname
	content   groupContent
}

type groupContent struct {
	parents     []gatewayv1.ParentReference
	annotations map[string]string
	rules       []gatewayv1.HTTPRouteRule
	policy      v1alpha1.RoutePolicySpec
}

func (c *conversion) convertIngress(ingress *Ingress) {
	r := &route{ingress: ingress}
	if ingress.withheld != "" {
		ingress.differs("its rules are printed without backends, since it is refused: %s", ingress.withheld)
	}
	if isCanary(ingress) {
		return // It is part of its main route.
	}
	var groups []*hostGroup
	for _, name := range hostsOf(ingress) {
		content := c.convertHost(r, name)
		if len(content.rules) == 0 {
			continue
		}
		at := slices.IndexFunc(groups, func(group *hostGroup) bool {
			return name != "" && len(group.hostnames) > 0 && len(group.hostnames) < maxHostnames && reflect.DeepEqual(group.content, content)
		})
		if at < 0 {
			at, groups = len(groups), append(groups, &hostGroup{content: content})
		}
		if name != "" {
			groups[at].hostnames = append(groups[at].hostnames, gatewayv1.Hostname(name))
		}
	}
	for _, group := range groups {
		c.addRoutes(r, group)
	}
	c.checkCertificates(ingress)
	c.routes = append(c.routes, r)
}

// servedRules are the Ingress's own that take requests of the host. A default backend is one if no rule takes all before it.
func (c *conversion) servedRules(ingress *Ingress, name string) (rules []*routing.Route) {
	for i := range ingress.Config.Routes {
		rule := &ingress.Config.Routes[i]
		isServed := c.served[ruleKey{ingress.Namespace, ingress.Name, name, rule.Field}] != nil
		if rule.Host == name && isServed && !rule.Implicit && len(rule.Backends) > 0 && (!rule.Fallback || !c.host(name).covered) {
			rules = append(rules, rule)
		}
	}
	return rules
}

func (c *conversion) convertHost(r *route, name string) (content groupContent) {
	ingress, h, first := r.ingress, c.host(name), &r.ingress.Config.Routes[0]
	b := &behaviour{annotations: annotationsOf(ingress), namespace: ingress.Namespace, dialect: first.Policy.Dialect, settings: &settings{}, rules: c.servedRules(ingress, name)}
	b.hasKongSettings = first.Kong != nil || len(c.Table.GlobalPlugins()) > 0
	if b.dialect == routing.Nginx {
		b.settings = c.settings
		b.settings.applyTo(b.annotations)
		if b.settings.lost != "" && b.isTrue("enable-opentelemetry") {
			ingress.differs("%s", b.settings.lost)
		}
	}
	c.inherit(b.annotations, ingress, name, b.dialect)
	asksForUnmatched := c.asksForUnmatched(ingress, name, b)
	if len(b.rules) == 0 && !asksForUnmatched {
		return content
	}
	c.settlePassthrough(r, name, b)
	b.dropIdle(b.dialect)
	if copied := c.localize(b.annotations, "custom-headers", ingress.Namespace, ingress.Namespace); copied != nil {
		r.configMaps = append(r.configMaps, copied)
	}
	if why := c.withheldOn(ingress, name); why != "" {
		ingress.differs("its rules are printed without backends, since it is refused: %s", why)
		// Only what says which requests are its own, so that no other route gets them.
		b.annotations = annotations{"use-regex": b.annotations["use-regex"], "rewrite-target": b.annotations["rewrite-target"]}
		if b.hasAny("rewrite-target") && b.dialect != routing.Nginx {
			b.annotations["use-regex"] = "true"
		}
		b.drop("rewrite-target")
		b.dropIdle(b.dialect)
	}
	b.toFields()

	content.annotations, content.policy = carried(ingress.Annotations), b.policy
	byMethod := c.takeKongAnnotations(ingress, content.annotations, b)
	for _, rule := range b.rules {
		content.rules = append(content.rules, c.rulesOf(ingress, b, rule, byMethod)...)
		if h.regex && rule.Nginx != nil && !rule.Nginx.Regex && rule.Nginx.Path != "/" && !slices.Contains(r.regexHosts, name) {
			r.regexHosts = append(r.regexHosts, name)
		}
	}
	if asksForUnmatched {
		root := &gatewayv1.HTTPPathMatch{Type: new(gatewayv1.PathMatchPathPrefix), Value: new("/")}
		unmatched := gatewayv1.HTTPRouteRule{Name: new(gatewayv1.SectionName("not-found")), Matches: []gatewayv1.HTTPRouteMatch{{Path: root}}}
		if b.cors != nil {
			unmatched.Filters = []gatewayv1.HTTPRouteFilter{{Type: gatewayv1.HTTPRouteFilterCORS, CORS: b.cors}}
		}
		content.rules = append(content.rules, unmatched)
	}
	content.rules = joined(content.rules)
	content.parents = c.parentsOf(ingress, name, b.dialect, needsCompatibility(name, b))
	return content
}

// asksForUnmatched is true if the Ingress needs a rule to say that the host's unmatched requests meet its guards.
// A route that is alone on its host has that without one.
func (c *conversion) asksForUnmatched(ingress *Ingress, name string, b *behaviour) bool {
	h := c.host(name)
	if b.dialect != routing.Nginx || name == "" {
		return false
	}
	if len(b.rules) == 0 && b.hasAny("app-root") {
		return true
	}
	ownsRoot := owns(ingress, h.fallback) && h.fallback.Spec.Implicit && !h.covered
	return ownsRoot && (len(h.ingresses) > 1 || len(b.rules) == 0)
}

// needsCompatibility is false if the Gateway API's own rules give the same answers.
func needsCompatibility(name string, b *behaviour) bool {
	isSpecial := func(rule *routing.Route) bool {
		return rule.Kong != nil || rule.Match.Path.Type == routing.PathRegex || rule.Match.Path.Type == routing.PathStringPrefix
	}
	return b.dialect != routing.Standard || strings.HasPrefix(name, "*") || slices.ContainsFunc(b.rules, isSpecial)
}

// takeKongAnnotations removes those that the route's own fields say. byMethod is true if they include the methods.
func (c *conversion) takeKongAnnotations(ingress *Ingress, carried map[string]string, b *behaviour) (byMethod bool) {
	const methodsKey, overrideKey = "konghq.com/methods", "konghq.com/override"
	delete(carried, "konghq.com/host-aliases")
	delete(carried, "konghq.com/regex-prefix")
	if b.dialect != routing.Kong {
		delete(carried, "ingress.kubernetes.io/force-ssl-redirect")
	}
	hasOverride := carried[overrideKey] != ""
	if b.dialect == routing.Kong && !hasOverride && c.HasKongIngress(ingress.Namespace, ingress.Name) {
		// Kong finds it by the Ingress's name, which only one route can have.
		carried[overrideKey], hasOverride = ingress.Name, true
	}
	if carried[methodsKey] == "" || hasOverride || len(b.rules) == 0 {
		return false
	}
	listed := b.rules[0].Match.Methods
	if len(listed) == 0 || slices.ContainsFunc(listed, func(method string) bool { return !isMethod(method) }) {
		return false
	}
	delete(carried, methodsKey)
	return true
}

// settlePassthrough turns ssl-passthrough into a TLSRoute. The host's HTTP routes then say themselves that they redirect, since it has no certificate.
func (c *conversion) settlePassthrough(r *route, name string, b *behaviour) {
	b.drop("ssl-passthrough")
	stream := c.passthrough(name)
	if stream == nil {
		return
	}
	_, named := c.Table.Certificate(name)
	redirects := func(filter routing.Filter) bool {
		redirect, ok := filter.(*filterspec.RequireHTTPS)
		return ok && (named || !redirect.IfCertificate)
	}
	if len(b.rules) > 0 && slices.ContainsFunc(b.rules[0].Policy.Filters, redirects) {
		b.annotations["force-ssl-redirect"] = "true"
	}
	ingress := r.ingress
	own := slices.ContainsFunc(ingress.Config.Streams, func(other routing.Stream) bool { return other.Host == name })
	if !own || ingress.withheld != "" || stream.Backends[0].Service.Port == 0 {
		return
	}
	g := c.gatewayFor(ingress, name, b.dialect)
	r.tls = append(r.tls, &gatewayv1.TLSRoute{
		TypeMeta:   gatewayType(layout.TLSRoute),
		ObjectMeta: metav1.ObjectMeta{Namespace: ingress.Namespace, Name: c.uniqueName(layout.TLSRoute, ingress.Namespace, ingress.Name), Labels: carried(ingress.Labels)},
		Spec: gatewayv1.TLSRouteSpec{
			CommonRouteSpec: gatewayv1.CommonRouteSpec{ParentRefs: []gatewayv1.ParentReference{g.ref(g.listenerOf[name])}},
			Hostnames:       []gatewayv1.Hostname{gatewayv1.Hostname(name)},
			Rules:           []gatewayv1.TLSRouteRule{{BackendRefs: []gatewayv1.BackendRef{backendRef(&stream.Backends[0]).BackendRef}}},
		},
	})
}

// passthrough is the stream of exactly this host, or nil.
func (c *conversion) passthrough(name string) *routing.Stream {
	if entry := c.Table.Stream(routing.Public, name); entry != nil && entry.Spec.Host == name && entry.Spec.Field == annotation.Field("ssl-passthrough") {
		return entry.Spec
	}
	return nil
}

func gatewayType(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: gatewayv1.GroupVersion.String(), Kind: kind}
}

func ownType(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: kind}
}

func (c *conversion) addRoutes(r *route, group *hostGroup) {
	ingress, content := r.ingress, &group.content
	policy := c.policyFor(r, &content.policy)
	// A rule that names its policy is closed without it, whatever the order in which the two are applied or deleted.
	mayGuard := policy != nil && (content.policy.Nginx != nil || !reflect.DeepEqual(content.policy.Guards, v1alpha1.Guards{}))
	for _, rules := range chunks(content.rules) {
		name := ingress.Name
		if len(r.http) > 0 {
			name = c.uniqueName(layout.HTTPRoute, ingress.Namespace, ingress.Name)
		}
		if mayGuard {
			named := gatewayv1.HTTPRouteFilter{Type: gatewayv1.HTTPRouteFilterExtensionRef, ExtensionRef: &gatewayv1.LocalObjectReference{
				Group: v1alpha1.GroupName, Kind: v1alpha1.RoutePolicyKind, Name: gatewayv1.ObjectName(policy.Name),
			}}
			for i := range rules {
				rules[i].Filters = append(slices.Clip(rules[i].Filters), named)
			}
		} else if policy != nil {
			target := gatewayv1.LocalPolicyTargetReference{Group: gatewayv1.GroupName, Kind: layout.HTTPRoute, Name: gatewayv1.ObjectName(name)}
			policy = c.policyFor(r, &content.policy)
			policy.Spec.TargetRefs = append(policy.Spec.TargetRefs, layout.TargetRef{LocalPolicyTargetReference: target})
		}
		r.http = append(r.http, &gatewayv1.HTTPRoute{
			TypeMeta:   gatewayType(layout.HTTPRoute),
			ObjectMeta: metav1.ObjectMeta{Namespace: ingress.Namespace, Name: name, Labels: carried(ingress.Labels), Annotations: content.annotations},
			Spec:       gatewayv1.HTTPRouteSpec{CommonRouteSpec: gatewayv1.CommonRouteSpec{ParentRefs: content.parents}, Hostnames: group.hostnames, Rules: rules},
		})
	}
}

// policyFor is nil for an empty spec. An Ingress's routes share a policy where they can, and so count together in its limits.
func (c *conversion) policyFor(r *route, spec *v1alpha1.RoutePolicySpec) *v1alpha1.RoutePolicy {
	const maxTargets = 16
	if reflect.DeepEqual(spec, &v1alpha1.RoutePolicySpec{}) {
		return nil
	}
	for _, policy := range r.policies {
		other := policy.Spec
		other.TargetRefs = nil
		if reflect.DeepEqual(&other, spec) && len(policy.Spec.TargetRefs) < maxTargets {
			return policy
		}
	}
	ingress := r.ingress
	policy := &v1alpha1.RoutePolicy{
		TypeMeta:   ownType(v1alpha1.RoutePolicyKind),
		ObjectMeta: metav1.ObjectMeta{Namespace: ingress.Namespace, Name: c.uniqueName(v1alpha1.RoutePolicyKind, ingress.Namespace, ingress.Name), Labels: carried(ingress.Labels)},
		Spec:       *spec,
	}
	r.policies = append(r.policies, policy)
	return policy
}

func (r *route) objects() (objects []Object) {
	for _, configMap := range r.configMaps {
		objects = append(objects, Object{Value: configMap})
	}
	for _, policy := range r.policies {
		objects = append(objects, Object{Value: policy})
	}
	var comments []string
	for _, difference := range r.ingress.differences {
		comments = append(comments, "DIFFERS from "+r.ingress.String()+": "+difference)
	}
	if len(r.regexHosts) > 0 {
		comments = append(comments, "As in ingress-nginx, these paths are read as expressions, since another path of "+strings.Join(r.regexHosts, ", ")+" is one.")
	}
	for _, route := range r.http {
		objects = append(objects, Object{Value: route, Comments: comments})
	}
	for _, route := range r.tls {
		objects = append(objects, Object{Value: route})
	}
	return objects
}

// trimName cuts a name so that it still ends in a letter or digit.
func trimName(name string, most int) string {
	return strings.TrimRight(name[:min(len(name), most)], "-.")
}
