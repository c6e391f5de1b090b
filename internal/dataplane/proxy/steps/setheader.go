package steps

import (
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

// SetHeader also drops the client's other spellings of a header that it replaces.
func SetHeader(x *exchange.Exchange, header *message.Header, rule filterspec.HeaderTemplate) {
	value := rule.Value.Expand(&x.Values)
	prefix, isWildcard := strings.CutSuffix(rule.Name, "*")
	if isWildcard && value == "" {
		header.DeleteFunc(func(f *message.Field) bool {
			return len(f.Name) >= len(prefix) && strings.EqualFold(f.Name[:len(prefix)], prefix)
		})
	} else if !rule.Append {
		header.DelAlike(rule.Name)
	}
	if value != "" {
		header.Add(rule.Name, value)
	}
}
