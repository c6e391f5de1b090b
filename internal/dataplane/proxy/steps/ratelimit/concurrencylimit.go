package ratelimit

import (
	"cmp"
	"net/http"

	"github.com/signalbox-dev/signalbox/internal/cidr"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/limit"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.DefineGuard(newConcurrencyLimit)

func newConcurrencyLimit(spec *filterspec.ConcurrencyLimit, site *steps.Site) (pipeline.Guard, error) {
	all := steps.ShareZero[limit.Slots](site)
	return pipeline.GuardFunc(func(x *exchange.Exchange) *message.Response {
		if cidr.Covers(spec.Exempt, x.Client) {
			return nil
		}
		slots, key := all.MustGet(x), limit.KeyOf(limit.Caller{ID: spec.ID, Address: x.Client})
		if !slots.Take(key, spec.Limit) {
			return answer.Error(x, cmp.Or(spec.Status, http.StatusTooManyRequests))
		}
		x.OnDone(func() { slots.Return(key) })
		return nil
	}), steps.CheckStatus(spec.Status)
}
