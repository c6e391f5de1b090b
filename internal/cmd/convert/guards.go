package convert

import (
	"cmp"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/firewall"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
	"github.com/signalbox-dev/signalbox/internal/suites/shared/variables"
	"github.com/signalbox-dev/signalbox/pkg/apis/signalbox/v1alpha1"
)

// forwardAuthAnnotations have fields as far as auth-signin.
var forwardAuthAnnotations = []string{
	"auth-url", "auth-method", "auth-response-headers", "auth-signin",
	"auth-signin-redirect-param", "auth-request-redirect", "auth-proxy-set-headers", "auth-snippet", "auth-cache-key", "auth-cache-duration", "auth-always-set-cookie",
}

// acmePath starts the paths that ingress-nginx exempts from authentication.
const acmePath = "/.well-known/acme-challenge"

// guards become fields all together or not at all, since those in fields run before those in annotations.
func (b *behaviour) guards() {
	isExempt := func(rule *routing.Route) bool { return strings.HasPrefix(rule.WrittenPath(), acmePath) }
	if b.settings.hasAny("no-auth-locations", "modsecurity") || slices.ContainsFunc(b.rules, isExempt) {
		return
	}
	g := guardReading{annotations: maps.Clone(b.annotations), behaviour: b}
	guards := v1alpha1.Guards{Firewall: g.firewall(), Addresses: g.addresses(), BasicAuth: g.basicAuth(), ForwardAuth: g.forwardAuth()}
	guards.ConcurrencyLimit, guards.RateLimits = g.limits()
	if g.take("satisfy") == "any" {
		guards.Satisfy = v1alpha1.SatisfyAny
	}
	if !g.failed {
		b.policy.Guards, b.annotations = guards, g.annotations
	}
}

// guardReading takes annotations from a copy. It has failed if one says what no field can.
type guardReading struct {
	annotations annotations
	behaviour   *behaviour
	failed      bool
}

func (g *guardReading) take(key string) string {
	value := g.annotations[key]
	delete(g.annotations, key)
	return value
}

func (g *guardReading) need(ok bool) { g.failed = g.failed || !ok }

func (g *guardReading) firewall() *v1alpha1.Firewall {
	if !g.annotations.isTrue("enable-modsecurity") {
		return nil
	}
	g.take("enable-modsecurity")
	spec := &v1alpha1.Firewall{Mode: v1alpha1.FirewallLog, CoreRules: g.annotations.isTrue("enable-owasp-core-rules")}
	g.take("enable-owasp-core-rules")
	if rules := g.take("modsecurity-snippet"); rules != "" {
		// The snippet stands in place of the recommended settings, and says itself whether the engine blocks.
		spec.Rules, spec.SkipRecommendedSettings, spec.Mode = firewall.Unquote(rules)+"\n", true, ""
		g.need(strings.Contains("\n"+rules, "\nSecRuleEngine "))
	}
	g.need((spec.CoreRules || spec.Rules != "") && !g.annotations.hasAny("modsecurity-transaction-id"))
	return spec
}

// ranges reads the first of the annotations that is present, and takes them all.
func (g *guardReading) ranges(keys ...string) (ranges []v1alpha1.AddressRange) {
	text := ""
	for _, key := range keys {
		text = cmp.Or(text, g.take(key))
	}
	if text == "" {
		return nil
	}
	prefixes, err := parse.ListOf(parse.AddressRange)(text)
	g.need(err == nil && len(prefixes) <= 1024)
	for _, prefix := range prefixes {
		ranges = append(ranges, v1alpha1.AddressRange(prefix.String()))
	}
	return ranges
}

func (g *guardReading) addresses() *v1alpha1.Addresses {
	spec := &v1alpha1.Addresses{Allow: g.ranges("allowlist-source-range", "whitelist-source-range"), Deny: g.ranges("denylist-source-range")}
	if spec.Allow == nil && spec.Deny == nil {
		return nil
	}
	return spec
}

func (g *guardReading) basicAuth() *v1alpha1.BasicAuth {
	kind, secret, realm := g.take("auth-type"), g.take("auth-secret"), g.take("auth-realm")
	if kind+secret == "" {
		return nil
	}
	name, err := parse.NamespacedName(secret, g.behaviour.namespace)
	g.need(err == nil && name.Namespace == g.behaviour.namespace)
	g.need(strings.EqualFold(kind, "basic") && len(realm) <= 256 && !g.annotations.hasAny("auth-secret-type"))
	return &v1alpha1.BasicAuth{SecretRef: v1alpha1.SecretKeyReference{Name: name.Name}, Realm: realm}
}

// url takes an annotation whose variables mean the same in a field.
func (g *guardReading) url(key string) string {
	text := g.take(key)
	_, err := variables.Parse(text)
	// Where the ConfigMap trusts forwarded headers, nginx's $scheme is still the connection's.
	ownScheme := strings.Contains(text, "scheme") && g.behaviour.settings.rest.isTrue("use-forwarded-headers")
	g.need(err == nil && !ownScheme && len(text) <= 2048 && !strings.ContainsAny(text, " \t\n"))
	g.need(text == "" || strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://") || text[0] == '/' && key == "auth-signin")
	return text
}

func (g *guardReading) forwardAuth() *v1alpha1.ForwardAuth {
	if !g.annotations.hasAny("auth-url") {
		return nil
	}
	spec := &v1alpha1.ForwardAuth{URL: g.url("auth-url"), SignInURL: g.url("auth-signin"), Method: gatewayv1.HTTPMethod(strings.ToUpper(g.take("auth-method")))}
	var ok bool
	spec.ResponseHeaders, ok = listOf[gatewayv1.HTTPHeaderName](g.take("auth-response-headers"), func(name string) bool {
		canonical := http.CanonicalHeaderKey(name)
		return isHeaderName(name) && !routing.IsFraming(canonical) && !routing.IsHopByHop(canonical) && canonical != "Host"
	})
	g.need(ok && !g.annotations.hasAny(forwardAuthAnnotations...))
	return spec
}

func (g *guardReading) number(text string) int32 {
	value, err := strconv.ParseInt(cmp.Or(text, "0"), 10, 32)
	g.need(err == nil && value >= 0)
	return int32(value)
}

func (g *guardReading) status(key string) v1alpha1.StatusCode {
	code := g.number(cmp.Or(g.behaviour.settings.rest[key], strconv.Itoa(http.StatusServiceUnavailable)))
	if code == http.StatusTooManyRequests {
		return 0
	}
	return v1alpha1.StatusCode(code)
}

func (g *guardReading) limits() (concurrency *v1alpha1.ConcurrencyLimit, rates []v1alpha1.RateLimit) {
	exempt := g.ranges("limit-allowlist", "limit-whitelist")
	multiplier := g.number(g.annotations.valueOrDefault("limit-burst-multiplier"))
	g.take("limit-burst-multiplier")
	if requests := g.number(g.take("limit-connections")); requests > 0 {
		concurrency = &v1alpha1.ConcurrencyLimit{Requests: requests, StatusCode: g.status("limit-conn-status-code"), Exempt: exempt}
	}
	for _, rate := range []struct {
		key string
		per v1alpha1.Period
	}{
		{key: "limit-rps", per: v1alpha1.Second},
		{key: "limit-rpm", per: v1alpha1.Minute},
	} {
		if requests := g.number(g.take(rate.key)); requests > 0 {
			g.need(int64(requests)*int64(multiplier) <= math.MaxInt32)
			rates = append(rates, v1alpha1.RateLimit{Requests: requests, Per: rate.per, Burst: new(requests * multiplier), StatusCode: g.status("limit-req-status-code"), Exempt: exempt})
		}
	}
	return concurrency, rates
}
