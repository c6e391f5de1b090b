package filter

import (
	"net/http"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/flow"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/limit"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

type addressList struct{ *routing.AddressList }

func (a addressList) Run(f *flow.Flow) *http.Response {
	if limit.Admits(a.Allow, a.Deny, f.Client) {
		return nil
	}
	return f.Fail(http.StatusForbidden)
}
