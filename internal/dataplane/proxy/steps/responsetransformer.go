package steps

import (
	"errors"
	"net/http"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
)

// ResponseTransformer edits a response's headers, and the top level of a JSON body.
type ResponseTransformer struct{ Headers, JSON Edits }

// FilterName implements [routing.Filter].
func (*ResponseTransformer) FilterName() string { return "response-transformer" }

var _ = define(func(spec *ResponseTransformer, _ *Site) (Step, error) { return spec, nil })

// Run implements [Step].
func (p *ResponseTransformer) Run(x *exchange.Exchange) *http.Response {
	// A compressed body would pass unedited.
	if !p.JSON.empty() {
		delete(x.Header, "Accept-Encoding")
	}
	x.OnResponse(func(response *http.Response) { p.edit(x, response) })
	return nil
}

func (p *ResponseTransformer) edit(x *exchange.Exchange, response *http.Response) {
	editable := !p.JSON.empty() && isJSONResponse(response.Header) && response.StatusCode != http.StatusSwitchingProtocols
	p.Headers.apply(headerFields(response.Header), nil)
	if !editable {
		return
	}
	if x.Out.Method == http.MethodHead {
		delete(response.Header, "Content-Length")
		return
	}
	body, whole, err := x.HoldResponse(response, maxEditedBody)
	// Passed on unedited, a long or partial body would show what was to be removed.
	var object jsonFields
	if whole && !x.Reserve(editingCost*len(body)) {
		err = exchange.ErrNoRoom
	} else if whole {
		object, err = parseJSON(x, body)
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
		*response = *answer.Error(x, status) //nolint:bodyclose // It takes the response's place.
		return
	}
	if object != nil {
		p.JSON.apply(object, nil)
		body = object.encode()
	}
	answer.SetBody(response, body)
}
