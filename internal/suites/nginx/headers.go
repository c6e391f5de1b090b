package nginx

import (
	"slices"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/block"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/reason"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/snippet"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

func (t *translation) configureHeaders(l *location) {
	s := &t.Headers
	b := l.Block
	b.Response.Relative = b.Response.Relative || s.Relative
	if s.Rate > 0 {
		b.Response.Rate = filterspec.LimitRate{BytesPerSecond: int64(s.Rate) << 10, After: int64(s.RateAfter) << 10}
	}
	// ingress-nginx writes these in every location, so a server's own never count.
	b.Response.Redirects.Reset(b)
	b.Response.CookieDomains.Reset(b)
	b.Response.CookiePaths.Reset(b)
	if s.RedirectFrom != "off" && s.RedirectFrom != "default" && s.RedirectTo != "off" {
		t.applyDirective(b, "proxy-redirect-from", "proxy_redirect", s.RedirectFrom, s.RedirectTo)
	}
	if s.CookieDomain != "off" {
		t.applyDirective(b, "proxy-cookie-domain", "proxy_cookie_domain", parse.Words(s.CookieDomain)...)
	}
	if s.CookiePath != "off" {
		t.applyDirective(b, "proxy-cookie-path", "proxy_cookie_path", parse.Words(s.CookiePath)...)
	}
	if s.Custom.Name != "" {
		l.afterSnippets = append(l.afterSnippets, func() { b.Response.Set = append(slices.Clip(b.Response.Set), t.customHeaders()...) })
	}
}

func (t *translation) applyDirective(b *block.Block, key, name string, args ...string) {
	if err := snippet.ApplyOne(b, name, args...); err != nil {
		t.invalid(key, "correct it, or remove it", "this %v", err)
	}
}

func (t *translation) customHeaders() (rules []filterspec.HeaderRule) {
	const name = "custom-headers"
	reference := t.Headers.Custom
	allowed := t.cluster.AllowedHeaders
	entriesOf := t.ownConfigMap
	if allowed != nil {
		entriesOf = t.configMap // The list bounds what another namespace's can reveal.
	}
	for key, text := range entriesOf(name, reference) {
		header, nameErr := parse.HeaderName(key)
		_, valueErr := parse.Line(text)
		forbidden := allowed != nil && !slices.Contains(allowed, header)
		// As in ingress-nginx, the routes close, since these are often headers that protect a browser.
		if nameErr != nil || valueErr != nil || forbidden {
			t.Close(report.Refusef(reason.InvalidAnnotation, annotation.Field(name), "the header %q of ConfigMap %s is malformed or not allowed, so %s", parse.Clip(key), reference, reason.RoutesClosed).
				Fix("correct it, or have it listed in global-allowed-response-headers"))
			continue
		}
		rules = append(rules, filterspec.HeaderRule{HeaderTemplate: filterspec.HeaderTemplate{Name: header, Value: routing.Text(text)}})
	}
	return rules
}

// forwardedHeaders are set in every location of an Ingress. nginx sends a snippet's value as well.
var forwardedHeaders = []string{
	"X-Request-Id", "X-Real-Ip", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Port", "X-Forwarded-Proto", "X-Forwarded-Scheme", "X-Scheme",
	"X-Original-Forwarded-For", "X-Original-Forwarded-Host",
}
