package nginx

import (
	"cmp"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/pkg/report"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/draft"
)

// location is the block of one or more rules that are configured alike.
type location struct {
	*block
	locationKey
	// scripted is true if a snippet takes part in the rewrite phase, so that annotations must do so too.
	scripted bool
	// directives come before the snippets', and afterSnippets run once those are compiled.
	directives    []conf.Directive
	afterSnippets []func()
}

// locationKey is equal for the rules that share a location's configuration.
type locationKey struct {
	server *serverSnippet
	// noAuth and noTLS are for the paths that are exempt, such as ACME's, or no certificate could be issued.
	noAuth, noTLS bool
	rewrites      bool
}

func under(path string, prefixes []string) bool {
	return !strings.Contains(path, "|") && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
}

func (t *translation) applyLocations() {
	type configured struct {
		*block
		outer  []routing.Filter
		policy *routing.Policy
	}
	// The routes that only redirect still meet their server's script and locations.
	for i := range t.Config.Routes {
		t.underServer(&t.Config.Routes[i])
	}
	made, scripted := map[locationKey]configured{}, t.snippetsAreScripts()
	for i := range t.Rules {
		rule := &t.Rules[i]
		key := locationKey{
			server: t.servers[rule.Host], noAuth: under(rule.Path, t.cluster.noAuth), noTLS: under(rule.Path, t.cluster.noTLS),
			rewrites: t.paths.target != nil && t.paths.targetText != cmp.Or(rule.Path, "/"),
		}
		if scripted && key.rewrites {
			rule.RewritePattern = t.rewritePattern(rule)
		}
		if made[key].block == nil {
			server, outer := t.serverBlock(key.server)
			b := t.locationBlock(server, &location{locationKey: key, scripted: scripted})
			made[key] = configured{b, outer, t.policy(b, slices.Concat(outer, b.chain()))}
		}
		b := made[key]
		rule.Policy, rule.Guarded = b.policy, b.guarded()
		t.applyBackend(rule, &b.backend)
		t.addSlashRedirect(rule, b.block, b.outer)
	}
}

// rewritePattern is what ingress-nginx's rewrite directive for rewrite-target looks for.
func (t *translation) rewritePattern(rule *draft.Rule) *routing.Expression {
	pattern, err := expression(cmp.Or(rule.Path, "/"), true)
	if err != nil {
		finding := report.Refusef(ReasonInvalidPath, rule.Field+".path", "it %v, so its requests get 503", err).Fix("correct it")
		if rule.Closed == "" {
			t.Config.Findings.Add(finding)
		}
		rule.Close(finding)
	}
	return pattern
}

func (t *translation) underServer(route *routing.Route) {
	server, outer := t.serverBlock(t.servers[route.Host])
	route.Policy = t.policy(server, slices.Concat(outer, server.responseFilters(), route.Policy.Filters))
}

func (t *translation) policy(b *block, filters []routing.Filter) *routing.Policy {
	policy := *t.Policy
	policy.Timeouts, policy.Retry, policy.Forwarding, policy.Filters = b.backend.timeouts, b.backend.retries(t.cluster.retryUnsafe), b.forwarding, filters
	policy.FollowsServiceAffinity = t.inNginxClass
	policy.NoAccessLog, policy.KeepsRequest = !t.accessLog, t.readsRequest()
	policy.Tracing = t.tracingPolicy()
	return &policy
}

func (t *translation) locationBlock(server *block, l *location) *block {
	b := server.inner()
	b.settings = &t.settings
	l.block, b.ownLocation, b.forwards, b.passes = b, b, true, true
	b.proxyHeaders.add(b)
	if t.Policy.Dialect == routing.Nginx {
		b.alreadySet = forwardedHeaders
	}
	for _, s := range sections {
		if s.configure != nil {
			s.configure(t, l)
		}
	}
	t.cluster.configureLocation(b)
	t.compileSnippets(l)
	for _, finish := range l.afterSnippets {
		finish()
	}
	return b
}
