package block

import (
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

type Limits struct {
	// Zones have the rates of limit_req_zone, by name.
	Zones       map[string]filterspec.RateLimit
	Rates       Inherited[filterspec.RateLimit]
	Connections *filterspec.ConcurrencyLimit

	RateStatus, ConnectionsStatus int
}

// filters takes the statuses last, since a snippet may set them for an annotation's limits.
func (s *Limits) filters() (filters []routing.Filter) {
	if s.Connections != nil {
		limit := *s.Connections
		limit.Status = s.ConnectionsStatus
		filters = append(filters, &limit)
	}
	for _, rate := range s.Rates.Entries {
		rate.Status = s.RateStatus
		filters = append(filters, &rate)
	}
	return filters
}
