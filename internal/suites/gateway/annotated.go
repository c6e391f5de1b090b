package gateway

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/gateway/policy"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/backend"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/draft"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/misplaced"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// A rule under compatibility, or with the field nginx, is written as the draft of an Ingress. The translations
// of ingress-nginx's and Kong's annotations then give it exactly the behaviour that they give an Ingress.

// kongRegexPrefix starts a path that Kong reads as an expression.
const kongRegexPrefix = "/~"

// annotatedRoutes have the rule's own filters, and lack the policies' guards.
func (r *rule) annotatedRoutes(p *placement, spec *gatewayv1.HTTPRouteRule, backends []routing.Backend, effective *policy.Effective) (routes []routing.Route) {
	annotations, filters := effective.Annotations(), r.policy.Filters
	if r.compatibility.Dialect == routing.Nginx && !r.broken {
		filters = corsAsAnnotations(spec.Filters, filters, annotations)
	}
	if r.hasNginxSession(effective) {
		sessionAsAnnotations(effective.Session, annotations)
	}
	if len(backends) == 0 {
		backends = []routing.Backend{{Weight: 1, FailStatus: r.failure()}}
	}
	if len(filters) == 0 && r.asksForUnmatched(spec) {
		routes = r.annotate(r.newDraft(p, annotations), p, effective)
		for i := range routes {
			if routes[i].Fallback {
				routes[i].Rank = 1
			}
		}
		return routes
	}

	// One annotation makes expressions of all of a draft's paths, so those get a draft of their own.
	var plain, expressions []int
	for i := range r.routes {
		if r.compatibility.Dialect == routing.Nginx && isExpression(r.paths[i].Type) {
			expressions = append(expressions, i)
		} else {
			plain = append(plain, i)
		}
	}
	if len(plain) > 0 {
		routes = r.annotateMatches(plain, r.newDraft(p, annotations), p, backends, effective)
	}
	if len(expressions) > 0 {
		annotations["use-regex"] = "true"
		routes = append(routes, r.annotateMatches(expressions, r.newDraft(p, annotations), p, backends, effective)...)
	}
	return r.withRuleFilters(routes, filters)
}

// asksForUnmatched is true of a rule for / that has nothing but a policy. It says whose guards a host's unmatched requests meet.
func (r *rule) asksForUnmatched(spec *gatewayv1.HTTPRouteRule) bool {
	if r.compatibility.Dialect != routing.Nginx || r.broken || len(spec.BackendRefs) > 0 || len(r.routes) != 1 {
		return false
	}
	match := &r.routes[0].Match
	return match.Path.Type == routing.PathPrefix && match.Path.Value == "/" && match.Conditions() == ""
}

func (r *rule) newDraft(p *placement, nginx map[string]string) *draft.Draft {
	r.drafts++
	d := &draft.Draft{
		// Each draft is charged for what it compiles under a name of its own.
		Group:     fmt.Sprintf("%s/%s/%d", gatewayv1.GroupName, r.key.Kind, r.drafts),
		Namespace: r.key.Namespace, Name: r.key.Name, Created: r.meta.CreationTimestamp.Time, Hosts: p.hosts, Annotations: map[string]string{},
		Policy: &routing.Policy{Dialect: r.compatibility.Dialect, Plugins: slices.Clip(r.policy.Plugins)},
		Config: &routing.Config{},
	}
	for name, value := range nginx {
		d.Annotations[misplaced.NginxPrefix+name] = value
	}
	if p.parent.Shared {
		d.Config.Certificates = slices.Clone(r.Certificates)
	}
	if !r.compatibility.Enabled {
		return d
	}
	for name, value := range r.meta.Annotations {
		if draft.IsKongAnnotation(name) {
			d.Annotations[name] = value
		}
	}
	// The listeners decide on the hosts.
	if _, found := d.Annotations[kongAliases]; found {
		delete(d.Annotations, kongAliases)
		r.Findings.Add(report.Warnf(ReasonIgnored, report.AnnotationField(kongAliases), "this annotation has no effect on an HTTPRoute").Fix("list the names in spec.hostnames"))
	}
	if c := &r.compatibility; len(c.NginxSettings) > 0 {
		d.NginxSettings = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: c.Name}, Data: c.NginxSettings}
	}
	return d
}

const kongAliases = "konghq.com/host-aliases"

// annotateMatches takes indexes of the rule's routes.
func (r *rule) annotateMatches(matches []int, d *draft.Draft, p *placement, backends []routing.Backend, effective *policy.Effective) []routing.Route {
	first := backends[0].Service
	ref := backend.Ref{Namespace: first.Namespace, Name: first.Name, Port: intstr.FromInt32(first.Port), Field: r.field + ".backendRefs[0]"}
	var resolved backend.Resolved
	if backends[0].FailStatus == 0 {
		resolved = backend.Resolve(r.in.Services, ref, &report.Findings{}) // It has resolved before.
	}
	for _, host := range p.hosts {
		for _, i := range matches {
			added := draft.Rule{Route: r.routes[i], Path: r.routes[i].Match.Path.Value, Ref: ref, Service: resolved.Service, Port: resolved.Port}
			added.Host, added.Policy, added.Backends = host, d.Policy, slices.Clone(backends)
			if r.compatibility.Enabled {
				asIngressPath(&added, r.paths[i], d)
			}
			d.Rules = append(d.Rules, added)
		}
	}
	routes := r.annotate(d, p, effective)
	for i := range routes {
		route := &routes[i]
		at := slices.IndexFunc(r.routes, func(own routing.Route) bool { return own.Field == route.Field })
		if at < 0 || route.Implicit {
			continue
		}
		if !r.compatibility.Enabled {
			route.Match.Path = r.routes[at].Match.Path
		}
		spreadFirstBackend(route.Backends, &backends[0])
	}
	return routes
}

// asIngressPath makes a RegularExpression what ImplementationSpecific is on an Ingress.
func asIngressPath(added *draft.Rule, written gatewayv1.HTTPPathMatch, d *draft.Draft) {
	added.Path, added.Untyped = ptr.Deref(written.Value, "/"), isExpression(written.Type)
	dialect, match := d.Policy.Dialect, &added.Match.Path
	if dialect == routing.Kong {
		match.Value = routing.KongPath(added.Path)
	}
	if !added.Untyped {
		return
	}
	if added.Path == "/" {
		match.Type = routing.PathPrefix
	}
	isNginxExpression := d.Annotations[misplaced.NginxPrefix+"use-regex"]+d.Annotations[misplaced.NginxPrefix+"rewrite-target"] != ""
	if draft.LooksLikeRegex(added.Path) && !isNginxExpression && !strings.HasPrefix(added.Path, kongRegexPrefix) {
		added.Path = kongRegexPrefix + added.Path
	}
}

// spreadFirstBackend gives all of a rule's backends what annotations have changed in the first, since an Ingress has only one.
func spreadFirstBackend(backends []routing.Backend, before *routing.Backend) {
	first := &backends[0]
	for i := 1; i < len(backends); i++ {
		if first.Protocol != before.Protocol {
			backends[i].Protocol = first.Protocol
		}
		if first.TLS != before.TLS {
			backends[i].TLS = first.TLS
		}
		if first.Balancing != before.Balancing {
			backends[i].Balancing = first.Balancing
		}
		if service := backends[i].Service; first.NginxName != "" {
			backends[i].NginxName = fmt.Sprintf("%s-%s-%d", service.Namespace, service.Name, service.Port)
		}
	}
}

func (r *rule) annotate(d *draft.Draft, p *placement, effective *policy.Effective) []routing.Route {
	r.nginx.Annotate(d)
	if r.compatibility.Enabled {
		r.kong.Annotate(d)
	}
	config := d.Finish()
	r.reportAnnotations(config.Findings, effective.LastWithNginx())
	closed := r.claimHostSettings(config, p, effective)
	routes := make([]routing.Route, 0, len(config.Routes))
	for _, route := range config.Routes {
		route.Scope, route.Match.Transport, route.Closed = p.scope, p.transport, cmp.Or(route.Closed, closed)
		route.Match.DeepWildcard = route.Match.DeepWildcard || !r.compatibility.Enabled
		r.notePlugins(route.Policy.Plugins, nil)
		if !p.parent.Shared {
			route.Policy = redirectByListeners(route.Policy, p.parent, route.Host)
		}
		// The Gateway's guards judge the client that its own settings name.
		if effective.GatewayGuards() && setsClientAddress(d.Annotations) {
			route.Closed = r.closeFor(layout.Faultf(policy.ReasonInvalidPolicy, "", "a snippet would name the client for its Gateway's guards, so the route answers 503").
				Fix("remove set_real_ip_from and real_ip_header"))
		}
		routes = append(routes, route)
	}
	return routes
}

func setsClientAddress(annotations map[string]string) bool {
	snippets := annotations[misplaced.NginxPrefix+"configuration-snippet"] + annotations[misplaced.NginxPrefix+"server-snippet"]
	return strings.Contains(snippets, "real_ip_")
}

// reportAnnotations has the findings name the policy's fields. from may be nil.
func (r *rule) reportAnnotations(findings report.Findings, from *policy.Policy) {
	start := strings.TrimSuffix(report.AnnotationField(misplaced.NginxPrefix), "]")
	for _, finding := range findings {
		name, isNginx := strings.CutPrefix(finding.Field, start)
		switch {
		case isNginx && from != nil:
			field := cmp.Or(snippetFields[name], "annotations["+name)
			finding.Field = from.Key.String() + ", spec.nginx." + field
			if finding.Severity == report.Refusal {
				r.Marks = append(r.Marks, refusedThrough(from.Key, r.gateway))
			}
		case isNginx:
			finding.Field = r.field
		case finding.Field == "spec.ingressClassName":
			finding.Field = "spec.parentRefs"
			finding.Message = strings.Replace(finding.Message, "in ConfigMap ", "in the nginxSettings of GatewayParameters ", 1)
		}
		r.notePlugins(nil, report.Findings{finding})
	}
}

var snippetFields = map[string]string{"configuration-snippet]": "snippet", "server-snippet]": "serverSnippet"}

// claimHostSettings takes over what annotations say of whole hosts, which only the address of the Ingresses has. It says why the routes are closed, if they are.
func (r *rule) claimHostSettings(config *routing.Config, p *placement, effective *policy.Effective) (closed string) {
	asksForMore := slices.ContainsFunc(config.Hosts, func(host routing.HostPolicy) bool { return host.Closed == "" })
	if !p.parent.Shared || !r.in.Parents.Layout.Settings.MayShare(r.key.Namespace) {
		if !asksForMore && len(config.Streams) == 0 {
			return ""
		}
		return r.closeFor(layout.Faultf(policy.ReasonInvalidPolicy, "", "an annotation for a whole host works only on the address of the Ingresses, in a namespace that may share it, so the route answers 503").
			Fix("say it with the Gateway's listeners and TLS settings"))
	}
	r.Hosts = append(r.Hosts, config.Hosts...)
	r.Certificates = config.Certificates
	for _, stream := range config.Streams {
		if effective.Guards() || len(r.policy.Filters)+len(r.policy.Plugins) > 0 {
			stream.Closed = cmp.Or(stream.Closed, "passthrough would bypass the route's guards and filters")
		}
		r.Streams = append(r.Streams, stream)
	}
	return ""
}

// redirectByListeners settles ingress-nginx's redirect for the hosts that have a certificate, which elsewhere the Ingresses' certificates decide.
func redirectByListeners(base *routing.Policy, parent *layout.Parent, host string) *routing.Policy {
	at := slices.IndexFunc(base.Filters, func(filter routing.Filter) bool {
		redirect, ok := filter.(*filterspec.RequireHTTPS)
		return ok && redirect.IfCertificate
	})
	if at < 0 {
		return base
	}
	own := *base
	own.Filters = slices.Clone(base.Filters)
	hasTLS := func(listener *layout.Listener) bool {
		return listener.Protocol == routing.ListenHTTPS && len(listener.CertificateRefs) > 0 && covers(listener.Host, host)
	}
	if !slices.ContainsFunc(parent.Listeners, hasTLS) {
		own.Filters = slices.Delete(own.Filters, at, at+1)
		return &own
	}
	redirect, _ := own.Filters[at].(*filterspec.RequireHTTPS)
	always := *redirect
	always.IfCertificate = false
	own.Filters[at] = &always
	return &own
}

// withRuleFilters puts a rewrite last, as ingress-nginx does, and the other filters ahead of any snippet, which could answer in their place.
func (r *rule) withRuleFilters(routes []routing.Route, filters []routing.Filter) []routing.Route {
	var early, last []routing.Filter
	for _, filter := range filters {
		if rewrite, ok := filter.(*filterspec.Rewrite); ok {
			own := *rewrite
			own.DropBareQuery = r.compatibility.Dialect == routing.Nginx
			last = append(last, &own)
		} else {
			early = append(early, filter)
		}
	}
	made := map[*routing.Policy]*routing.Policy{}
	for i := range routes {
		route := &routes[i]
		if len(filters) == 0 || route.Implicit || len(route.Backends) == 0 {
			continue
		}
		if made[route.Policy] == nil {
			own := *route.Policy
			policy.Insert(&own, policy.AtGuards(own.Filters), early)
			own.Filters = slices.Concat(own.Filters, last)
			made[route.Policy] = &own
		}
		route.Policy = made[route.Policy]
	}
	return routes
}

// corsAsAnnotations returns the other filters. It leaves alone a filter that says what ingress-nginx cannot.
func corsAsAnnotations(specs []gatewayv1.HTTPRouteFilter, filters []routing.Filter, annotations map[string]string) []routing.Filter {
	at := slices.IndexFunc(specs, func(spec gatewayv1.HTTPRouteFilter) bool { return spec.CORS != nil })
	if at < 0 {
		return filters
	}
	spec := specs[at].CORS
	lists := map[string]string{
		"cors-allow-origin":  joined(spec.AllowOrigins),
		"cors-allow-methods": joined(spec.AllowMethods),
		"cors-allow-headers": strings.ReplaceAll(joined(spec.AllowHeaders), ", ", ","),
	}
	if lists["cors-allow-methods"] == "*" || lists["cors-allow-headers"] == "*" || slices.Contains(slices.Collect(maps.Values(lists)), "") {
		return filters
	}
	maps.Copy(annotations, lists)
	annotations["enable-cors"] = "true"
	annotations["cors-allow-credentials"] = strconv.FormatBool(ptr.Deref(spec.AllowCredentials, false))
	annotations["cors-max-age"] = strconv.Itoa(int(cmp.Or(spec.MaxAge, defaultCORSMaxAge)))
	if len(spec.ExposeHeaders) > 0 {
		annotations["cors-expose-headers"] = joined(spec.ExposeHeaders)
	}
	return slices.DeleteFunc(slices.Clone(filters), func(filter routing.Filter) bool {
		_, isCORS := filter.(*filterspec.CORS)
		return isCORS
	})
}

// hasNginxSession is true if sessions use ingress-nginx's cookie, so that clients keep their pods when a host moves.
func (r *rule) hasNginxSession(effective *policy.Effective) bool {
	session := effective.Session
	return r.compatibility.Dialect == routing.Nginx && session != nil && ptr.Deref(session.Type, "") != gatewayv1.HeaderBasedSessionPersistence
}

func sessionAsAnnotations(spec *gatewayv1.SessionPersistence, annotations map[string]string) {
	annotations["affinity"] = "cookie"
	if spec.SessionName != nil {
		annotations["session-cookie-name"] = *spec.SessionName
	}
	if affinity, err := policy.Affinity(spec, ""); err == nil && affinity.MaxAge > 0 {
		annotations["session-cookie-max-age"] = strconv.Itoa(int(affinity.MaxAge / time.Second))
	}
}
