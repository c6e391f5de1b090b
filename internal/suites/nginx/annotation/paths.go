package annotation

import (
	"errors"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/variable"
)

type Paths struct {
	Regex           bool
	Target          routing.Template
	TargetText      string
	TargetRedirects bool
	ForwardedPrefix routing.Template
	AppRoot         string

	SSLRedirect, ForceSSLRedirect, KeepSlash bool
	Permanent, Temporal                      routing.Template
	PermanentCode, TemporalCode              int
}

var pathsAndRedirects = []Annotation{
	{Name: "use-regex", Default: "false", Parse: into(parse.Boolean, func(s *Settings) *bool { return &s.Paths.Regex }),
		Meaning: "Paths are regular expressions that ignore case, anchored at the start; the longest text wins. In ingress-nginx's class that holds for every path of the host. In others it holds for this Ingress's, and Exact ones must match whole."},
	{Name: "rewrite-target", FallsBack: true, Directs: true, Restricts: true, Parse: parseTarget,
		Meaning: "Replaces the whole path; `$1` to `$9` are the path's captures. Implies `use-regex`. A target that is a URL redirects."},
	{Name: "x-forwarded-prefix", Parse: within(variable.Template, func(s *Settings) *routing.Template { return &s.Paths.ForwardedPrefix }),
		Meaning: "Sent as `X-Forwarded-Prefix` when a rewrite applies."},
	{Name: "app-root", Global: true, HostWide: true, Parse: into(appRoot, func(s *Settings) *string { return &s.Paths.AppRoot }),
		Meaning: "`/` gets a 302 to this path."},
	{Name: "ssl-redirect", FallsBack: true, Global: true, Default: "false", NginxDefault: "true", Restricts: true, Parse: into(parse.Boolean, func(s *Settings) *bool { return &s.Paths.SSLRedirect }),
		Meaning: "HTTP gets a 308 to HTTPS if the host has a `tls` entry. ACME challenge paths are exempt."},
	{Name: "force-ssl-redirect", FallsBack: true, Global: true, Default: "false", Restricts: true, Parse: into(parse.Boolean, func(s *Settings) *bool { return &s.Paths.ForceSSLRedirect }),
		Meaning: "The same without a `tls` entry. Behind a balancer that ends TLS, list it in `--trusted-peers`."},
	{Name: "preserve-trailing-slash", Global: true, Default: "false", Parse: into(parse.Boolean, func(s *Settings) *bool { return &s.Paths.KeepSlash }),
		Meaning: "Keeps a final `/` in that redirect."},
	{Name: "permanent-redirect", Directs: true, Restricts: true, Parse: within(variable.URLOrPath, func(s *Settings) *routing.Template { return &s.Paths.Permanent }),
		Meaning: "Redirects to this URL."},
	{Name: "permanent-redirect-code", Default: "301", Parse: into(parse.Between(300, 308), func(s *Settings) *int { return &s.Paths.PermanentCode }),
		Meaning: "From 300 to 308."},
	{Name: "temporal-redirect", Directs: true, Restricts: true, Parse: within(variable.URLOrPath, func(s *Settings) *routing.Template { return &s.Paths.Temporal }),
		Meaning: "Likewise, and comes first."},
	{Name: "temporal-redirect-code", Default: "302", Parse: into(parse.Between(300, 307), func(s *Settings) *int { return &s.Paths.TemporalCode }),
		Meaning: "From 300 to 307."},
	{Name: "from-to-www-redirect", Default: "false", HostWide: true, Parse: into(parse.Boolean, func(s *Settings) *bool { return &s.Host.RedirectTwin }),
		Meaning: "The host's twin with or without `www.` gets a 308, unless an Ingress names it."},
	{Name: "server-alias", HostWide: true, Parse: into(parse.ListOf(alias), func(s *Settings) *[]string { return &s.Host.Aliases }),
		Meaning: "More names for the host, without wildcards. A name that an Ingress has as its host wins."},
}

func parseTarget(s *Settings, text string) (err error) {
	redirects := parse.IsURL(text)
	switch {
	case redirects:
		s.Paths.Target, err = variable.AbsoluteURL(&s.Variables, text)
	case strings.ContainsAny(text, " \t"):
		return errors.New("holds a space")
	default:
		s.Paths.Target, err = variable.Template(&s.Variables, text)
	}
	if err != nil {
		return err
	}
	s.Paths.TargetText = text
	s.Paths.TargetRedirects = redirects
	return nil
}

func appRoot(text string) (string, error) {
	_, err := parse.Line(text)
	isBelowRoot := len(text) > 1 && text[0] == '/' && text[1] != '/'
	if err != nil || !isBelowRoot {
		return "", errors.New("is not a path below /")
	}
	return text, nil
}
