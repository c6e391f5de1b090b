package nginx

import (
	"cmp"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/block"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/draft"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

// location is the block of one or more rules that are configured alike.
type location struct {
	*block.Block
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

// under is false for an expression with alternatives, which may match outside the prefix.
func under(path string, prefixes []string) bool {
	return !strings.Contains(path, "|") && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
}

func (t *translation) applyLocations() {
	type configured struct {
		*block.Block
		outer  []routing.Filter
		policy *routing.Policy
	}
	// The routes that only redirect still meet their server's script and locations.
	for i := range t.Config.Routes {
		t.underServer(&t.Config.Routes[i])
	}
	made := map[locationKey]configured{}
	scripted := t.snippetsAreScripts()
	for i := range t.Rules {
		rule := &t.Rules[i]
		key := locationKey{
			server:   t.servers[rule.Host],
			noAuth:   under(rule.Path, t.cluster.NoAuth),
			noTLS:    under(rule.Path, t.cluster.NoTLS),
			rewrites: t.rewrites(rule),
		}
		if scripted && key.rewrites {
			rule.RewritePattern = t.rewritePattern(rule)
		}
		if made[key].Block == nil {
			server, outer := t.serverBlock(key.server)
			b := t.locationBlock(server, &location{locationKey: key, scripted: scripted})
			made[key] = configured{Block: b, outer: outer, policy: t.policy(b, slices.Concat(outer, b.Chain()))}
		}
		b := made[key]
		rule.Policy = b.policy
		rule.Guarded = b.Guarded()
		t.applyBackend(rule, &b.Backend)
		t.addSlashRedirect(rule, b.Block, b.outer)
	}
}

// rewritePattern is what ingress-nginx's rewrite directive for rewrite-target looks for.
func (t *translation) rewritePattern(rule *draft.Rule) *routing.Expression {
	pattern, err := parse.CaselessExpression(cmp.Or(rule.Path, "/"))
	if err != nil {
		finding := report.Refusef(reason.InvalidPath, rule.Field+".path", "it %v, so its requests get 503", err).Fix("correct it")
		if rule.Closed == "" {
			t.Config.Findings.Add(finding)
		}
		rule.Close(finding)
	}
	return pattern
}

func (t *translation) underServer(route *routing.Route) {
	server, outer := t.serverBlock(t.servers[route.Host])
	route.Policy = t.policy(server, slices.Concat(outer, server.ResponseFilters(), route.Policy.Filters))
}

func (t *translation) policy(b *block.Block, filters []routing.Filter) *routing.Policy {
	policy := *t.Policy
	policy.Timeouts = b.Backend.Timeouts
	policy.Retry = b.Backend.Retries()
	policy.Forwarding = b.Forwarding
	policy.Filters = filters
	if policy.Retry != nil && t.cluster.RetryUnsafe {
		policy.Retry.NonIdempotent = true
	}
	policy.FollowsServiceAffinity = t.inNginxClass()
	policy.NoAccessLog = !t.AccessLog || b.NoAccessLog
	policy.KeepsRequest = t.readsRequest()
	policy.Tracing = t.tracingPolicy()
	return &policy
}

func (t *translation) locationBlock(server *block.Block, l *location) *block.Block {
	b := server.Inner()
	b.Variables = &t.Variables
	l.Block = b
	b.OwnLocation = b
	b.Forwards = true
	b.Passes = true
	b.ProxyHeaders.Add(b)
	if t.inNginxClass() {
		b.AlreadySet = forwardedHeaders
	}
	// Within a phase, filters stand in this order.
	t.configureMirror(l)
	t.configurePaths(l)
	t.configureBackend(l)
	t.configureAccess(l)
	t.configureFirewall(l)
	t.configureCORS(l)
	t.configureHeaders(l)
	t.configureFastCGI(l)
	t.cluster.ConfigureLocation(b)
	t.compileSnippets(l)
	for _, finish := range l.afterSnippets {
		finish()
	}
	return b
}
