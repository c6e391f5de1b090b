package nginx

import (
	"time"

	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
	"github.com/signalbox-dev/signalbox/internal/suites/nginx/block"
)

func (t *translation) addLimits(b *block.Block) {
	s := &t.Access
	id := t.Namespace + "/" + t.Name
	exempt := either(s.Exempt, s.OlderExempt)
	if s.Connections > 0 {
		b.Limits.Connections = &filterspec.ConcurrencyLimit{ID: id, Limit: s.Connections, Exempt: exempt}
	}
	for _, rate := range []filterspec.RateLimit{{Requests: s.PerSecond, Per: time.Second}, {Requests: s.PerMinute, Per: time.Minute}} {
		if rate.Requests > 0 {
			rate.ID, rate.Burst, rate.Exempt = id+"/"+rate.Per.String(), rate.Requests*s.Burst, exempt
			b.Limits.Rates.Add(b, rate)
		}
	}
}
