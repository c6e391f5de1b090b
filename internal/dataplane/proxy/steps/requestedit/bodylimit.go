package requestedit

import (
	"errors"
	"net/http"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.DefineGuard(func(spec *filterspec.BodyLimit, _ *steps.Site) (pipeline.Guard, error) { return bodyLimit{spec}, nil })

type bodyLimit struct{ *filterspec.BodyLimit }

func (l bodyLimit) Check(x *exchange.Exchange) *message.Response {
	if l.LengthRequired != nil && !x.Framed {
		return steps.Refuse(x, http.StatusLengthRequired, l.LengthRequired)
	}
	status := http.StatusRequestEntityTooLarge
	if l.FailExpectation && strings.EqualFold(x.Header.Get("Expect"), "100-continue") {
		status = http.StatusExpectationFailed
	}
	within := x.LimitBody(l.Bytes)
	if within && l.BeforeBackend && x.Out.Length < 0 && !x.Out.Duplex {
		err := x.SpoolBody()
		within = !errors.Is(err, exchange.ErrBodyTooLarge)
		if within && err != nil {
			return answer.BodyError(x, err)
		}
	}
	if !within {
		x.NoteCause(exchange.BodyTooLarge)
		return steps.Refuse(x, status, l.Message)
	}
	return nil
}
