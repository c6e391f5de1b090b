package plugin

import (
	"math"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = define(cors, routing.PluginKind{Name: "cors", Priority: 2000, RouteOnly: true, Always: true})

var (
	corsMethods   = []string{"GET", "HEAD", "PUT", "PATCH", "POST", "DELETE", "OPTIONS", "TRACE", "CONNECT"}
	literalOrigin = regexp.MustCompile(`^[A-Za-z0-9.:/-]+$`)
)

func cors(s *settings) routing.Filter {
	f := &filterspec.KongCORS{
		CORS: filterspec.CORS{
			Methods:     strings.Join(s.listOf("methods", corsMethods, corsMethods...), ","),
			Headers:     routing.HeaderText(strings.Join(s.list("headers"), ",")),
			Expose:      routing.HeaderText(strings.Join(s.list("exposed_headers"), ",")),
			MaxAge:      int(s.number("max_age", -1, -1, math.MaxInt32)),
			Credentials: s.flag("credentials", false),
		},
		PrivateNetwork: s.flag("private_network", false),
		PassPreflights: s.flag("preflight_continue", false),
		NeedsOrigin:    !s.flag("allow_origin_absent", true),
	}
	f.NoPreflightCache = s.has("max_age") && f.MaxAge < 0
	origins := s.list("origins")
	f.AnyOrigin = len(origins) == 0 || slices.Contains(origins, "*")
	s.each("origins", origins, "an origin or an RE2 expression", func(origin string) bool { return origin == "*" || addOrigin(f, origin) })
	if len(origins) == 1 && literalOrigin.MatchString(origins[0]) {
		f.FixedOrigin = origins[0]
	}
	return f
}

// addOrigin matches an expression without a colon against the host alone, as Kong does.
func addOrigin(f *filterspec.KongCORS, origin string) bool {
	list := &f.Origins
	if literalOrigin.MatchString(origin) {
		origin = regexp.QuoteMeta(filterspec.WithoutDefaultPort(origin))
	} else if _, err := syntax.Parse(origin, syntax.Perl); err != nil || origin == "" {
		return false
	} else if !strings.Contains(origin, ":") {
		list = &f.OriginHosts
	}
	pattern, err := routing.CompileRE2("^(?:" + origin + ")$")
	*list = append(*list, pattern)
	return err == nil
}
