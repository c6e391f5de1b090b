package access

import (
	"cmp"
	"net/http"

	"github.com/signalbox-dev/signalbox/internal/cidr"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.DefineGuard(func(spec *filterspec.AddressList, _ *steps.Site) (pipeline.Guard, error) {
	return addressList{spec}, steps.CheckStatus(spec.Status)
})

type addressList struct{ *filterspec.AddressList }

func (a addressList) Check(x *exchange.Exchange) *message.Response {
	if x.Client.IsValid() && !cidr.Covers(a.Deny, x.Client) && (len(a.Allow) == 0 || cidr.Covers(a.Allow, x.Client)) {
		return nil
	}
	return steps.Refuse(x, cmp.Or(a.Status, http.StatusForbidden), a.Message)
}
