package nginx

import (
	"errors"
	"net/http"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

type pathSettings struct {
	regex           bool
	target          routing.Template
	targetText      string
	targetRedirects bool
	forwardedPrefix routing.Template
	appRoot         string

	sslRedirect, forceSSLRedirect, keepSlash bool
	permanent, temporal                      routing.Template
	permanentCode, temporalCode              int
}

var _ = register(section{Title: "Paths and redirects", order: 10, configure: configurePaths, Annotations: []Annotation{
	{Name: "use-regex", Default: "false", parse: into(boolean, func(s *settings) *bool { return &s.paths.regex }),
		Meaning: "Paths are regular expressions that ignore case, anchored at the start; the longest text wins. In ingress-nginx's class that holds for every path of the host. In others it holds for this Ingress's, and Exact ones must match whole."},
	{Name: "rewrite-target", directs: true, Restricts: true, parse: parseTarget,
		Meaning: "Replaces the whole path; `$1` to `$9` are the path's captures. Implies `use-regex`. A target that is a URL redirects."},
	{Name: "x-forwarded-prefix", parse: within(template, func(s *settings) *routing.Template { return &s.paths.forwardedPrefix }),
		Meaning: "Sent as `X-Forwarded-Prefix` when a rewrite applies."},
	{Name: "app-root", global: true, HostWide: true, parse: into(appRoot, func(s *settings) *string { return &s.paths.appRoot }),
		Meaning: "`/` gets a 302 to this path."},
	{Name: "ssl-redirect", global: true, Default: "false", NginxDefault: "true", Restricts: true, parse: into(boolean, func(s *settings) *bool { return &s.paths.sslRedirect }),
		Meaning: "HTTP gets a 308 to HTTPS if the host has a `tls` entry. ACME challenge paths are exempt."},
	{Name: "force-ssl-redirect", global: true, Default: "false", Restricts: true, parse: into(boolean, func(s *settings) *bool { return &s.paths.forceSSLRedirect }),
		Meaning: "The same without a `tls` entry. Behind a balancer that ends TLS, list it in `--trusted-peers`."},
	{Name: "preserve-trailing-slash", global: true, Default: "false", parse: into(boolean, func(s *settings) *bool { return &s.paths.keepSlash }),
		Meaning: "Keeps a final `/` in that redirect."},
	{Name: "permanent-redirect", directs: true, Restricts: true, parse: within(urlOrPath, func(s *settings) *routing.Template { return &s.paths.permanent }),
		Meaning: "Redirects to this URL."},
	{Name: "permanent-redirect-code", Default: "301", parse: into(between(300, 308), func(s *settings) *int { return &s.paths.permanentCode }),
		Meaning: "From 300 to 308."},
	{Name: "temporal-redirect", directs: true, Restricts: true, parse: within(urlOrPath, func(s *settings) *routing.Template { return &s.paths.temporal }),
		Meaning: "Likewise, and comes first."},
	{Name: "temporal-redirect-code", Default: "302", parse: into(between(300, 307), func(s *settings) *int { return &s.paths.temporalCode }),
		Meaning: "From 300 to 307."},
	{Name: "from-to-www-redirect", Default: "false", HostWide: true, parse: into(boolean, func(s *settings) *bool { return &s.host.redirectTwin }),
		Meaning: "The host's twin with or without `www.` gets a 308, unless an Ingress names it."},
	{Name: "server-alias", HostWide: true, parse: into(listOf(alias), func(s *settings) *[]string { return &s.host.aliases }),
		Meaning: "More names for the host, without wildcards. A name that an Ingress has as its host wins."},
}})

func parseTarget(s *settings, text string) (err error) {
	parse := template
	redirects := strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://") || strings.HasPrefix(text, "$scheme")
	if redirects {
		parse = absoluteURL
	} else if strings.ContainsAny(text, " \t") {
		return errors.New("holds a space")
	}
	if s.paths.target, err = parse(s, text); err == nil {
		s.paths.targetText, s.paths.targetRedirects = text, redirects
	}
	return err
}

func appRoot(text string) (string, error) {
	if _, err := line(text); err != nil || len(text) < 2 || text[0] != '/' || text[1] == '/' {
		return "", errors.New("is not a path below /")
	}
	return text, nil
}

func configurePaths(t *translation, l *location) {
	p := &t.paths
	if (p.sslRedirect || p.forceSSLRedirect) && !l.noTLS {
		l.add(phaseHTTPS, &filterspec.RequireHTTPS{
			Status: t.cluster.redirectCode, IfCertificate: !p.forceSSLRedirect && !t.host.passthrough, TrimSlash: !p.keepSlash,
			// Plugins come before the other filters, and must not see a plain request either.
			InOrder: t.Policy.Dialect == routing.Nginx && t.Annotations["konghq.com/plugins"] == "",
		})
	}
	if p.target == nil {
		t.ignored("rewrite-target", "x-forwarded-prefix")
	}
	rewrite := &filterspec.Rewrite{Host: t.backend.host, DropBareQuery: t.inNginxClass}
	if l.rewrites && !p.targetRedirects {
		if rewrite.ForwardedPrefix = p.forwardedPrefix; !l.scripted {
			rewrite.Path = &filterspec.PathChange{Full: p.target}
		}
	}
	if rewrite.Host != nil || rewrite.Path != nil || rewrite.ForwardedPrefix != nil {
		l.add(phaseContent, rewrite)
	}
	l.afterSnippets = append(l.afterSnippets, func() { t.addRedirects(l) })
}

// addRedirects ends the rewrite phase, as the last lines of ingress-nginx's location do.
func (t *translation) addRedirects(l *location) {
	p, relative := &t.paths, l.response.relative || t.Policy.Dialect != routing.Nginx
	status, url := p.temporalCode, p.temporal
	if url == nil {
		status, url = p.permanentCode, p.permanent
	}
	text, dropQuery := strings.CutSuffix(p.targetText, "?")
	target, _ := t.text(text) // It parsed with the mark.
	switch {
	case url != nil && l.scripted:
		l.statements = append(l.statements, &filterspec.Return{Status: status, Text: url, Relative: relative})
	case url != nil:
		l.add(phaseRewrite, &filterspec.Redirect{Status: status, URL: url, Absolute: !relative})
	case !l.rewrites:
	case l.scripted:
		statement := &filterspec.RewritePath{Target: target, DropQuery: dropQuery, Flag: filterspec.RewriteBreak}
		if p.targetRedirects {
			statement.Status = http.StatusFound
		}
		l.statements = append(l.statements, statement)
	case p.targetRedirects:
		l.add(phaseRewrite, &filterspec.Redirect{Status: http.StatusFound, URL: target, KeepQuery: !dropQuery})
	}
}

// addAppRoot gives each host a route for just "/".
func (t *translation) addAppRoot(hosts []string) {
	if t.paths.appRoot == "" {
		return
	}
	scheme, _ := t.variable("scheme") // It is built in.
	policy := &routing.Policy{Dialect: t.Policy.Dialect, Filters: []routing.Filter{&filterspec.Redirect{Status: http.StatusFound, URL: routing.Template{
		scheme, {Text: "://"}, {Variable: routing.VarHeader, Text: "Host"}, {Text: t.paths.appRoot},
	}}}}
	for _, host := range hosts {
		t.Config.Routes = append(t.Config.Routes, routing.Route{
			Host: host, Field: field("app-root"), Policy: policy,
			// A method list keeps it apart from, and ahead of, a rule for Exact "/".
			Match: routing.Match{Path: routing.PathMatch{Type: routing.PathExact, Value: "/"}, Methods: everyMethod},
		})
		t.underServer(&t.Config.Routes[len(t.Config.Routes)-1])
	}
}

var everyMethod = []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions}
