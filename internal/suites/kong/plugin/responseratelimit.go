package plugin

import (
	"maps"
	"slices"

	"golang.org/x/net/http/httpguts"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = define(responseRateLimit, routing.PluginKind{Name: "response-ratelimiting", Priority: 900, Guard: true})

// maxNamedQuotas bounds the counters that one request reads.
const maxNamedQuotas = 32

func responseRateLimit(s *settings) routing.Filter {
	f := &filterspec.ResponseLimit{
		RateLimit: limitScope(s, "consumer", "credential", "ip"),
		Header:    s.headerName("header_name", "x-kong-limit"), BlockOnAny: s.flag("block_on_first_violation", false),
	}
	limits := s.object("limits")
	for _, name := range slices.Sorted(maps.Keys(limits.fields)) {
		limits.ignore(name)
		if !httpguts.ValidHeaderFieldName(name) {
			s.fault("limits", "has a name that cannot be part of a header's")
			continue
		}
		f.Quotas = append(f.Quotas, filterspec.NamedQuota{Name: name, Quota: quota(limits.object(name))})
	}
	if len(limits.fields) == 0 || len(limits.fields) > maxNamedQuotas {
		s.fault("limits", "must have from 1 to %d entries", maxNamedQuotas)
	}
	return f
}
