// Package requestedit has the steps that change or buffer a request on its way to the backend.
package requestedit

import (
	"fmt"
	"slices"

	"golang.org/x/net/http/httpguts"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var (
	_ = steps.Define(func(spec *filterspec.RequestHeaders, _ *steps.Site) (pipeline.Step, error) {
		return requestHeaders{spec}, checkChanges(&spec.HeaderChanges)
	})
	_ = steps.Define(func(spec *filterspec.ResponseHeaders, _ *steps.Site) (pipeline.Step, error) {
		return responseHeaders(spec), checkChanges(&spec.HeaderChanges)
	})
)

type requestHeaders struct{ *filterspec.RequestHeaders }

func (h requestHeaders) Run(x *exchange.Exchange) exchange.Result {
	for _, name := range h.Remove {
		x.Header.DelAlike(name)
	}
	for _, header := range h.Set {
		x.Header.DelAlike(header.Name)
	}
	change(x.Header, &h.HeaderChanges)
	if host := x.Header.Values("Host"); len(host) > 0 {
		x.Out.Host = host[0]
		x.Header.Del("Host")
	}
	return exchange.Continue()
}

func responseHeaders(spec *filterspec.ResponseHeaders) pipeline.Func {
	edit := func(response *message.Response) { change(response.Header, &spec.HeaderChanges) }
	return func(x *exchange.Exchange) exchange.Result {
		if !x.PlainText || !spec.OnlyHTTPS {
			x.OnResponse(edit)
		}
		return exchange.Continue()
	}
}

func change(header *message.Header, changes *filterspec.HeaderChanges) {
	for _, name := range changes.Remove {
		header.Del(name)
	}
	for _, h := range changes.Set {
		header.Set(h.Name, h.Value)
	}
	for _, h := range changes.Add {
		header.Add(h.Name, h.Value)
	}
}

func checkChanges(changes *filterspec.HeaderChanges) error {
	for _, header := range slices.Concat(changes.Set, changes.Add) {
		if err := checkHeader(header.Name, header.Value); err != nil {
			return err
		}
	}
	return nil
}

func checkHeader(name, value string) error {
	switch {
	case !httpguts.ValidHeaderFieldName(name):
		return fmt.Errorf("%q is not a header's name", name)
	case !httpguts.ValidHeaderFieldValue(value):
		return fmt.Errorf("the value of %s has a control character", name)
	case routing.IsFraming(name):
		return fmt.Errorf("%s frames the message, and only the proxy sets it", name)
	default:
		return nil
	}
}
