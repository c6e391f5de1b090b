package transform

import (
	"net/url"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/payload"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// snapshot is a request before a transformer's edits.
type snapshot struct {
	values *routing.Values
	header *message.Header
	query  *payload.FormFields
}

// expandTemplate keeps the client's escapes in a path, and decodes captures anywhere else.
func expandTemplate(t filterspec.KongTemplate, original *snapshot, inPath bool) string {
	var built strings.Builder
	for _, alternatives := range t {
		for _, term := range alternatives {
			if text := readTerm(term, original, inPath); text != "" {
				built.WriteString(text)
				break
			}
		}
	}
	return built.String()
}

func readTerm(t filterspec.KongTerm, original *snapshot, inPath bool) string {
	var values []string
	switch t.Source {
	case filterspec.FromHeader:
		values = payload.HeaderValues(original.header, t.Text)
		if strings.EqualFold(t.Text, "host") {
			values = []string{original.values.Authority}
		}
	case filterspec.FromQuery:
		values = original.query.Values(t.Text)
	case filterspec.FromCapture:
		capture := original.values.Capture(t.Text)
		if decoded, err := url.PathUnescape(capture); err == nil && !inPath {
			return decoded
		}
		return capture
	default:
		return t.Text
	}
	switch {
	case len(values) == 0:
		return ""
	case inPath:
		return strings.ReplaceAll(url.PathEscape(values[0]), "%2F", "/")
	default:
		return values[0]
	}
}
