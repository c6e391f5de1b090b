package variable

import (
	"errors"
	"net/url"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
)

// Template parses one line of text with nginx variables.
func Template(s *Scope, text string) (routing.Template, error) {
	if _, err := parse.Line(text); err != nil || text == "" {
		return nil, errors.New("is not one line of text")
	}
	return s.Text(text)
}

// KeyTemplate is a template that is only ever hashed, so the whole credential can stand for $remote_user.
func KeyTemplate(s *Scope, text string) (routing.Template, error) {
	return Template(s, strings.NewReplacer("$remote_user", "${http_authorization}", "${remote_user}", "${http_authorization}").Replace(text))
}

// AbsoluteURL is a template that gives an http or https URL.
func AbsoluteURL(s *Scope, text string) (routing.Template, error) {
	// "$host$request_uri" and the like must parse, so variables become what they could be.
	sample := variablePattern.ReplaceAllStringFunc(text, func(variable string) string {
		switch name := strings.Trim(variable, "${}"); {
		case strings.HasSuffix(name, "scheme"):
			return "https"
		case strings.HasSuffix(name, "uri"):
			return "/"
		default:
			return "1"
		}
	})
	if part, err := s.Text(text); err == nil && len(part) > 0 && part[0].Custom != nil {
		return part, nil // Only a request can tell what it is.
	}
	parsed, err := url.Parse(sample)
	isHTTP := err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https")
	if !isHTTP || parsed.Hostname() == "" || strings.Contains(text, " ") {
		return nil, errors.New("is not an http:// or https:// URL")
	}
	if strings.Contains(parsed.Host, "..") {
		return nil, errors.New("has an empty label in its host")
	}
	if parsed.User != nil {
		return nil, errors.New("holds a user name")
	}
	return Template(s, text)
}

// URLOrPath is a template that gives a URL or a path.
func URLOrPath(s *Scope, text string) (routing.Template, error) {
	if strings.HasPrefix(text, "/") && !strings.Contains(text, " ") {
		return Template(s, text)
	}
	return AbsoluteURL(s, text)
}
