// Package direct has the steps that answer a request, or copy it, without the route's backend.
package direct

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.Define(func(spec *filterspec.Redirect, _ *steps.Site) (pipeline.Step, error) {
	return redirect{spec}, steps.CheckStatus(spec.Status)
})

type redirect struct{ *filterspec.Redirect }

func (r redirect) Run(x *exchange.Exchange) exchange.Result {
	status := cmp.Or(r.Status, http.StatusFound)
	if len(r.URL) > 0 {
		location := steps.LocationOf(x, r.URL, r.Absolute)
		if r.KeepQuery {
			location = steps.WithQuery(location, x.RawQuery)
		}
		response := answer.Redirect(status, location)
		if r.Body != "" {
			response.Header.Set("Content-Type", "text/plain; charset=utf-8")
			answer.SetBody(response, []byte(r.Body))
		}
		return exchange.Answer(response)
	}
	path, query := x.RawPath, x.RawQuery
	if r.Path != nil {
		var err error
		path, query, err = r.Path.Apply(&x.Values)
		if err != nil {
			return exchange.Answer(answer.Error(x, http.StatusBadRequest))
		}
	}
	port := x.Port
	if r.Port != 0 {
		port = strconv.Itoa(int(r.Port))
	} else if r.Scheme != "" {
		port = ""
	}
	return exchange.Answer(answer.Redirect(status, steps.WithQuery(answer.Origin(cmp.Or(r.Scheme, x.Scheme), cmp.Or(r.Host, x.Host), port)+path, query)))
}
