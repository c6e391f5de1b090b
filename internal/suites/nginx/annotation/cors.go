package annotation

import (
	"errors"
	"regexp"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
)

type CORS struct {
	Enabled bool
	// Origins holds nil for "*".
	Origins []*regexp.Regexp
	// Skipped are the entries that have no scheme.
	Skipped []string
	Filter  filterspec.CORS
}

var crossOrigin = []Annotation{
	{Name: "enable-cors", Default: "false", Parse: into(parse.Boolean, func(s *Settings) *bool { return &s.CORS.Enabled }),
		Meaning: "For an allowed origin, answers OPTIONS with 204, before authentication, and adds the CORS headers to other responses."},
	{Name: "cors-allow-origin", Needs: "enable-cors", Otherwise: "no origin is allowed", Default: "*", Restricts: true, Parse: parseOrigins,
		Meaning: "Origins, comma-separated. `https://*.example.com` covers one label. Beside others, one without a scheme is left out. A malformed list allows no origin."},
	{Name: "cors-allow-methods", Default: "GET, PUT, POST, DELETE, PATCH, OPTIONS", Parse: into(tokenList, func(s *Settings) *string { return &s.CORS.Filter.Methods }),
		Meaning: "`Access-Control-Allow-Methods`."},
	{Name: "cors-allow-headers", Default: "DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,Range,Authorization",
		Parse:   into(requestHeaderList, func(s *Settings) *string { return &s.CORS.Filter.Headers }),
		Meaning: "`Access-Control-Allow-Headers`."},
	{Name: "cors-allow-credentials", Needs: "enable-cors", Otherwise: "credentials are not allowed", Default: "true", Restricts: true, Parse: parseCredentials,
		Meaning: "`Access-Control-Allow-Credentials`, left out if false."},
	{Name: "cors-expose-headers", Parse: into(tokenList, func(s *Settings) *string { return &s.CORS.Filter.Expose }),
		Meaning: "`Access-Control-Expose-Headers`."},
	{Name: "cors-max-age", Default: "1728000", Parse: into(parse.Count, func(s *Settings) *int { return &s.CORS.Filter.MaxAge }),
		Meaning: "`Access-Control-Max-Age`."},
}

var originForm = regexp.MustCompile(`^(null|[a-z][a-z0-9+.-]*://(\*\.)?[a-z0-9.-]+(:\d+)?)$`)

// parseOrigins leaves out an entry without a scheme, as ingress-nginx does. That allows no more origins.
func parseOrigins(s *Settings, text string) error {
	var kept, skipped []string
	for entry := range strings.SplitSeq(text, ",") {
		entry = strings.TrimSpace(entry)
		lacksScheme := entry != "null" && originForm.MatchString("http://"+strings.ToLower(entry))
		if lacksScheme {
			skipped = append(skipped, entry)
		} else if entry != "" {
			kept = append(kept, entry)
		}
	}
	if kept != nil {
		text = strings.Join(kept, ",")
	}
	origins, err := parse.ListOf(origin)(text)
	s.CORS.Origins = origins
	if err == nil {
		s.CORS.Skipped = skipped
	}
	return err
}

func parseCredentials(s *Settings, text string) (err error) {
	s.CORS.Filter.Credentials, err = parse.Boolean(text)
	return err
}

func origin(text string) (*regexp.Regexp, error) {
	// Guides give $http_origin for "every origin". ingress-nginx reads it as *.
	if text == "*" || text == "$http_origin" {
		return nil, nil
	}
	if !originForm.MatchString(strings.ToLower(text)) {
		return nil, errors.New("is not an origin such as https://app.example.com, with no path")
	}
	return routing.CompileRE2("^(?i:" + strings.Replace(regexp.QuoteMeta(text), `\*`, "[a-z0-9-]+", 1) + ")$")
}

// tokenList keeps a valid list as it was written.
func tokenList(text string) (string, error) {
	if _, err := parse.ListOf(parse.Token)(text); err != nil {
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
