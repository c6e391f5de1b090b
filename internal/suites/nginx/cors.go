package nginx

import (
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

type corsSettings struct {
	enabled bool
	// origins holds nil for "*".
	origins []*regexp.Regexp
	filter  routing.CORS
}

var corsAnnotations = []Annotation{
	{Name: "enable-cors", Default: "false", parse: into(boolean, func(s *settings) *bool { return &s.cors.enabled }),
		Meaning: "For an allowed origin, answers OPTIONS with 204, before authentication, and adds the CORS headers to other responses."},
	{Name: "cors-allow-origin", Default: "*", Restricts: true, parse: into(listOf(origin), func(s *settings) *[]*regexp.Regexp { return &s.cors.origins }),
		Meaning: "Origins, comma-separated. `https://*.example.com` covers one label."},
	{Name: "cors-allow-methods", Default: "GET, PUT, POST, DELETE, PATCH, OPTIONS", parse: into(tokenList, func(s *settings) *string { return &s.cors.filter.Methods }),
		Meaning: "`Access-Control-Allow-Methods`."},
	{Name: "cors-allow-headers", Default: "DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,Range,Authorization",
		parse:   into(tokenList, func(s *settings) *string { return &s.cors.filter.Headers }),
		Meaning: "`Access-Control-Allow-Headers`."},
	{Name: "cors-allow-credentials", Default: "true", Restricts: true, parse: into(boolean, func(s *settings) *bool { return &s.cors.filter.Credentials }),
		Meaning: "`Access-Control-Allow-Credentials`, left out if false."},
	{Name: "cors-expose-headers", parse: into(tokenList, func(s *settings) *string { return &s.cors.filter.Expose }),
		Meaning: "`Access-Control-Expose-Headers`."},
	{Name: "cors-max-age", Default: "1728000", parse: into(count, func(s *settings) *int { return &s.cors.filter.MaxAge }),
		Meaning: "`Access-Control-Max-Age`."},
}

var originForm = regexp.MustCompile(`^(null|[a-z][a-z0-9+.-]*://(\*\.)?[a-z0-9.-]+(:\d+)?)$`)

func origin(text string) (*regexp.Regexp, error) {
	if text == "*" {
		return nil, nil
	}
	if !originForm.MatchString(strings.ToLower(text)) {
		return nil, errors.New("is not an origin such as https://app.example.com, with no path")
	}
	return regexp.Compile("^(?i:" + strings.Replace(regexp.QuoteMeta(text), `\*`, "[a-z0-9-]+", 1) + ")$")
}

// tokenList keeps a valid list as it was written.
func tokenList(text string) (string, error) {
	if _, err := listOf(token)(text); err != nil {
		return "", err
	}
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r", ""), "\n", " "), nil
}

func (t *translation) corsFilters() []routing.Filter {
	s := &t.cors
	if !s.enabled {
		t.ignored("enable-cors", "cors-allow-origin")
		return nil
	}
	filter := new(s.filter)
	filter.AnyOptions, filter.PreflightStatus = true, http.StatusNoContent
	if filter.AnyOrigin = slices.Contains(s.origins, nil); !filter.AnyOrigin {
		filter.Origins = s.origins
	}
	return []routing.Filter{filter}
}
