package annotation

import (
	"net/netip"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/firewall"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/variable"
)

type Access struct {
	Allow, OlderAllow, Deny []netip.Prefix
	Satisfy                 string

	AuthType, SecretType, Realm string
	Secret                      types.NamespacedName
	External                    filterspec.ExternalAuth
	ExternalHeaders             types.NamespacedName
	GlobalAuth                  bool

	PerSecond, PerMinute, Burst, Connections int
	Exempt, OlderExempt                      []netip.Prefix
}

var accessControls = []Annotation{
	{Name: "allowlist-source-range", Restricts: true, Parse: into(parse.AddressRanges, func(s *Settings) *[]netip.Prefix { return &s.Access.Allow }),
		Meaning: "Addresses and CIDRs, comma-separated. Other clients get 403."},
	{Name: "whitelist-source-range", Global: true, Restricts: true, Parse: into(parse.AddressRanges, func(s *Settings) *[]netip.Prefix { return &s.Access.OlderAllow }),
		Meaning: "The same, if that is absent."},
	{Name: "denylist-source-range", Global: true, Restricts: true, Parse: into(parse.AddressRanges, func(s *Settings) *[]netip.Prefix { return &s.Access.Deny }),
		Meaning: "These clients get 403, whatever `satisfy` says."},
	{Name: "satisfy", Default: "all", Parse: into(parse.Exactly("all", "any"), func(s *Settings) *string { return &s.Access.Satisfy }),
		Meaning: "`any` admits a request that passes one of the allow list, the password and `auth-url`."},
	{Name: "auth-type", Restricts: true, Parse: into(parse.OneOf("basic", "digest"), func(s *Settings) *string { return &s.Access.AuthType }),
		Meaning: "`basic`, or `digest` with the output of `htdigest` for `auth-realm`."},
	{Name: "auth-secret", Restricts: true, Parse: within(objectName, func(s *Settings) *types.NamespacedName { return &s.Access.Secret }),
		Meaning: "Secret with the password hashes: bcrypt, apr1, SHA-crypt, `{SHA}`, `{SSHA}` or `{PLAIN}`."},
	{Name: "auth-secret-type", Needs: "auth-secret", Default: "auth-file", Restricts: true, Parse: into(parse.OneOf("auth-file", "auth-map"), func(s *Settings) *string { return &s.Access.SecretType }),
		Meaning: "`auth-file` is htpasswd text under the key `auth`; `auth-map` has a key for each user."},
	{Name: "auth-realm", Parse: into(parse.Line, func(s *Settings) *string { return &s.Access.Realm }),
		Meaning: "Shown in the browser's prompt."},
	{Name: "auth-url", Restricts: true, Parse: within(variable.AbsoluteURL, func(s *Settings) *routing.Template { return &s.Access.External.URL }),
		Meaning: "Asked about each request: 2xx admits, 401 and 403 go to the client, anything else is a 500. Never a loopback or link-local address."},
	{Name: "auth-method", Restricts: true, Parse: into(parse.OneOf(parse.Methods...), func(s *Settings) *string { return &s.Access.External.Method }),
		Meaning: "The method of that question. Without it, GET."},
	{Name: "auth-response-headers", Restricts: true, Parse: into(parse.ListOf(parse.HeaderName), func(s *Settings) *[]string { return &s.Access.External.ResponseHeaders }),
		Meaning: "Headers of its answer that replace the client's."},
	{Name: "auth-proxy-set-headers", Restricts: true, Parse: within(objectName, func(s *Settings) *types.NamespacedName { return &s.Access.ExternalHeaders }),
		Meaning: "A ConfigMap of more headers for that question."},
	{Name: "enable-global-auth", Default: "true", Restricts: true, Parse: into(parse.Boolean, func(s *Settings) *bool { return &s.Access.GlobalAuth }),
		Meaning: "`false` exempts the Ingress from the ConfigMap's `global-auth-url`."},
	{Name: "auth-signin", Parse: within(variable.URLOrPath, func(s *Settings) *routing.Template { return &s.Access.External.SignIn }),
		Meaning: "Turns its 401 into a 302 to this URL."},
	{Name: "auth-signin-redirect-param", Default: "rd", Parse: into(parse.Token, func(s *Settings) *string { return &s.Access.External.SignInParam }),
		Meaning: "The parameter that carries the original URL there."},
	{Name: "auth-request-redirect", Parse: within(variable.Template, func(s *Settings) *routing.Template { return &s.Access.External.RequestRedirect }),
		Meaning: "Sent to `auth-url` as `X-Auth-Request-Redirect`."},
	{Name: "auth-always-set-cookie", Default: "false", Parse: into(parse.Boolean, func(s *Settings) *bool { return &s.Access.External.AlwaysSetCookie }),
		Meaning: "Passes on its `Set-Cookie` with errors too."},
	{Name: "auth-cache-key", Parse: within(variable.KeyTemplate, func(s *Settings) *routing.Template { return &s.Access.External.CacheKey }),
		Meaning: "Keeps its answers under this text and its variables."},
	{Name: "auth-cache-duration", Default: "200 202 401 5m", Parse: into(parse.CacheDurations, func(s *Settings) *map[int]time.Duration { return &s.Access.External.CacheFor }),
		Meaning: "Statuses and how long to keep them; several such lists are comma-separated."},
	{Name: "limit-rps", Restricts: true, Parse: into(parse.Count, func(s *Settings) *int { return &s.Access.PerSecond }),
		Meaning: "Requests a second for each client address, Ingress and replica. More get 503."},
	{Name: "limit-rpm", Restricts: true, Parse: into(parse.Count, func(s *Settings) *int { return &s.Access.PerMinute }),
		Meaning: "Likewise, a minute."},
	{Name: "limit-burst-multiplier", FallsBack: true, Default: "5", Restricts: true, Parse: into(parse.Between(1, 1_000_000), func(s *Settings) *int { return &s.Access.Burst }),
		Meaning: "The limit times this may come at once."},
	{Name: "limit-connections", Restricts: true, Parse: into(parse.Count, func(s *Settings) *int { return &s.Access.Connections }),
		Meaning: "Requests in flight for each client address. More get 503."},
	{Name: "limit-allowlist", Parse: into(parse.AddressRanges, func(s *Settings) *[]netip.Prefix { return &s.Access.Exempt }),
		Meaning: "Clients that no limit applies to."},
	{Name: "limit-whitelist", Parse: into(parse.AddressRanges, func(s *Settings) *[]netip.Prefix { return &s.Access.OlderExempt }),
		Meaning: "The same, if that is absent."},
}

var modSecurity = []Annotation{
	{Name: "enable-modsecurity", Restricts: true, Parse: into(parse.Boolean, func(s *Settings) *bool { return &s.Firewall.Enabled }),
		Meaning: "Inspects requests and responses with Coraza. Matches are only logged, until a snippet says `SecRuleEngine On`."},
	{Name: "enable-owasp-core-rules", Restricts: true, Parse: into(parse.Boolean, func(s *Settings) *bool { return &s.Firewall.CoreRules }),
		Meaning: "Adds version 4 of the OWASP Core Rule Set."},
	{Name: "modsecurity-snippet", Snippet: true, Restricts: true, Parse: into(secRules, func(s *Settings) **string { return &s.Firewall.Snippet }),
		Meaning: "Rules and settings, in place of the recommended settings. Files, programs and look-ups are refused; logging directives are not needed."},
	{Name: "modsecurity-transaction-id", Parse: within(variable.Template, func(s *Settings) *routing.Template { return &s.Firewall.TransactionID }),
		Meaning: "Names the request in the log."},
}

// secRules is for an annotation, whose directives are checked together with the rules that they join.
func secRules(text string) (*string, error) {
	text = firewall.Unquote(text)
	return &text, nil
}
