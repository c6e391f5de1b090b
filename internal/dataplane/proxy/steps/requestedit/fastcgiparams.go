package requestedit

import (
	"net/http"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.Define(func(spec *filterspec.FastCGIParams, _ *steps.Site) (pipeline.Step, error) {
	return pipeline.Func(func(x *exchange.Exchange) exchange.Result {
		// The script is that of the rewritten path, which must not lead out of its folder.
		values := x.Values
		var err error
		values.Path, _, err = routing.CleanPath(x.Out.Path)
		if err != nil {
			return exchange.Answer(answer.Error(x, http.StatusBadRequest))
		}
		if err := x.SpoolBody(); err != nil {
			return exchange.Answer(answer.BodyError(x, err))
		} else if x.Out.Length < 0 {
			return exchange.Answer(answer.Error(x, http.StatusLengthRequired))
		}
		values.RawQuery, x.Out.Params = x.Out.Query, make(map[string]string, len(spec.Params))
		for name, value := range spec.Params {
			if instead := spec.ForDirectory[name]; instead != nil && strings.HasSuffix(values.Path, "/") {
				value = instead
			}
			x.Out.Params[name] = value.Expand(&values)
		}
		return exchange.Continue()
	}), nil
})
