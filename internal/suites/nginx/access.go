package nginx

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

type accessSettings struct {
	allow, olderAllow, deny []netip.Prefix
	satisfy                 string

	authType, secretType, realm string
	secret                      types.NamespacedName
	external                    filterspec.ExternalAuth
	externalHeaders             types.NamespacedName
	globalAuth                  bool

	perSecond, perMinute, burst, connections int
	exempt, olderExempt                      []netip.Prefix
}

var addressRanges = listOf(addressRange)

var _ = register(section{Title: "Access", order: 40, configure: configureAccess, Annotations: []Annotation{
	{Name: "allowlist-source-range", Restricts: true, parse: into(addressRanges, func(s *settings) *[]netip.Prefix { return &s.access.allow }),
		Meaning: "Addresses and CIDRs, comma-separated. Other clients get 403."},
	{Name: "whitelist-source-range", global: true, Restricts: true, parse: into(addressRanges, func(s *settings) *[]netip.Prefix { return &s.access.olderAllow }),
		Meaning: "The same, if that is absent."},
	{Name: "denylist-source-range", global: true, Restricts: true, parse: into(addressRanges, func(s *settings) *[]netip.Prefix { return &s.access.deny }),
		Meaning: "These clients get 403, whatever `satisfy` says."},
	{Name: "satisfy", Default: "all", parse: into(exactly("all", "any"), func(s *settings) *string { return &s.access.satisfy }),
		Meaning: "`any` admits a request that passes one of the allow list, the password and `auth-url`."},
	{Name: "auth-type", Restricts: true, parse: into(oneOf("basic", "digest"), func(s *settings) *string { return &s.access.authType }),
		Meaning: "`basic`, or `digest` with the output of `htdigest` for `auth-realm`."},
	{Name: "auth-secret", Restricts: true, parse: within(objectName, func(s *settings) *types.NamespacedName { return &s.access.secret }),
		Meaning: "Secret with the password hashes: bcrypt, apr1, SHA-crypt, `{SHA}`, `{SSHA}` or `{PLAIN}`."},
	{Name: "auth-secret-type", Default: "auth-file", Restricts: true, parse: into(oneOf("auth-file", "auth-map"), func(s *settings) *string { return &s.access.secretType }),
		Meaning: "`auth-file` is htpasswd text under the key `auth`; `auth-map` has a key for each user."},
	{Name: "auth-realm", parse: into(line, func(s *settings) *string { return &s.access.realm }),
		Meaning: "Shown in the browser's prompt."},
	{Name: "auth-url", Restricts: true, parse: within(absoluteURL, func(s *settings) *routing.Template { return &s.access.external.URL }),
		Meaning: "Asked about each request: 2xx admits, 401 and 403 go to the client, anything else is a 500. Never a loopback or link-local address."},
	{Name: "auth-method", Restricts: true, parse: into(oneOf(everyMethod...), func(s *settings) *string { return &s.access.external.Method }),
		Meaning: "The method of that question. Without it, GET."},
	{Name: "auth-response-headers", Restricts: true, parse: into(listOf(headerName), func(s *settings) *[]string { return &s.access.external.ResponseHeaders }),
		Meaning: "Headers of its answer that replace the client's."},
	{Name: "auth-proxy-set-headers", Restricts: true, parse: within(objectName, func(s *settings) *types.NamespacedName { return &s.access.externalHeaders }),
		Meaning: "A ConfigMap of more headers for that question."},
	{Name: "enable-global-auth", Default: "true", Restricts: true, parse: into(boolean, func(s *settings) *bool { return &s.access.globalAuth }),
		Meaning: "`false` exempts the Ingress from the ConfigMap's `global-auth-url`."},
	{Name: "auth-signin", parse: within(urlOrPath, func(s *settings) *routing.Template { return &s.access.external.SignIn }),
		Meaning: "Turns its 401 into a 302 to this URL."},
	{Name: "auth-signin-redirect-param", Default: "rd", parse: into(token, func(s *settings) *string { return &s.access.external.SignInParam }),
		Meaning: "The parameter that carries the original URL there."},
	{Name: "auth-request-redirect", parse: within(template, func(s *settings) *routing.Template { return &s.access.external.RequestRedirect }),
		Meaning: "Sent to `auth-url` as `X-Auth-Request-Redirect`."},
	{Name: "auth-always-set-cookie", Default: "false", parse: into(boolean, func(s *settings) *bool { return &s.access.external.AlwaysSetCookie }),
		Meaning: "Passes on its `Set-Cookie` with errors too."},
	{Name: "auth-cache-key", parse: within(keyTemplate, func(s *settings) *routing.Template { return &s.access.external.CacheKey }),
		Meaning: "Keeps its answers under this text and its variables."},
	{Name: "auth-cache-duration", Default: "200 202 401 5m", parse: into(cacheDurations, func(s *settings) *map[int]time.Duration { return &s.access.external.CacheFor }),
		Meaning: "Statuses and how long to keep them; several such lists are comma-separated."},
	{Name: "limit-rps", Restricts: true, parse: into(count, func(s *settings) *int { return &s.access.perSecond }),
		Meaning: "Requests a second for each client address, Ingress and replica. More get 503."},
	{Name: "limit-rpm", Restricts: true, parse: into(count, func(s *settings) *int { return &s.access.perMinute }),
		Meaning: "Likewise, a minute."},
	{Name: "limit-burst-multiplier", Default: "5", Restricts: true, parse: into(between(1, 1_000_000), func(s *settings) *int { return &s.access.burst }),
		Meaning: "The limit times this may come at once."},
	{Name: "limit-connections", Restricts: true, parse: into(count, func(s *settings) *int { return &s.access.connections }),
		Meaning: "Requests in flight for each client address. More get 503."},
	{Name: "limit-allowlist", parse: into(addressRanges, func(s *settings) *[]netip.Prefix { return &s.access.exempt }),
		Meaning: "Clients that no limit applies to."},
	{Name: "limit-whitelist", parse: into(addressRanges, func(s *settings) *[]netip.Prefix { return &s.access.olderExempt }),
		Meaning: "The same, if that is absent."},
}})

func either(newer, older []netip.Prefix) []netip.Prefix {
	if newer != nil {
		return newer
	}
	return older
}

func cacheDurations(text string) (map[int]time.Duration, error) {
	durations := map[int]time.Duration{}
	for entry := range strings.SplitSeq(text, ",") {
		more, err := cacheDuration(strings.Fields(entry))
		if err != nil {
			return nil, err
		}
		maps.Copy(durations, more)
	}
	return durations, nil
}

func configureAccess(t *translation, l *location) {
	s, b := &t.access, l.block
	if s.deny != nil {
		b.access.add(b)
		b.alwaysDeny = append(slices.Clip(b.alwaysDeny), &filterspec.AddressList{Deny: s.deny})
	}
	if allow := either(s.allow, s.olderAllow); allow != nil {
		for _, prefix := range allow {
			b.access.add(b, filterspec.AddressRule{Range: prefix, Allow: true})
		}
		b.access.add(b, filterspec.AddressRule{})
	}
	if t.has("satisfy") {
		b.satisfyAny = s.satisfy == "any"
	}
	t.addLimits(b)
	// Both are read even for an exempt path, so that their faults are reported.
	password, external := t.passwordFilter(), t.externalAuth()
	if l.noAuth {
		return
	}
	if password != nil {
		b.add(phaseAuthentication, password)
	}
	if external != nil {
		b.add(phaseAuthentication, external)
		b.alreadySet = slices.Concat(b.alreadySet, external.ResponseHeaders)
		// ingress-nginx has lines of both kinds there, so the server's own are not inherited.
		b.response.added.add(b)
		b.authAssigns.add(b)
		if external.SignIn != nil {
			b.errorPages.add(b)
		}
	}
}

func (t *translation) passwordFilter() routing.Filter {
	switch s := &t.access; {
	case s.authType == "digest" && s.secret.Name != "":
		return &filterspec.DigestAuth{Realm: s.realm, Hashes: t.passwords()}
	case s.authType != "" && s.secret.Name != "":
		return &filterspec.BasicAuth{Realm: s.realm, Hashes: t.passwords()}
	case t.has("auth-type") && !t.has("auth-secret"):
		t.invalid("auth-type", "name a Secret in auth-secret", "no auth-secret holds the passwords")
	case t.has("auth-secret") && !t.has("auth-type"):
		t.invalid("auth-secret", "set auth-type to basic", "no auth-type says how to use this")
	}
	return nil
}

// externalAuth is the Ingress's own, or else the cluster's, or nil.
func (t *translation) externalAuth() *filterspec.ExternalAuth {
	s, from, blame := &t.access, &t.settings, func(err error) { t.rejectSnippet("auth-snippet", err) }
	if !t.has("auth-url") {
		t.ignored("auth-url", "auth-method", "auth-signin", "auth-cache-key", "auth-snippet", "auth-proxy-set-headers")
		global := s.globalAuth && t.cluster.auth.access.external.URL != nil
		if s.external.ResponseHeaders != nil && !global && len(t.servers)+len(t.snippets.location) == 0 {
			t.invalid("auth-response-headers", "set auth-url, or remove this", "no auth-url sets these headers, and clients could forge them")
		}
		if s.globalAuth && t.has("enable-global-auth") && !t.cluster.exists {
			t.invalid("enable-global-auth", "name ingress-nginx's ConfigMap in --configmap, or set auth-url", "no ConfigMap says whom to ask")
		}
		if !global {
			return nil
		}
		from, blame = &t.cluster.auth, t.blameCluster("global-auth-snippet")
	}
	if from.access.external.URL == nil {
		return nil
	}
	external, asking := new(from.access.external), &block{settings: &t.settings}
	if t.inNginxClass {
		external.Subrequest = filterspec.IngressNginxSubrequest
	}
	if name := from.access.externalHeaders; name.Name != "" {
		for key, text := range t.configMap("auth-proxy-set-headers", name, false) {
			if err := asking.setProxyHeader(key, text); err != nil {
				t.invalid("auth-proxy-set-headers", "correct the ConfigMap", "an entry %v", err)
			}
		}
	}
	if _, err := new(compiler).authSnippet(asking, external, from.snippets.auth, ""); err != nil {
		blame(err)
	}
	// Cached answers are dropped when any setting that they rest on changes.
	external.ID = fmt.Sprintf("%s/%s/%x", t.Namespace, t.Name, sha256.Sum256(fmt.Append(nil, *external)))
	return external
}

func declareAddressRule(name string, allow bool) bool {
	return declare(name, anyLevel|inLimitExcept, 1, 1, func(b *block, args []string) (err error) {
		rule := filterspec.AddressRule{Allow: allow}
		if args[0] != "all" {
			if rule.Range, err = addressRange(args[0]); err != nil {
				return badArgument(args[0], err)
			}
		}
		b.access.add(b, rule)
		return nil
	})
}

var (
	_ = declareAddressRule("allow", true)
	_ = declareAddressRule("deny", false)
	_ = value("satisfy", anyLevel, func(text string) (bool, error) {
		choice, err := exactly("all", "any")(text)
		return choice == "any", err
	}, func(b *block) *bool { return &b.satisfyAny })
	// Passwords come from auth-secret, so a snippet can only lift them or name the realm.
	_ = declare("auth_basic", anyLevel, 1, 1, func(b *block, args []string) error {
		guards := slices.Clone(b.filters[phaseAuthentication])
		at := slices.IndexFunc(guards, func(filter routing.Filter) bool {
			_, ok := filter.(*filterspec.BasicAuth)
			return ok
		})
		switch {
		case strings.Contains(args[0], "$"):
			return errors.New("is not supported with a variable")
		case at < 0 && args[0] != "off":
			return errors.New("has no passwords; name them in auth-type and auth-secret")
		case at < 0:
		case args[0] == "off":
			b.filters[phaseAuthentication] = slices.Delete(guards, at, at+1)
		default:
			passwords, _ := guards[at].(*filterspec.BasicAuth)
			guards[at] = &filterspec.BasicAuth{Realm: args[0], Hashes: passwords.Hashes}
			b.filters[phaseAuthentication] = guards
		}
		return nil
	})
)
