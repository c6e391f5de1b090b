package nginx

import (
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

type corsSettings struct {
	enabled bool
	// origins holds nil for "*".
	origins []*regexp.Regexp
	// skipped are the entries that have no scheme.
	skipped []string
	filter  filterspec.CORS
}

var _ = register(section{Title: "CORS", order: 55, configure: configureCORS, Annotations: []Annotation{
	{Name: "enable-cors", Default: "false", parse: into(boolean, func(s *settings) *bool { return &s.cors.enabled }),
		Meaning: "For an allowed origin, answers OPTIONS with 204, before authentication, and adds the CORS headers to other responses."},
	{Name: "cors-allow-origin", Default: "*", Restricts: true, parse: parseOrigins,
		Meaning: "Origins, comma-separated. `https://*.example.com` covers one label. Beside others, one without a scheme is left out."},
	{Name: "cors-allow-methods", Default: "GET, PUT, POST, DELETE, PATCH, OPTIONS", parse: into(tokenList, func(s *settings) *string { return &s.cors.filter.Methods }),
		Meaning: "`Access-Control-Allow-Methods`."},
	{Name: "cors-allow-headers", Default: "DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,Range,Authorization",
		parse:   into(requestHeaderList, func(s *settings) *string { return &s.cors.filter.Headers }),
		Meaning: "`Access-Control-Allow-Headers`."},
	{Name: "cors-allow-credentials", Default: "true", Restricts: true, parse: into(boolean, func(s *settings) *bool { return &s.cors.filter.Credentials }),
		Meaning: "`Access-Control-Allow-Credentials`, left out if false."},
	{Name: "cors-expose-headers", parse: into(tokenList, func(s *settings) *string { return &s.cors.filter.Expose }),
		Meaning: "`Access-Control-Expose-Headers`."},
	{Name: "cors-max-age", Default: "1728000", parse: into(count, func(s *settings) *int { return &s.cors.filter.MaxAge }),
		Meaning: "`Access-Control-Max-Age`."},
}})

var originForm = regexp.MustCompile(`^(null|[a-z][a-z0-9+.-]*://(\*\.)?[a-z0-9.-]+(:\d+)?)$`)

// parseOrigins leaves out an entry without a scheme, as ingress-nginx does. That allows no more origins.
func parseOrigins(s *settings, text string) error {
	var kept, skipped []string
	for entry := range strings.SplitSeq(text, ",") {
		if entry = strings.TrimSpace(entry); entry != "null" && originForm.MatchString("http://"+strings.ToLower(entry)) {
			skipped = append(skipped, entry)
		} else if entry != "" {
			kept = append(kept, entry)
		}
	}
	if kept != nil {
		text = strings.Join(kept, ",")
	}
	origins, err := listOf(origin)(text)
	if err == nil {
		s.cors.origins, s.cors.skipped = origins, skipped
	}
	return err
}

func origin(text string) (*regexp.Regexp, error) {
	if text == "*" {
		return nil, nil
	}
	if !originForm.MatchString(strings.ToLower(text)) {
		return nil, errors.New("is not an origin such as https://app.example.com, with no path")
	}
	return routing.CompileRE2("^(?i:" + strings.Replace(regexp.QuoteMeta(text), `\*`, "[a-z0-9-]+", 1) + ")$")
}

// tokenList keeps a valid list as it was written.
func tokenList(text string) (string, error) {
	if _, err := listOf(token)(text); err != nil {
		return "", err
	}
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r", ""), "\n", " "), nil
}

// requestHeaderList takes no "*", which ingress-nginx replaces by its default list.
func requestHeaderList(text string) (string, error) {
	if strings.Contains(text, "*") {
		return "", errors.New("has a *, which ingress-nginx does not take")
	}
	return tokenList(text)
}

func configureCORS(t *translation, l *location) {
	s := &t.cors
	if !s.enabled {
		t.ignored("enable-cors", "cors-allow-origin")
		return
	}
	for _, entry := range s.skipped {
		finding := report.Warnf(ReasonInvalidAnnotation, field("cors-allow-origin"), "%q has no scheme, so it is left out, as in ingress-nginx", clip(entry)).Fix("start it with https://")
		finding.AsOriginal = true
		t.Config.Findings.Add(finding)
	}
	filter := new(s.filter)
	if filter.AnyOrigin = slices.Contains(s.origins, nil); !filter.AnyOrigin {
		filter.Origins = s.origins
	}
	if l.scripted {
		l.directives = append(l.directives, corsDirectives(filter)...)
	} else {
		l.add(phaseRewrite, &filterspec.NginxCORS{CORS: *filter})
	}
}

var corsVariables = []conf.Directive{{Name: "set", Args: []string{"$cors", ""}}, {Name: "set", Args: []string{"$http_origin", ""}}}

// corsDirectives say it as ingress-nginx does, since a snippet's own if displaces the headers and may read $cors.
func corsDirectives(filter *filterspec.CORS) []conf.Directive {
	line := func(name string, args ...string) conf.Directive { return conf.Directive{Name: name, Args: args} }
	when := func(variable, operator, value string, then ...conf.Directive) conf.Directive {
		return conf.Directive{Name: "if", Args: []string{"(", variable, operator, value, ")"}, Block: then}
	}
	var all []conf.Directive
	if filter.AnyOrigin {
		all = append(all, line("set", "$http_origin", "*"), line("set", "$cors", "true"))
	}
	for _, origin := range filter.Origins {
		all = append(all, when("$http_origin", "~", origin.String(), line("set", "$cors", "true")))
	}
	headers := line("more_set_headers", "Access-Control-Allow-Origin: $http_origin", "Access-Control-Allow-Methods: "+filter.Methods,
		"Access-Control-Allow-Headers: "+filter.Headers, "Access-Control-Max-Age: "+strconv.Itoa(filter.MaxAge))
	if filter.Credentials {
		headers.Args = append(headers.Args, "Access-Control-Allow-Credentials: true")
	}
	if filter.Expose != "" {
		headers.Args = append(headers.Args, "Access-Control-Expose-Headers: "+filter.Expose)
	}
	return append(all,
		when("$request_method", "=", http.MethodOptions, line("set", "$cors", "${cors}options")),
		when("$cors", "=", "true", headers),
		when("$cors", "=", "trueoptions", headers, line("more_set_headers", "Content-Type: text/plain charset=UTF-8"), line("return", "204")))
}
