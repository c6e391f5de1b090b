package nginx

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

var variablePattern = regexp.MustCompile(`\$(?:([1-9])|\{(\w+)\}|([A-Za-z_]\w*))`)

var plainVariables = map[string]routing.Variable{
	"scheme": routing.VarScheme, "pass_access_scheme": routing.VarScheme,
	"host": routing.VarHost, "server_name": routing.VarHost,
	"request_method": routing.VarMethod,
	"uri":            routing.VarPath, "document_uri": routing.VarPath,
	"request_uri": routing.VarRequestURI, "escaped_request_uri": routing.VarEscapedURI,
	"args": routing.VarQuery, "query_string": routing.VarQuery, "is_args": routing.VarQueryMark,
	"remote_addr": routing.VarClientAddress, "binary_remote_addr": routing.VarClientAddress,
	"server_port": routing.VarServerPort, "pass_port": routing.VarServerPort,
	"req_id": routing.VarRequestID, "request_id": routing.VarRequestID,
}

// template parses one line of text with nginx variables.
func template(s *settings, text string) (parts routing.Template, err error) {
	if _, err := line(text); err != nil || text == "" {
		return nil, errors.New("is not one line of text")
	}
	done := 0
	for _, at := range variablePattern.FindAllStringIndex(text, -1) {
		part, err := s.variable(strings.Trim(text[at[0]:at[1]], "${}"))
		if err != nil {
			return nil, err
		}
		if at[0] > done {
			parts = append(parts, routing.TemplatePart{Text: text[done:at[0]]})
		}
		parts, done = append(parts, part), at[1]
	}
	if done < len(text) {
		parts = append(parts, routing.TemplatePart{Text: text[done:]})
	}
	return parts, nil
}

// keyTemplate is a template that is only ever hashed, so the whole credential can stand for $remote_user.
func keyTemplate(s *settings, text string) (routing.Template, error) {
	return template(s, strings.NewReplacer("$remote_user", "${http_authorization}", "${remote_user}", "${http_authorization}").Replace(text))
}

func (s *settings) variable(name string) (routing.TemplatePart, error) {
	if variable, ok := plainVariables[name]; ok {
		return routing.TemplatePart{Variable: variable}, nil
	}
	family, rest, _ := strings.Cut(name, "_")
	switch {
	case len(name) == 1 && '1' <= name[0] && name[0] <= '9':
		return routing.TemplatePart{Variable: routing.VarCapture, Text: name}, nil
	case name == "namespace":
		return routing.TemplatePart{Text: s.namespace}, nil
	case name == "ingress_name":
		return routing.TemplatePart{Text: s.ingress}, nil
	case name == "best_http_host":
		return routing.TemplatePart{Variable: routing.VarHeader, Text: "Host"}, nil
	case family == "http" && rest != "":
		return routing.TemplatePart{Variable: routing.VarHeader, Text: http.CanonicalHeaderKey(strings.ReplaceAll(rest, "_", "-"))}, nil
	case family == "cookie" && rest != "":
		return routing.TemplatePart{Variable: routing.VarCookie, Text: rest}, nil
	case family == "arg" && rest != "":
		return routing.TemplatePart{Variable: routing.VarQueryParam, Text: rest}, nil
	}
	return routing.TemplatePart{}, fmt.Errorf("uses the variable $%s, which is not supported", clip(name))
}

// absoluteURL is a template that gives an http or https URL.
func absoluteURL(s *settings, text string) (routing.Template, error) {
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
	parsed, err := url.Parse(sample)
	if err != nil || !slices.Contains([]string{"http", "https"}, parsed.Scheme) || parsed.Hostname() == "" || strings.Contains(text, " ") {
		return nil, errors.New("is not an http:// or https:// URL")
	}
	if parsed.User != nil {
		return nil, errors.New("holds a user name")
	}
	return template(s, text)
}

// location is a template that gives a URL or a path.
func location(s *settings, text string) (routing.Template, error) {
	if strings.HasPrefix(text, "/") && !strings.Contains(text, " ") {
		return template(s, text)
	}
	return absoluteURL(s, text)
}
