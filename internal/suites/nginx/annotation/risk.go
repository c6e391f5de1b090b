package annotation

import (
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
)

// riskLevels are ingress-nginx's, lowest first, each with the annotations that it adds to those allowed below it.
var riskLevels = []struct{ name, adds string }{
	{name: "Low"},
	{name: "Medium", adds: `affinity-mode allowlist-source-range whitelist-source-range denylist-source-range app-root auth-cache-duration auth-cache-key
		auth-proxy-set-headers auth-realm auth-request-redirect auth-response-headers auth-secret auth-signin-redirect-param auth-tls-secret
		auth-tls-verify-client canary-by-cookie canary-by-header canary-by-header-pattern canary-by-header-value cors-allow-headers cors-allow-methods
		cors-allow-origin cors-expose-headers custom-headers fastcgi-index fastcgi-params-configmap force-ssl-redirect opentelemetry-operation-name
		permanent-redirect preserve-trailing-slash proxy-body-size proxy-cookie-domain proxy-cookie-path proxy-next-upstream proxy-redirect-from
		proxy-redirect-to proxy-ssl-ciphers proxy-ssl-secret rewrite-target session-cookie-domain session-cookie-expires session-cookie-max-age
		session-cookie-name session-cookie-path temporal-redirect x-forwarded-prefix`},
	{name: "High", adds: `auth-signin auth-tls-error-page auth-tls-match-cn auth-url mirror-host mirror-target modsecurity-transaction-id proxy-ssl-name
		server-alias upstream-hash-by`},
	{name: "Critical", adds: "auth-snippet configuration-snippet modsecurity-snippet server-snippet stream-snippet"},
}

// Risky is one that the ConfigMap's level does not allow.
type Risky struct{ Key, Level string }

// RiskierThan returns the annotations above a level.
func RiskierThan(text string) (above []Risky, err error) {
	var names []string
	for _, level := range riskLevels {
		names = append(names, level.name)
	}
	allowed, err := parse.OneOf(names...)(text)
	if err != nil {
		return nil, err
	}
	for _, level := range riskLevels[slices.Index(names, allowed)+1:] {
		for name := range strings.FieldsSeq(level.adds) {
			above = append(above, Risky{Key: Prefix + name, Level: level.name})
		}
	}
	return above, nil
}
