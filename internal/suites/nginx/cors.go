package nginx

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/annotation"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/block"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/conf"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/reason"
	"github.com/signalbox-dev/signalbox/pkg/report"
)

func (t *translation) configureCORS(l *location) {
	s := &t.CORS
	if !s.Enabled {
		t.ignored("enable-cors", "cors-allow-origin")
		return
	}
	for _, entry := range s.Skipped {
		finding := report.Warnf(reason.InvalidAnnotation, annotation.Field("cors-allow-origin"), "%q has no scheme, so it is left out, as in ingress-nginx", parse.Clip(entry)).Fix("start it with https://")
		finding.AsOriginal = true
		t.Config.Findings.Add(finding)
	}
	filter := new(s.Filter)
	filter.AnyOrigin = slices.Contains(s.Origins, nil)
	if !filter.AnyOrigin {
		filter.Origins = s.Origins
	}
	if l.scripted {
		l.directives = append(l.directives, corsDirectives(filter)...)
	} else {
		l.Add(block.PhaseRewrite, &filterspec.NginxCORS{CORS: *filter})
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
