package steps

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

func SetValues(header http.Header, name string, values []string) {
	if len(values) == 0 {
		delete(header, name)
	} else {
		header[name] = slices.Clip(values)
	}
}

// SetHeader also drops the client's other spellings of a header that it replaces.
func SetHeader(x *exchange.Exchange, header http.Header, rule filterspec.HeaderTemplate) {
	value := rule.Value.Expand(&x.Values)
	if prefix, wildcard := strings.CutSuffix(rule.Name, "*"); wildcard && value == "" {
		maps.DeleteFunc(header, func(name string, _ []string) bool {
			return len(name) >= len(prefix) && strings.EqualFold(name[:len(prefix)], prefix)
		})
	} else if !rule.Append {
		exchange.DropHeader(header, rule.Name)
	}
	if value != "" {
		header[rule.Name] = append(slices.Clip(header[rule.Name]), value)
	}
}
