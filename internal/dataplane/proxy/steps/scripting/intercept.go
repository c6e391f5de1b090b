package scripting

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

var _ = steps.Define(func(spec *filterspec.InterceptErrors, _ *steps.Site) (pipeline.Step, error) {
	return pipeline.Func(func(x *exchange.Exchange) exchange.Result {
		x.InterceptWith(func(response *message.Response) exchange.Result { return intercept(x, spec, response) })
		return exchange.Continue()
	}), nil
})

func intercept(x *exchange.Exchange, spec *filterspec.InterceptErrors, response *message.Response) exchange.Result {
	at := slices.IndexFunc(spec.Pages, func(page filterspec.ErrorPage) bool { return slices.Contains(page.Statuses, response.StatusCode) })
	exempt := x.Redirect.ToErrorPage || x.FromScript || x.Proxied && !spec.FromBackend
	if at < 0 || exempt {
		return exchange.Continue()
	}
	page := &spec.Pages[at]
	challenges := response.Header.Values("Www-Authenticate")
	target := page.Target.ExpandURL(&x.Values)

	isURL := !strings.HasPrefix(target, "/") && !strings.HasPrefix(target, "@")
	if isURL {
		status := http.StatusFound
		if steps.IsRedirect(page.Status) {
			status = page.Status
		}
		away := answer.Redirect(status, target)
		away.Header.SetValues("Www-Authenticate", challenges)
		return exchange.Answer(away)
	}

	next, ok := redirectInternally(x, target)
	if !ok {
		return exchange.Answer(answer.Error(x, http.StatusInternalServerError))
	}
	next.ToErrorPage = true
	next.Header = message.NewHeader()
	next.Header.SetValues("Www-Authenticate", challenges)
	if !page.OwnStatus {
		next.Status = cmp.Or(page.Status, response.StatusCode)
	}
	return exchange.RouteAgain(next)
}

// redirectInternally prepares the request for a named location, or as a GET of another target. It fails if the target is not valid.
func redirectInternally(x *exchange.Exchange, target string) (next exchange.InternalRedirect, ok bool) {
	if strings.HasPrefix(target, "@") {
		// A body that has been streamed cannot be sent again.
		if x.Out.Rest != nil && !x.Forwarded.IsZero() {
			x.SetRequestBody(nil)
		}
		return exchange.InternalRedirect{Location: target, SkipServerScript: true}, true
	}
	path, query, _ := strings.Cut(routing.EscapeURL(target), "?")
	if !moveTo(x, path, query) {
		return next, false
	}
	if x.Method != http.MethodHead {
		x.Method = http.MethodGet
		x.Out.Method = http.MethodGet
	}
	x.SetRequestBody(nil)
	return next, true
}
