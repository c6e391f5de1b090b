package filter

import (
	"net/http"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/flow"
	"github.com/signalbox-dev/signalbox/internal/routing"
)

type bodyLimit struct{ *routing.BodyLimit }

func (l bodyLimit) Run(f *flow.Flow) *http.Response {
	if f.LimitBody(l.Bytes) {
		return nil
	}
	return f.Fail(http.StatusRequestEntityTooLarge)
}
