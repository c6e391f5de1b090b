package annotation

import (
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/variable"
)

type Balancing struct {
	Affinity, AffinityMode string
	Cookie                 routing.Affinity
	HashBy                 routing.Template
	Algorithm              string
	InSubsets              bool
	SubsetSize             int
	CanaryAffinity         string

	Canary        bool
	Split         routing.Canary
	HeaderValue   string
	HeaderPattern *regexp.Regexp
}

var balancingAndCanaries = inCanary([]Annotation{
	{Name: "affinity", Parse: into(parse.OneOf("cookie"), func(s *Settings) *string { return &s.Balancing.Affinity }),
		Meaning: "`cookie` pins a client to an endpoint."},
	{Name: "affinity-mode", Default: "balanced", Parse: into(parse.OneOf("balanced", "persistent"), func(s *Settings) *string { return &s.Balancing.AffinityMode }),
		Meaning: "`balanced` moves some clients to new endpoints; `persistent` does not."},
	{Name: "session-cookie-name", Default: "INGRESSCOOKIE", Parse: into(parse.Token, func(s *Settings) *string { return &s.Balancing.Cookie.Cookie }),
		Meaning: "The cookie is always HttpOnly."},
	{Name: "session-cookie-path", Parse: into(cookiePath, func(s *Settings) *string { return &s.Balancing.Cookie.Path }),
		Meaning: "Without it, the rule's path, or `/` for an expression."},
	{Name: "session-cookie-domain", Parse: into(cookieDomain, func(s *Settings) *string { return &s.Balancing.Cookie.Domain }),
		Meaning: "The cookie's `Domain`."},
	{Name: "session-cookie-max-age", Parse: into(parse.Seconds, func(s *Settings) *time.Duration { return &s.Balancing.Cookie.MaxAge }),
		Meaning: "The cookie's `Max-Age`, in seconds."},
	{Name: "session-cookie-expires", Parse: into(parse.Seconds, func(s *Settings) *time.Duration { return &s.Balancing.Cookie.Expires }),
		Meaning: "The cookie's `Expires`, in seconds from now."},
	{Name: "session-cookie-samesite", Parse: into(parse.OneOf("None", "Lax", "Strict"), func(s *Settings) *string { return &s.Balancing.Cookie.SameSite }),
		Meaning: "`None`, `Lax` or `Strict`."},
	{Name: "session-cookie-secure", Default: "false", Parse: into(parse.Boolean, func(s *Settings) *bool { return &s.Balancing.Cookie.Secure }),
		Meaning: "Sets `Secure` over HTTP too."},
	{Name: "session-cookie-conditional-samesite-none", Default: "false", Parse: into(parse.Boolean, func(s *Settings) *bool { return &s.Balancing.Cookie.ConditionalSameSite }),
		Meaning: "Leaves `SameSite=None` out for the old browsers that reject it."},
	{Name: "affinity-canary-behavior", Default: "sticky", Parse: into(parse.OneOf("sticky", "legacy"), func(s *Settings) *string { return &s.Balancing.CanaryAffinity }),
		Meaning: "On a canary, `legacy` does not take over the main Ingress's `affinity`, so its clients are not pinned to it."},
	{Name: "upstream-hash-by", Global: true, Parse: within(variable.KeyTemplate, func(s *Settings) *routing.Template { return &s.Balancing.HashBy }),
		Meaning: "Consistent hashing of this text and its variables. Comes before `load-balance`."},
	{Name: "upstream-hash-by-subset", Default: "false", Parse: into(parse.Boolean, func(s *Settings) *bool { return &s.Balancing.InSubsets }),
		Meaning: "Spreads each hashed text over several endpoints."},
	{Name: "upstream-hash-by-subset-size", Default: "3", Parse: into(parse.Between(1, 100), func(s *Settings) *int { return &s.Balancing.SubsetSize }),
		Meaning: "Over how many."},
	{Name: "load-balance", Global: true, Default: "round_robin", Parse: into(parse.OneOf("round_robin", "ewma"), func(s *Settings) *string { return &s.Balancing.Algorithm }),
		Meaning: "`round_robin`, or `ewma` for the lowest latency."},
	{Name: "canary", Directs: true, Default: "false", Restricts: true, Parse: into(parse.Boolean, func(s *Settings) *bool { return &s.Balancing.Canary }),
		Meaning: "Makes this a branch of the Ingress with the same host and path, under that one's guards. It needs the same `backend-protocol`."},
	{Name: "canary-by-header", Parse: into(parse.HeaderName, func(s *Settings) *string { return &s.Balancing.Split.Header }),
		Meaning: "A header whose value `always` or `never` decides."},
	{Name: "canary-by-header-value", Parse: into(parse.Line, func(s *Settings) *string { return &s.Balancing.HeaderValue }),
		Meaning: "The value that leads to the canary, in place of those two."},
	{Name: "canary-by-header-pattern", Parse: into(parse.RE2, func(s *Settings) **regexp.Regexp { return &s.Balancing.HeaderPattern }),
		Meaning: "Likewise, as an expression. The value comes first."},
	{Name: "canary-by-cookie", Parse: into(parse.Token, func(s *Settings) *string { return &s.Balancing.Split.Cookie }),
		Meaning: "A cookie whose value `always` or `never` decides next."},
	{Name: "canary-weight", Default: "0", Parse: into(parse.Count, func(s *Settings) *int { return &s.Balancing.Split.Weight }),
		Meaning: "The canary's share of the remaining requests."},
	{Name: "canary-weight-total", Default: "100", Parse: into(parse.Count, func(s *Settings) *int { return &s.Balancing.Split.WeightTotal }),
		Meaning: "What the share is of; at least 100."},
})

func inCanary(annotations []Annotation) []Annotation {
	for i := range annotations {
		annotations[i].InCanary = true
	}
	return annotations
}

func cookiePath(text string) (string, error) {
	if _, err := parse.Line(text); err != nil || !strings.HasPrefix(text, "/") || strings.Contains(text, ";") {
		return "", errors.New("is not a path")
	}
	return text, nil
}

func cookieDomain(text string) (string, error) {
	_, err := alias(strings.TrimPrefix(text, "."))
	return text, err
}
