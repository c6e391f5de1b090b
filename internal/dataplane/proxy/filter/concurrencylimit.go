package filter

import (
	"cmp"
	"net/http"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/flow"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/limit"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

func (b *Builder) concurrencyLimit(spec *routing.ConcurrencyLimit) flow.StepFunc {
	return func(f *flow.Flow) *http.Response {
		if limit.Covers(spec.Exempt, f.Client) {
			return nil
		}
		key := limit.KeyOf(caller{id: spec.ID, address: f.Client})
		if !b.slots.Take(key, spec.Limit) {
			return f.Fail(cmp.Or(spec.Status, http.StatusTooManyRequests))
		}
		f.OnDone(func() { b.slots.Return(key) })
		return nil
	}
}
