package transform

import (
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/exchange"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/pipeline"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps"
	"github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps/payload"
	"github.com/signalbox-dev/signalbox/internal/message"
	"github.com/signalbox-dev/signalbox/internal/routing"
	"github.com/signalbox-dev/signalbox/internal/routing/filterspec"
)

func (requestTransformer) OnlyRewrites() {}

var pathEscaper = strings.NewReplacer("?", "%3F", "#", "%23")

var _ = steps.Define(func(spec *filterspec.RequestTransformer, _ *steps.Site) (pipeline.Step, error) {
	return requestTransformer{spec}, nil
})

type requestTransformer struct{ *filterspec.RequestTransformer }

func (p requestTransformer) Run(x *exchange.Exchange) exchange.Result {
	original := &snapshot{&x.Values, x.Header.Clone(), payload.ParseForm(x.Out.Query)}
	if p.Path != nil {
		change := filterspec.PathChange{Full: routing.Text(pathEscaper.Replace(expandTemplate(p.Path, original, true)))}
		path, _, err := change.Apply(&x.Values)
		if err != nil {
			return exchange.Answer(answer.Error(x, http.StatusBadRequest))
		}
		x.Out.Path, x.FixedPath = path, true
	}
	if p.Method != "" {
		x.Out.Method = p.Method
		if refusal := p.copyFormToQuery(x); refusal != nil {
			return exchange.Answer(refusal)
		}
	}
	applyEdits(&p.Headers, payload.HeaderFields{Header: x.Header}, original)
	x.Header.Del("Host")
	if p.Host != nil {
		x.Out.Host, x.FixedHost = expandTemplate(p.Host, original, false), true
		if !httpguts.ValidHostHeader(x.Out.Host) {
			return exchange.Answer(answer.Error(x, http.StatusBadRequest))
		}
	}
	if !hasNoEdits(&p.Body) {
		body, refusal := payload.RequestFields(x)
		if refusal != nil {
			return exchange.Answer(refusal)
		}
		if body == nil && payload.RequestMedia(x.Header) != "" && mayMissIn(&p.Body, x.Out.Held) {
			return exchange.Answer(answer.Error(x, http.StatusBadRequest))
		}
		if body != nil && len(x.Out.Held)+len(p.Body.Add)+len(p.Body.Append) > 0 {
			applyEdits(&p.Body, body, original)
			x.SetRequestBody(body.Encode())
		}
	}
	if !hasNoEdits(&p.Query) {
		query := payload.ParseForm(x.Out.Query)
		applyEdits(&p.Query, query, original)
		x.Out.Query = query.String()
	}
	return exchange.Continue()
}

// maxFormInQuery is more than servers take in a request line.
const maxFormInQuery = 256 << 10

// copyFormToQuery puts a form where a backend looks for it under a method that has no body.
func (p requestTransformer) copyFormToQuery(x *exchange.Exchange) *message.Response {
	if p.Method != http.MethodGet && p.Method != http.MethodHead && p.Method != http.MethodTrace || payload.RequestMedia(x.Header) != payload.FormMedia {
		return nil
	}
	body, refusal := payload.RequestFields(x)
	form, ok := body.(*payload.FormFields)
	if !ok {
		return refusal
	}
	for _, name := range p.Body.Remove {
		form.Remove(name)
	}
	if len(form.Text) > maxFormInQuery {
		return answer.Error(x, http.StatusRequestEntityTooLarge)
	}
	form.Edit(func(pair string) string {
		// A body may hold bytes that a request line cannot.
		name, text, _ := strings.Cut(pair, "=")
		return payload.Escape(payload.Unescape(name)) + "=" + payload.Escape(payload.Unescape(text))
	})
	x.Out.Query = strings.Trim(x.Out.Query+"&"+form.Text, "&")
	return nil
}
