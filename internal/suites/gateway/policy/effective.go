package policy

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/certs"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/variables"
	"github.com/signalbox-dev/signalbox/pkg/apis/signalbox/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// Effective is all the policies of one rule on one listener.
type Effective struct {
	// Policies are each listed once, the widest first.
	Policies []*Policy
	Settings
	// ofGateway are the guards of the Gateway and the listener, and ofRoute the others.
	ofGateway, ofRoute []routing.Filter
}

// Merge takes the policies of each target, oldest first. The targets go from the widest to the nearest.
func Merge(ofGateway, ofRoute [][]*Policy) *Effective {
	e := &Effective{}
	e.ofGateway = e.guardsOf(ofGateway)
	e.ofRoute = e.guardsOf(ofRoute)
	for _, policies := range slices.Backward(slices.Concat(ofGateway, ofRoute)) {
		for _, policy := range policies {
			e.fillIn(&policy.Settings)
		}
	}
	return e
}

// guardsOf runs a policy's guards once, however many of a rule's targets it names.
func (e *Effective) guardsOf(targets [][]*Policy) (guards []routing.Filter) {
	for _, policy := range slices.Concat(targets...) {
		if !slices.Contains(e.Policies, policy) {
			e.Policies = append(e.Policies, policy)
			guards = append(guards, policy.Guards...)
		}
	}
	return guards
}

// Guards reports whether any request can be turned away.
func (e *Effective) Guards() bool { return len(e.ofGateway)+len(e.ofRoute) > 0 }

// GatewayGuards reports whether the Gateway or the listener has a guard.
func (e *Effective) GatewayGuards() bool { return len(e.ofGateway) > 0 }

// LacksOnlySecrets reports whether there are refusals, and all are for Secrets that do not exist.
func (e *Effective) LacksOnlySecrets() (lacks bool) {
	for _, policy := range e.Policies {
		for _, finding := range policy.Findings {
			if finding.Reason == certs.ReasonSecretNotFound {
				lacks = true
			} else if finding.Severity == report.Refusal {
				return false
			}
		}
	}
	return lacks
}

// LastWithNginx is the nearest policy that has the field nginx, or nil.
func (e *Effective) LastWithNginx() *Policy {
	for _, policy := range slices.Backward(e.Policies) {
		if policy.Nginx != nil {
			return policy
		}
	}
	return nil
}

// OwnFilters are the steps of the settings that [Effective.Annotations] also covers. They come first and last among the rule's filters.
func (e *Effective) OwnFilters() (first, last []routing.Filter) {
	if e.HTTPSRedirect == v1alpha1.RedirectAlways {
		first = append(first, &filterspec.RequireHTTPS{Status: http.StatusPermanentRedirect})
	}
	if e.MaxBodyBytes != nil && *e.MaxBodyBytes > 0 {
		first = append(first, &filterspec.BodyLimit{Bytes: *e.MaxBodyBytes})
	}
	if e.RewritePath != "" {
		path, _ := variables.Parse(e.RewritePath) // The policy has been checked.
		last = append(last, &filterspec.Rewrite{Path: &filterspec.PathChange{Full: path}})
	}
	if e.BufferRequests != nil && *e.BufferRequests {
		last = append(last, &filterspec.BufferRequest{})
	}
	return first, last
}

// Annotations are the fields nginx of all the policies, without the prefix. They include the settings for
// which ingress-nginx has a default, or a place among the directives of a snippet.
func (e *Effective) Annotations() map[string]string {
	annotations := map[string]string{}
	var snippets, serverSnippets []string
	for _, policy := range e.Policies {
		if own := policy.Nginx; own != nil {
			maps.Copy(annotations, own.Annotations)
			snippets, serverSnippets = append(snippets, own.Snippet), append(serverSnippets, own.ServerSnippet)
		}
	}
	set := func(name, value string) {
		if strings.TrimSpace(value) != "" {
			annotations[name] = value
		}
	}
	set("configuration-snippet", strings.Join(snippets, "\n"))
	set("server-snippet", strings.Join(serverSnippets, "\n"))
	set("rewrite-target", e.RewritePath)
	if e.HTTPSRedirect != "" {
		set("ssl-redirect", "false")
		set("force-ssl-redirect", strconv.FormatBool(e.HTTPSRedirect == v1alpha1.RedirectAlways))
	}
	if e.MaxBodyBytes != nil {
		set("proxy-body-size", strconv.FormatInt(*e.MaxBodyBytes, 10))
	}
	if e.BufferRequests != nil && *e.BufferRequests {
		set("proxy-request-buffering", "on")
	} else if e.BufferRequests != nil {
		set("proxy-request-buffering", "off")
	}
	return annotations
}

// Apply adds the guards and the remaining settings to a policy that is the route's own.
func (e *Effective) Apply(policy *routing.Policy) {
	var outer []routing.Filter
	if e.Compress != nil {
		outer = append(outer, e.Compress)
	}
	if e.ErrorPages != nil {
		outer = append(outer, e.ErrorPages)
	}
	Insert(policy, 0, outer)
	Insert(policy, AtGuards(policy.Filters), inDialect(e.ofRoute, policy.Dialect))
	if e.GatewayGuards() {
		redirectToHTTPSFirst(policy)
		Insert(policy, LeadingCORS(policy.Filters), inDialect(e.ofGateway, policy.Dialect))
	}
	if e.Cache != nil {
		policy.Filters = append(policy.Filters, e.Cache)
	}
	if own := e.Timeouts; own != nil {
		limits := &policy.Timeouts
		limits.Connect = cmp.Or(own.Connect, limits.Connect)
		limits.Read = cmp.Or(own.Read, limits.Read)
		limits.Write = cmp.Or(own.Write, limits.Write)
		limits.Request = cmp.Or(own.Request, limits.Request)
	}
	policy.Retry = cmp.Or(e.Retry, policy.Retry)
	for _, source := range e.Policies {
		policy.Sources = append(policy.Sources, source.Key.String())
	}
}

// Insert adds filters that run before any plugin, since a plugin can answer a request.
func Insert(policy *routing.Policy, at int, filters []routing.Filter) {
	if len(filters) > 0 {
		policy.Filters = slices.Concat(policy.Filters[:at], filters, policy.Filters[at:])
		policy.FiltersBeforePlugins = max(policy.FiltersBeforePlugins, at) + len(filters)
	}
}

// AtGuards is the place of a route's guards among its filters.
func AtGuards(filters []routing.Filter) int { return leading(filters, mayPrecedeGuards) }

// LeadingCORS counts the CORS filters at the start, which answer a browser's preflight before any guard.
func LeadingCORS(filters []routing.Filter) int { return leading(filters, isCORS) }

func leading(filters []routing.Filter, test func(routing.Filter) bool) (count int) {
	for count < len(filters) && test(filters[count]) {
		count++
	}
	return count
}

func isCORS(filter routing.Filter) bool {
	_, ok := filter.(*filterspec.CORS)
	return ok
}

// mayPrecedeGuards is true of the filters that neither change a request nor give a client any content.
// They come first, so that a refusal has the route's headers, and a browser's preflight needs no credentials.
func mayPrecedeGuards(filter routing.Filter) bool {
	switch filter := filter.(type) {
	case *filterspec.CORS, *filterspec.NginxCORS, *filterspec.RequireHTTPS, *filterspec.BodyLimit:
		return true
	case *filterspec.ResponseHeaders, *filterspec.EditHeaders, *filterspec.BackendHeaders, *filterspec.Expires, *filterspec.Charset:
		return true
	case *filterspec.Compress, *filterspec.LimitRate, *filterspec.ErrorPages:
		return true
	case *filterspec.Redirect:
		// ingress-nginx redirects before it asks who is calling. The filter RequestRedirect has no URL.
		return filter.URL != nil
	default:
		return false
	}
}

// redirectToHTTPSFirst keeps a Gateway's guard from asking for a password in plain text.
func redirectToHTTPSFirst(policy *routing.Policy) {
	policy.Filters = slices.Clone(policy.Filters)
	for i, filter := range policy.Filters {
		if redirect, ok := filter.(*filterspec.RequireHTTPS); ok {
			first := *redirect
			first.InOrder = false
			policy.Filters[i] = &first
		}
	}
}

// Balance gives a backend the policies' algorithm and health check.
func (e *Effective) Balance(b *routing.Backend) {
	if e.Balancing == nil && e.HealthCheck == nil {
		return
	}
	balancing := OwnBalancing(b)
	if e.Balancing != nil {
		balancing.Algorithm, balancing.HashOn = e.Balancing.Algorithm, e.Balancing.HashOn
	}
	// A UDP port takes no connection.
	if e.HealthCheck == nil || b.Service.UDP {
		return
	}
	check := *e.HealthCheck
	if b.TLS != nil && check.Path != "" {
		check.Type, check.SNI = "https", b.TLS.ServerName
	}
	balancing.Health = &routing.HealthChecks{Active: &check}
}

// OwnBalancing gives the backend a copy of its balancing, to change for it alone.
func OwnBalancing(b *routing.Backend) *routing.Balancing {
	b.Balancing = new(*cmp.Or(b.Balancing, &routing.Balancing{}))
	return b.Balancing
}
