package gateway

import (
	"cmp"
	"errors"
	"slices"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/gateway/policy"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/layout"
	"github.com/signalbox-dev/signalbox/pkg/read"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// ReasonPolicyNotFound is given to a route whose policy is missing, or cannot be read.
const ReasonPolicyNotFound = "PolicyNotFound"

// found has the policies of each target that has any.
type found struct {
	targets [][]*policy.Policy
	// unknown is why there may be more.
	unknown error
}

func (f found) isEmpty() bool { return len(f.targets) == 0 && f.unknown == nil }

func (t *translation) policiesOn(targets ...layout.Target) (f found) {
	for _, target := range targets {
		policies, err := t.in.Attached.On(target)
		f.unknown = cmp.Or(f.unknown, err)
		if len(policies) > 0 {
			f.targets = append(f.targets, policies)
		}
	}
	return f
}

// policiesOfRule takes an empty name for a rule that has none.
func (t *translation) policiesOfRule(route layout.Key, name string) found {
	if name == "" {
		return t.policiesOn(layout.Target{Key: route})
	}
	return t.policiesOn(layout.Target{Key: route}, layout.Target{Key: route, Section: name})
}

func (r *rule) addNamedPolicy(name, field string) {
	named, err := r.in.Attached.Get(r.key.Namespace, name)
	if err == nil {
		r.named = append(r.named, named)
		return
	}
	missing := layout.Faultf(ReasonPolicyNotFound, field, "RoutePolicy %s/%s %v, so the rule answers 503", r.key.Namespace, name, err).Fix("check the controller's role and log")
	if errors.Is(err, read.ErrNotFound) {
		missing = layout.Faultf(ReasonPolicyNotFound, field, "RoutePolicy %s/%s does not exist, so the rule answers 503", r.key.Namespace, name).Fix("create it, or correct the name")
	}
	r.closed = cmp.Or(r.closed, r.closeFor(missing))
}

// closeFor reports why routes are closed. They stay accepted, or DNS automation would delete their names.
func (t *translation) closeFor(f *fault) (closed string) {
	t.reportUnresolved(f)
	return f.Finding.String()
}

// merge also says why the rule is closed at this placement, if it is.
func (t *translation) merge(p *placement, ofRoute found) (effective *policy.Effective, closed string) {
	effective, closed = policy.Merge(p.policies.targets, ofRoute.targets), p.closed
	if err := cmp.Or(p.policies.unknown, ofRoute.unknown); err != nil {
		closed = t.closeFor(layout.Faultf(ReasonPolicyNotFound, "", "the RoutePolicies %v, so the route answers 503", err).Fix("check the controller's role and log"))
	}
	for _, one := range effective.Policies {
		t.Marks = append(t.Marks, appliesThrough(one.Key, t.gateway))
		if one.Refusal == nil {
			continue
		}
		invalid := layout.Faultf(policy.ReasonInvalidPolicy, "", "%s cannot be carried out, so the route answers 503", one.Key).Fix("see its status")
		// Another namespace's Secrets are not this route's to know of.
		if one.Key.Namespace == t.key.Namespace {
			invalid.Finding = *one.Refusal
			invalid.Finding.Field = one.Key.String() + ", " + one.Refusal.Field
		}
		closed = cmp.Or(closed, t.closeFor(invalid))
	}
	for _, one := range slices.Concat(p.policies.targets...) {
		if one.Nginx != nil {
			misplaced := layout.Faultf(policy.ReasonInvalidPolicy, "", "%s has the field nginx, which a Gateway cannot have, so the route answers 503", one.Key).Fix("have it name routes")
			closed = cmp.Or(closed, t.closeFor(misplaced))
		}
	}
	return effective, closed
}

// serveAt adds the rule's routes at one placement.
func (r *rule) serveAt(p *placement, spec *gatewayv1.HTTPRouteRule, backends []routing.Backend, ofRoute found) {
	isPlain := p.policies.isEmpty() && ofRoute.isEmpty() && len(p.sources) == 0 && p.hostGuard == "" && spec.SessionPersistence == nil
	if isPlain && !r.compatibility.Enabled {
		r.Routes = append(r.Routes, r.routesAt(p, r.policy, backends, cmp.Or(r.closed, p.closed))...)
		return
	}
	effective, closed := r.merge(p, ofRoute)
	effective.Session = cmp.Or(spec.SessionPersistence, effective.Session)
	closed = cmp.Or(r.closed, closed)
	// What is invalid cannot be built, and no request gets that far. A guard that lacks only its Secret stays, for `explain` on files.
	if r.broken || closed != "" && !effective.LacksOnlySecrets() {
		effective = &policy.Effective{Policies: withoutNginx(effective.Policies)}
	}

	var routes []routing.Route
	if r.compatibility.Enabled || effective.LastWithNginx() != nil {
		routes = r.annotatedRoutes(p, spec, backends, effective)
	} else {
		routes = r.routesAt(p, r.withOwnFilters(effective), backends, "")
	}
	finished := map[*routing.Policy]*routing.Policy{}
	for _, route := range routes {
		if finished[route.Policy] == nil {
			finished[route.Policy] = r.finishPolicy(*route.Policy, p, effective)
		}
		route.Policy, route.Closed = finished[route.Policy], cmp.Or(closed, route.Closed)
		route.Guarded = route.Guarded || effective.Guards()
		if !route.Implicit {
			route.Backends = r.balanced(route.Backends, effective)
		}
		r.Routes = append(r.Routes, route)
	}
}

// withoutNginx keeps only the policies' names.
func withoutNginx(policies []*policy.Policy) (names []*policy.Policy) {
	for _, one := range policies {
		names = append(names, &policy.Policy{Key: one.Key})
	}
	return names
}

func (r *rule) routesAt(p *placement, policy *routing.Policy, backends []routing.Backend, closed string) (routes []routing.Route) {
	for _, host := range p.hosts {
		for _, route := range r.routes {
			route.Scope, route.Host, route.Match.DeepWildcard, route.Match.Transport = p.scope, host, true, p.transport
			route.Policy, route.Backends, route.Closed = policy, backends, closed
			routes = append(routes, route)
		}
	}
	return routes
}

// withOwnFilters puts those that refuse a request before the rule's filters, and those that prepare it for the backend after them.
func (r *rule) withOwnFilters(effective *policy.Effective) *routing.Policy {
	own := *r.policy
	first, last := effective.OwnFilters()
	policy.Insert(&own, policy.LeadingCORS(own.Filters), first)
	own.Filters = slices.Concat(own.Filters, last)
	return &own
}

func (r *rule) finishPolicy(own routing.Policy, p *placement, effective *policy.Effective) *routing.Policy {
	own.Filters, own.Sources = slices.Clip(own.Filters), slices.Clone(p.sources)
	effective.Apply(&own)
	own.Sources = append(own.Sources, r.policy.Sources...)
	// The rule's own fields come before any policy.
	own.Retry = cmp.Or(r.policy.Retry, own.Retry)
	if limits := r.policy.Timeouts; limits != (routing.Timeouts{}) {
		own.Timeouts.Request, own.Timeouts.Attempt, own.Timeouts.Read = limits.Request, limits.Attempt, limits.Read
	}
	own.HostGuard = cmp.Or(p.hostGuard, own.HostGuard)
	if log := p.accessLog; log != nil {
		if !log.Off && !own.NoAccessLog {
			policy.Insert(&own, 0, []routing.Filter{&filterspec.AccessLog{Format: log.Format}})
		}
		own.NoAccessLog = true
	}
	return &own
}

func (r *rule) balanced(backends []routing.Backend, effective *policy.Effective) []routing.Backend {
	backends = slices.Clone(backends)
	var affinity *routing.Affinity
	if effective.Session != nil && !r.hasNginxSession(effective) {
		affinity, _ = policy.Affinity(effective.Session, r.key.String()+" "+r.field) // It has been checked.
	}
	for i := range backends {
		effective.Balance(&backends[i])
		if affinity != nil {
			policy.OwnBalancing(&backends[i]).Affinity = affinity
		}
	}
	return backends
}

// applyToStream closes a stream that has a guard which needs HTTP.
func (t *translation) applyToStream(stream *routing.Stream, p *placement, ofRoute found) {
	effective, closed := t.merge(p, ofRoute)
	for _, one := range effective.Policies {
		plugins, ok := one.OnStream()
		stream.Plugins = slices.Concat(stream.Plugins, plugins)
		if !ok {
			finding := report.Refusef(policy.ReasonInvalidPolicy, "", "%s has a guard that needs HTTP, so this %s's connections are refused", one.Key, t.key.Kind).
				Fix("have that policy name only HTTP and HTTPS listeners, with sectionName")
			closed = cmp.Or(closed, t.closeFor(&fault{Reason: finding.Reason, Finding: finding}))
		}
	}
	stream.Closed = closed
	if closed != "" {
		stream.Plugins = nil
		return
	}
	if effective.Timeouts != nil {
		stream.Timeouts.Connect = effective.Timeouts.Connect
	}
	for i := range stream.Backends {
		effective.Balance(&stream.Backends[i])
	}
}
