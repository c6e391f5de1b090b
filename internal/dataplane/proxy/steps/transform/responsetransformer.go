package transform

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/payload"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.Define(func(spec *filterspec.ResponseTransformer, _ *steps.Site) (pipeline.Step, error) {
	return responseTransformer{spec}, nil
})

type responseTransformer struct {
	*filterspec.ResponseTransformer
}

func (p responseTransformer) Run(x *exchange.Exchange) exchange.Result {
	// A compressed body would pass unedited.
	if !hasNoEdits(&p.JSON) {
		x.Header.Del("Accept-Encoding")
	}
	x.OnResponse(func(response *message.Response) { p.edit(x, response) })
	return exchange.Continue()
}

func (p responseTransformer) edit(x *exchange.Exchange, response *message.Response) {
	editable := !hasNoEdits(&p.JSON) && payload.IsJSONResponse(response.Header) && response.StatusCode != http.StatusSwitchingProtocols
	applyEdits(&p.Headers, payload.HeaderFields{Header: response.Header}, nil)
	if !editable {
		return
	}
	if x.Out.Method == http.MethodHead {
		response.Header.Del("Content-Length")
		return
	}
	body, whole, err := x.HoldResponse(response, payload.MaxEditedBody)
	// Passed on unedited, a long or partial body would show what was to be removed.
	var object payload.JSONFields
	if whole && !x.Reserve(payload.EditingCost*len(body)) {
		err = exchange.ErrNoRoom
	} else if whole {
		object, err = payload.ParseJSON(x, body)
	}
	status := 0
	switch {
	case errors.Is(err, exchange.ErrNoRoom):
		status = http.StatusServiceUnavailable
	case !whole || response.StatusCode == http.StatusPartialContent:
		status = http.StatusBadGateway
	}
	if status != 0 {
		_ = response.Body.Close()
		x.ReplaceCause(cmp.Or(exchange.CauseOfBodyError(err), exchange.StepFailed), p.FilterName())
		*response = *answer.Error(x, status)
		return
	}
	if object != nil {
		applyEdits(&p.JSON, object, nil)
		body = object.Encode()
	}
	answer.SetBody(response, body)
}
