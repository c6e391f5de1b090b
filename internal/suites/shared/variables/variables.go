// Package variables reads the text with variables in Signalbox's own policies. Their names are nginx's.
package variables

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/routing"
)

var pattern = regexp.MustCompile(`\$(?:([1-9])|\{(\w+)\}|([A-Za-z_]\w*))`)

var plain = map[string]routing.Variable{
	"scheme":                 routing.VarScheme,
	"host":                   routing.VarHost,
	"request_method":         routing.VarMethod,
	"request_uri":            routing.VarRequestURI,
	"escaped_request_uri":    routing.VarEscapedURI,
	"uri":                    routing.VarPath,
	"args":                   routing.VarQuery,
	"is_args":                routing.VarQueryMark,
	"remote_addr":            routing.VarClientAddress,
	"request_id":             routing.VarRequestID,
	"request":                routing.VarRequestLine,
	"time_iso8601":           routing.VarTimeISO,
	"status":                 routing.VarStatus,
	"body_bytes_sent":        routing.VarBytesSent,
	"request_time":           routing.VarDuration,
	"upstream_addr":          routing.VarUpstreamAddress,
	"upstream_response_time": routing.VarUpstreamTime,
}

// Parse returns nil for the empty text.
func Parse(text string) (template routing.Template, err error) {
	end := 0
	for _, span := range pattern.FindAllStringIndex(text, -1) {
		if literal := text[end:span[0]]; literal != "" {
			template = append(template, routing.TemplatePart{Text: literal})
		}
		end = span[1]
		name := strings.Trim(text[span[0]+1:end], "{}")
		part, known := variable(strings.ToLower(name), name)
		if !known {
			return nil, fmt.Errorf("the variable $%.60s is unknown", name)
		}
		template = append(template, part)
	}
	if end < len(text) {
		template = append(template, routing.TemplatePart{Text: text[end:]})
	}
	return template, nil
}

func variable(lower, written string) (part routing.TemplatePart, known bool) {
	family, _, _ := strings.Cut(lower, "_")
	_, name, _ := strings.Cut(written, "_")
	switch {
	case len(lower) == 1 && '1' <= lower[0] && lower[0] <= '9':
		return routing.TemplatePart{Variable: routing.VarCapture, Text: lower}, true
	case family == "http" && name != "":
		return routing.TemplatePart{Variable: routing.VarHeader, Text: http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-"))}, true
	case family == "cookie" && name != "":
		return routing.TemplatePart{Variable: routing.VarCookie, Text: name}, true
	case family == "arg" && name != "":
		return routing.TemplatePart{Variable: routing.VarQueryParam, Text: name}, true
	}
	part.Variable, known = plain[lower]
	return part, known
}
