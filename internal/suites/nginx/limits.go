package nginx

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

type limitSettings struct {
	// zones have the rates of limit_req_zone, by name.
	zones       map[string]filterspec.RateLimit
	rates       inherited[filterspec.RateLimit]
	connections *filterspec.ConcurrencyLimit

	rateStatus, connectionsStatus int
}

func (t *translation) addLimits(b *block) {
	s := &t.access
	id, exempt := t.Namespace+"/"+t.Name, either(s.exempt, s.olderExempt)
	if s.connections > 0 {
		b.limits.connections = &filterspec.ConcurrencyLimit{ID: id, Limit: s.connections, Exempt: exempt}
	}
	for _, rate := range []filterspec.RateLimit{{Requests: s.perSecond, Per: time.Second}, {Requests: s.perMinute, Per: time.Minute}} {
		if rate.Requests > 0 {
			rate.ID, rate.Burst, rate.Exempt = id+"/"+rate.Per.String(), rate.Requests*s.burst, exempt
			b.limits.rates.add(b, rate)
		}
	}
}

// filters takes the statuses last, since a snippet may set them for an annotation's limits.
func (s *limitSettings) filters() (filters []routing.Filter) {
	if s.connections != nil {
		limit := *s.connections
		limit.Status = s.connectionsStatus
		filters = append(filters, &limit)
	}
	for _, rate := range s.rates.entries {
		rate.Status = s.rateStatus
		filters = append(filters, &rate)
	}
	return filters
}

var (
	_ = value("limit_req_status", anyLevel, errorStatus, func(b *block) *int { return &b.limits.rateStatus })
	_ = value("limit_conn_status", anyLevel, errorStatus, func(b *block) *int { return &b.limits.connectionsStatus })
	_ = declare("limit_req_zone", inHTTP, 3, 3, declareZone)
	_ = declare("limit_req", anyLevel, 1, 3, limitRequests)
)

func declareZone(b *block, args []string) (err error) {
	var rate filterspec.RateLimit
	for _, arg := range args {
		switch name, text, _ := strings.Cut(arg, "="); name {
		case "$binary_remote_addr", "$remote_addr":
		case "zone":
			rate.ID, _, _ = strings.Cut(text, ":")
		case "rate":
			number, unit, _ := strings.Cut(text, "r/")
			rate.Per = map[string]time.Duration{"s": time.Second, "m": time.Minute}[unit]
			if rate.Requests, err = between(1, 1_000_000)(number); err != nil || rate.Per == 0 {
				return badArgument(arg, errors.New("is not a rate such as 10r/s"))
			}
		default:
			return badArgument(arg, errors.New("is not the client's address, the only key that is supported"))
		}
	}
	if rate.ID == "" || rate.Per == 0 {
		return errors.New("needs zone= and rate=")
	}
	zones := map[string]filterspec.RateLimit{rate.ID: rate}
	maps.Copy(zones, b.limits.zones)
	b.limits.zones = zones
	return nil
}

func limitRequests(b *block, args []string) (err error) {
	zone, burst := "", 0
	for _, arg := range args {
		switch name, text, _ := strings.Cut(arg, "="); name {
		case "zone":
			zone = text
		case "burst":
			if burst, err = between(0, 1_000_000)(text); err != nil {
				return badArgument(arg, err)
			}
		case "nodelay", "delay":
		default:
			return badArgument(arg, errors.New("is not zone=, burst=, delay= or nodelay"))
		}
	}
	rate, found := b.limits.zones[zone]
	if !found {
		return fmt.Errorf("names the zone %q, which no earlier limit_req_zone in http-snippet defines", clip(zone))
	}
	// No namespace has a space in its name.
	rate.ID, rate.Burst = "zone "+zone, burst
	b.limits.rates.add(b, rate)
	return nil
}
