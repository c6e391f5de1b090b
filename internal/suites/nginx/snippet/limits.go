package snippet

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/block"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/parse"
)

var (
	_ = declareValue("limit_req_status", anyLevel, parse.ErrorStatus, func(b *block.Block) *int { return &b.Limits.RateStatus })
	_ = declareValue("limit_conn_status", anyLevel, parse.ErrorStatus, func(b *block.Block) *int { return &b.Limits.ConnectionsStatus })
	_ = declare("limit_req_zone", InHTTP, 3, 3, declareZone)
	_ = declare("limit_req", anyLevel, 1, 3, limitRequests)
)

var rateUnits = map[string]time.Duration{"s": time.Second, "m": time.Minute}

func declareZone(b *block.Block, args []string) (err error) {
	var rate filterspec.RateLimit
	for _, arg := range args {
		switch name, text, _ := strings.Cut(arg, "="); name {
		case "$binary_remote_addr", "$remote_addr":
		case "zone":
			rate.ID, _, _ = strings.Cut(text, ":")
		case "rate":
			number, unit, _ := strings.Cut(text, "r/")
			rate.Per = rateUnits[unit]
			rate.Requests, err = parse.Between(1, 1_000_000)(number)
			if err != nil || rate.Per == 0 {
				return parse.BadArgument(arg, errors.New("is not a rate such as 10r/s"))
			}
		default:
			return parse.BadArgument(arg, errors.New("is not the client's address, the only key that is supported"))
		}
	}
	if rate.ID == "" || rate.Per == 0 {
		return errors.New("needs zone= and rate=")
	}
	zones := map[string]filterspec.RateLimit{rate.ID: rate}
	maps.Copy(zones, b.Limits.Zones)
	b.Limits.Zones = zones
	return nil
}

func limitRequests(b *block.Block, args []string) (err error) {
	zone := ""
	burst := 0
	for _, arg := range args {
		switch name, text, _ := strings.Cut(arg, "="); name {
		case "zone":
			zone = text
		case "burst":
			burst, err = parse.Between(0, 1_000_000)(text)
			if err != nil {
				return parse.BadArgument(arg, err)
			}
		case "nodelay", "delay":
		default:
			return parse.BadArgument(arg, errors.New("is not zone=, burst=, delay= or nodelay"))
		}
	}
	rate, found := b.Limits.Zones[zone]
	if !found {
		return fmt.Errorf("names the zone %q, which no earlier limit_req_zone in http-snippet defines", parse.Clip(zone))
	}
	// No namespace has a space in its name.
	rate.ID = "zone " + zone
	rate.Burst = burst
	b.Limits.Rates.Add(b, rate)
	return nil
}
