package access

import (
	"net/http"
	"slices"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.DefineGuard(func(spec *filterspec.AddressRules, _ *steps.Site) (pipeline.Guard, error) {
	return addressRules{spec}, nil
})

type addressRules struct{ *filterspec.AddressRules }

func (a addressRules) Check(x *exchange.Exchange) *message.Response {
	at := slices.IndexFunc(a.Rules, func(rule filterspec.AddressRule) bool { return !rule.Range.IsValid() || rule.Range.Contains(x.Client) })
	if x.Client.IsValid() && (at < 0 || a.Rules[at].Allow) {
		return nil
	}
	return answer.Error(x, http.StatusForbidden)
}
