package filter

import (
	"cmp"
	"errors"
	"net/http"
	"net/netip"
	"time"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/flow"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/limit"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

type caller struct {
	id      string
	address netip.Addr
	// per keeps apart two limits of one ID.
	per time.Duration
}

func (b *Builder) rateLimit(spec *routing.RateLimit) (flow.Step, error) {
	if spec.Requests <= 0 || spec.Per <= 0 {
		return nil, errors.New("the rate must be positive")
	}
	interval := spec.Per / time.Duration(spec.Requests)
	return flow.StepFunc(func(f *flow.Flow) *http.Response {
		if limit.Covers(spec.Exempt, f.Client) || b.buckets.Take(limit.KeyOf(caller{spec.ID, f.Client, spec.Per}), time.Now(), interval, spec.Burst) {
			return nil
		}
		return f.Fail(cmp.Or(spec.Status, http.StatusTooManyRequests))
	}), checkStatus(spec.Status)
}
