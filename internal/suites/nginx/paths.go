package nginx

import (
	"net/http"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/block"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
)

func (t *translation) configurePaths(l *location) {
	p := &t.Paths
	if (p.SSLRedirect || p.ForceSSLRedirect) && !l.noTLS {
		passesThrough := t.Host.Passthrough && t.in.Settings.Passthrough
		l.Add(block.PhaseHTTPS, &filterspec.RequireHTTPS{
			Status: t.cluster.RedirectCode, IfCertificate: !p.ForceSSLRedirect && !passesThrough, TrimSlash: !p.KeepSlash,
			// Plugins come before the other filters, and must not see a plain request either.
			InOrder: t.inNginxClass() && t.Annotations["konghq.com/plugins"] == "",
		})
	}
	if p.Target == nil {
		t.ignored("rewrite-target", "x-forwarded-prefix")
	}
	rewrite := &filterspec.Rewrite{Host: t.Backend.Host, DropBareQuery: t.inNginxClass()}
	if l.rewrites && !p.TargetRedirects {
		rewrite.ForwardedPrefix = p.ForwardedPrefix
		if !l.scripted {
			rewrite.Path = &filterspec.PathChange{Full: p.Target}
		}
	}
	if rewrite.Host != nil || rewrite.Path != nil || rewrite.ForwardedPrefix != nil {
		l.Add(block.PhaseContent, rewrite)
	}
	l.afterSnippets = append(l.afterSnippets, func() { t.addRedirects(l) })
}

// addRedirects ends the rewrite phase, as the last lines of ingress-nginx's location do.
func (t *translation) addRedirects(l *location) {
	p := &t.Paths
	relative := l.Response.Relative || !t.inNginxClass()
	status := p.TemporalCode
	url := p.Temporal
	if url == nil {
		status = p.PermanentCode
		url = p.Permanent
	}
	text, dropQuery := strings.CutSuffix(p.TargetText, "?")
	target, _ := t.Variables.Text(text) // It parsed with the mark.
	switch {
	case url != nil && l.scripted:
		l.Statements = append(l.Statements, &filterspec.Return{Status: status, Text: url, Relative: relative})
	case url != nil:
		l.Add(block.PhaseRewrite, &filterspec.Redirect{Status: status, URL: url, Absolute: !relative})
	case !l.rewrites:
	case l.scripted:
		statement := &filterspec.RewritePath{Target: target, DropQuery: dropQuery, Flag: filterspec.RewriteBreak}
		if p.TargetRedirects {
			statement.Status = http.StatusFound
		}
		l.Statements = append(l.Statements, statement)
	case p.TargetRedirects:
		l.Add(block.PhaseRewrite, &filterspec.Redirect{Status: http.StatusFound, URL: target, KeepQuery: !dropQuery})
	}
}

// addAppRoot gives each host a route for just "/".
func (t *translation) addAppRoot(hosts []string) {
	if t.Paths.AppRoot == "" {
		return
	}
	scheme, _ := t.Variables.Lookup("scheme") // It is built in.
	policy := &routing.Policy{Dialect: t.Policy.Dialect, Filters: []routing.Filter{&filterspec.Redirect{Status: http.StatusFound, URL: routing.Template{
		scheme, {Text: "://"}, {Variable: routing.VarHeader, Text: "Host"}, {Text: t.Paths.AppRoot},
	}}}}
	for _, host := range hosts {
		t.Config.Routes = append(t.Config.Routes, routing.Route{
			Host: host, Field: annotation.Field("app-root"), Policy: policy,
			// A method list keeps it apart from, and ahead of, a rule for Exact "/".
			Match: routing.Match{Path: routing.PathMatch{Type: routing.PathExact, Value: "/"}, Methods: parse.Methods},
		})
		t.underServer(&t.Config.Routes[len(t.Config.Routes)-1])
	}
}
