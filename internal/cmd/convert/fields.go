package convert

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
	"github.com/signalbox-dev/signalbox/pkg/apis/signalbox/v1alpha1"
)

// behaviour is what one Ingress does to the requests of one host, as it is being rewritten from annotations into fields.
type behaviour struct {
	annotations
	namespace string
	dialect   routing.Dialect
	settings  *settings
	// rules are those that are served.
	rules []*routing.Route
	// hasKongSettings is true if Kong's annotations or plugins have a say, so that the order of steps is Kong's too.
	hasKongSettings bool

	policy  v1alpha1.RoutePolicySpec
	cors    *gatewayv1.HTTPCORSFilter
	rewrite gatewayv1.HTTPURLRewriteFilter
}

// toFields leaves in the annotations only what no field says exactly.
func (b *behaviour) toFields() {
	if !b.hasKongSettings && !b.hasScript() {
		b.guards()
		b.timeouts()
	}
	b.redirectToHTTPS()
	b.body()
	b.urlRewrite()
	b.paths()
	if b.dialect == routing.Nginx {
		b.corsFilter()
		b.session()
	}
	if b.annotations["load-balance"] == "ewma" && !b.hasAny("upstream-hash-by") {
		b.policy.Balancing = &v1alpha1.Balancing{Algorithm: v1alpha1.LowestLatency}
		b.drop("load-balance")
	}
	if len(b.annotations) == 0 {
		return
	}
	b.policy.Nginx = &v1alpha1.Nginx{Snippet: b.takeSnippet("configuration-snippet"), ServerSnippet: b.takeSnippet("server-snippet")}
	if len(b.annotations) > 0 {
		b.policy.Nginx.Annotations = b.annotations
	}
}

var spaceAtLineEnd = regexp.MustCompile(`(?m)([;{}])[ \t\r]+$`)

// takeSnippet tidies the ends of lines, so that YAML can show the text as a block.
func (b *behaviour) takeSnippet(key string) string {
	text := b.annotations[key]
	b.drop(key)
	if strings.Contains(text, "\n") {
		return spaceAtLineEnd.ReplaceAllString(text, "$1") + "\n"
	}
	return text
}

// headerDirectives do the same wherever a route's guards stand.
var headerDirectives = []string{"more_set_headers", "more_clear_headers", "add_header", "expires", "proxy_set_header", "proxy_hide_header", "proxy_pass_header"}

// hasScript is true if a snippet may answer, route or guard a request. Guards then stay annotations, which keep their place among its directives.
func (b *behaviour) hasScript() bool {
	if b.hasAny("server-snippet") || b.settings.hasAny("-snippet", "block-") {
		return true
	}
	text := b.annotations["configuration-snippet"]
	readsRequest := text != "" || b.settings.hasAny("-headers")
	if text != "" && b.isTrue("enable-cors") || readsRequest && b.hasAny("rewrite-target") {
		return true
	}
	directives, err := conf.Parse(text)
	return err != nil || slices.ContainsFunc(directives, func(d conf.Directive) bool { return !slices.Contains(headerDirectives, d.Name) })
}

func duration(d time.Duration) *gatewayv1.Duration {
	const most = 99_999
	text := d.String()
	switch {
	case d%time.Hour == 0 || d/time.Hour > most:
		text = fmt.Sprintf("%dh", min(d/time.Hour, most))
	case d%time.Minute == 0 && d/time.Minute <= most:
		text = fmt.Sprintf("%dm", d/time.Minute)
	case d/time.Second <= most:
		text = fmt.Sprintf("%ds", d/time.Second)
	}
	return new(gatewayv1.Duration(text))
}

// takeSeconds leaves an annotation that is not a positive number.
func (b *behaviour) takeSeconds(key string) *gatewayv1.Duration {
	value, err := parse.Seconds(b.annotations[key])
	if err != nil || value == 0 {
		return nil
	}
	b.drop(key)
	return duration(value)
}

func (b *behaviour) timeouts() {
	limits := v1alpha1.Timeouts{Connect: b.takeSeconds("proxy-connect-timeout"), Read: b.takeSeconds("proxy-read-timeout"), Write: b.takeSeconds("proxy-send-timeout")}
	if limits != (v1alpha1.Timeouts{}) {
		b.policy.Timeouts = &limits
	}
}

func (b *behaviour) redirectToHTTPS() {
	switch {
	// Only under ingress-nginx's defaults does the redirect drop a final slash, as the annotation's does.
	case b.dialect != routing.Nginx:
		return
	case b.isTrue("force-ssl-redirect"):
		b.policy.HTTPSRedirect = v1alpha1.RedirectAlways
	case b.isFalse("ssl-redirect"):
		b.policy.HTTPSRedirect = v1alpha1.RedirectNever
	}
	b.drop("force-ssl-redirect", "ssl-redirect")
}

func (b *behaviour) body() {
	if bytes, err := parse.Size(b.annotations["proxy-body-size"]); err == nil {
		b.policy.MaxBodySize = resource.NewQuantity(bytes, resource.BinarySI)
		b.drop("proxy-body-size")
	}
	if on, err := parse.OnOff(b.annotations["proxy-request-buffering"]); err == nil {
		b.policy.BufferRequests = &on
		b.drop("proxy-request-buffering")
	}
}

var (
	literalPath      = regexp.MustCompile(`^/[-A-Za-z0-9/._~]*$`)
	pathWithCaptures = regexp.MustCompile(`^(/|\$[1-9])([^$\s]|\$[1-9])*$`)
)

// urlRewrite uses the standard filter where nothing else looks at the rewritten request.
func (b *behaviour) urlRewrite() {
	isSeen := b.hasAny("configuration-snippet", "server-snippet", "x-forwarded-prefix", "mirror-target", "custom-http-errors", "default-backend", "fastcgi-params-configmap")
	if isSeen || b.hasKongSettings || b.dialect != routing.Nginx || b.settings.hasAny("-snippet", "-headers") {
		return
	}
	if name := b.annotations["upstream-vhost"]; len(validation.IsDNS1123Subdomain(name)) == 0 {
		b.rewrite.Hostname = new(gatewayv1.PreciseHostname(name))
		b.drop("upstream-vhost")
	}
	target := b.annotations["rewrite-target"]
	// A rule whose path is the target is not rewritten, though the host's other paths become expressions.
	isTarget := func(rule *routing.Route) bool { return rule.WrittenPath() == target }
	if !literalPath.MatchString(target) || !b.matchesSayRegex() || target != "/" && slices.ContainsFunc(b.rules, isTarget) {
		return
	}
	b.rewrite.Path = &gatewayv1.HTTPPathModifier{Type: gatewayv1.FullPathHTTPPathModifier, ReplaceFullPath: &target}
	b.drop("rewrite-target")
}

// matchesSayRegex is true if the type RegularExpression can stand for the annotations that make paths expressions.
func (b *behaviour) matchesSayRegex() bool {
	isExactRegex := func(rule *routing.Route) bool { return rule.Nginx.Regex && rule.Nginx.Exact }
	return b.dialect == routing.Nginx && len(b.rules) > 0 && !slices.ContainsFunc(b.rules, isExactRegex)
}

func (b *behaviour) paths() {
	if b.matchesSayRegex() {
		b.drop("use-regex")
	}
	if target := b.annotations["rewrite-target"]; pathWithCaptures.MatchString(target) && len(target) <= 1024 {
		b.policy.RewritePath = target
		b.drop("rewrite-target")
	}
}

var (
	corsAnnotations = []string{"enable-cors", "cors-allow-origin", "cors-allow-methods", "cors-allow-headers", "cors-allow-credentials", "cors-expose-headers", "cors-max-age"}
	corsOrigin      = regexp.MustCompile(`^https?://(\*\.)?([a-zA-Z0-9-]+\.)*[a-zA-Z0-9-]+(:[0-9]{1,5})?$`)
	methods         = []string{"GET", "HEAD", "POST", "PUT", "DELETE", "CONNECT", "OPTIONS", "TRACE", "PATCH"}
)

// listOf splits a list at its commas, and leaves out repeats. ok is false if it is too long for a field, or an item is not valid.
func listOf[T ~string](text string, valid func(string) bool) (items []T, ok bool) {
	const most = 64
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item == "" || slices.Contains(items, T(item)) {
			continue
		}
		if !valid(item) {
			return nil, false
		}
		items = append(items, T(item))
	}
	return items, len(items) <= most
}

func isHeaderName(text string) bool {
	_, err := parse.Token(text)
	return err == nil && !strings.Contains(text, "*")
}

func isMethod(text string) bool { return slices.Contains(methods, text) }

func (b *behaviour) corsFilter() {
	if !b.isTrue("enable-cors") {
		b.drop(corsAnnotations...)
		return
	}
	written := b.annotations["cors-allow-origin"]
	origins, originsOK := listOf[gatewayv1.CORSOrigin](cmp.Or(written, "*"), func(origin string) bool { return written == "" || corsOrigin.MatchString(origin) })
	allowed, methodsOK := listOf[gatewayv1.HTTPMethodWithWildcard](b.valueOrDefault("cors-allow-methods"), isMethod)
	headers, headersOK := listOf[gatewayv1.HTTPHeaderName](b.valueOrDefault("cors-allow-headers"), isHeaderName)
	exposed, exposedOK := listOf[gatewayv1.HTTPHeaderName](b.annotations["cors-expose-headers"], isHeaderName)
	age, ageErr := parse.Between(1, 1<<31-1)(b.valueOrDefault("cors-max-age"))
	if !originsOK || !methodsOK || !headersOK || !exposedOK || ageErr != nil || len(origins)*len(allowed)*len(headers) == 0 {
		return
	}
	b.cors = &gatewayv1.HTTPCORSFilter{AllowOrigins: origins, AllowMethods: allowed, AllowHeaders: headers, ExposeHeaders: exposed, MaxAge: int32(age)} //nolint:gosec // It is in range.
	// A malformed value allows none.
	if allows, _ := parse.Boolean(b.valueOrDefault("cors-allow-credentials")); allows {
		b.cors.AllowCredentials = new(true)
	}
	b.drop(corsAnnotations...)
}

func (b *behaviour) session() {
	name := b.valueOrDefault("session-cookie-name")
	if !strings.EqualFold(b.annotations["affinity"], "cookie") || !isHeaderName(name) || len(name) > 128 {
		return
	}
	session := &gatewayv1.SessionPersistence{SessionName: &name, AbsoluteTimeout: b.takeSeconds("session-cookie-max-age")}
	if session.AbsoluteTimeout != nil {
		session.Type = new(gatewayv1.CookieBasedSessionPersistence)
		session.CookieConfig = &gatewayv1.CookieConfig{LifetimeType: new(gatewayv1.PermanentCookieLifetimeType)}
	}
	b.policy.SessionPersistence = session
	b.drop("affinity", "session-cookie-name")
}

// filters are a rule's standard ones.
func (b *behaviour) filters(rule *routing.Route) (filters []gatewayv1.HTTPRouteFilter) {
	if b.cors != nil {
		filters = append(filters, gatewayv1.HTTPRouteFilter{Type: gatewayv1.HTTPRouteFilterCORS, CORS: b.cors})
	}
	rewrite := b.rewrite
	if rewrite.Path != nil && *rewrite.Path.ReplaceFullPath == rule.WrittenPath() {
		rewrite.Path = nil
	}
	if rewrite != (gatewayv1.HTTPURLRewriteFilter{}) {
		filters = append(filters, gatewayv1.HTTPRouteFilter{Type: gatewayv1.HTTPRouteFilterURLRewrite, URLRewrite: &rewrite})
	}
	return filters
}
